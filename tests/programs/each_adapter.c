/* A planted case for each adapter but MPI's, by the name in its argument. */
#include <laggard.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int omp_get_thread_num(void);

static void regions(void) {
    for (int step = 0; step < 4; step++) {
        LAGGARD_BEGIN("nap");
        usleep(50000);
        LAGGARD_END("nap");
    }
}

static void team(void) {
    for (volatile int step = 0; step < 8; step++) {
#pragma omp parallel num_threads(3) // @team
        usleep(omp_get_thread_num() == 1 ? 55000 : 5000);
    }
}

/* More integers and more floats than there are registers for. */
static void files(void) {
    FILE *file = fopen("numbers", "w+");
    fprintf(file, "%d %d %d %d %d %d %d %d ", 1, 2, 3, 4, 5, 6, 7, 8);
    fprintf(file, "%g %g %g %g %g %g %g %g %g %g\n", .5, 1., 2., 3., 4., 5., 6., 7., 8., 9.5);
    rewind(file);
    int n[8];
    printf("%d\n", fscanf(file, "%d %d %d %d %d %d %d %d", n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7));
    printf("%d %d\n", n[0], n[7]);
    fclose(file);
    if (!vfork()) _exit(execl("/nowhere", "a", "b", "c", "d", "e", "f", "g", "h", (char *)0) == -1 ? 7 : 0);
    int status;
    wait(&status);
    printf("%d\n", WEXITSTATUS(status));
}

static void heap(void) {
    char *block = calloc(1, 8 << 20); // @block
    for (int at = 0; at < 100; at++) laggard_access(block + 4096 * at, 1), usleep(1000);
    laggard_flush();
    free(block);
}

int main(int count, char **words) {
    const char *name = words[count - 1];
    if (!strcmp(name, "regions")) regions();
    if (!strcmp(name, "team")) team();
    if (!strcmp(name, "files")) files();
    if (!strcmp(name, "heap")) heap();
    return 0;
}
