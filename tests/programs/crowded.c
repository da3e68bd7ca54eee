/* Fills one of Laggard's tables, and then does something that must still be seen. */
#include <laggard.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char name[32];

static const char *numbered(const char *word, int number) {
    snprintf(name, sizeof name, "%s %d", word, number);
    return name;
}

static void steps(int count, int usual_us, int late_step) {
    for (int step = 0; step < count; step++) {
        laggard_begin(numbered("step", step));
#pragma omp parallel num_threads(2) /* @step */
        if (omp_get_thread_num() == 1) usleep(step == late_step ? 1000000 : usual_us);
        laggard_end(name);
    }
}

static void branch(int depth) {
    if (depth == 0) return;
    LAGGARD_BEGIN("left");
    branch(depth - 1);
    LAGGARD_END("left");
    LAGGARD_BEGIN("right");
    branch(depth - 1);
    LAGGARD_END("right");
}

static void solve(void) {
    LAGGARD_BEGIN("solve");
    for (int i = 0; i < 4; i++) {
#pragma omp parallel num_threads(2) /* @uneven */
        usleep(omp_get_thread_num() ? 100000 : 1000);
#pragma omp parallel num_threads(2)
        usleep(1000);
    }
    LAGGARD_END("solve");
}

int main(int argc, char **argv) {
    if (!strcmp(argv[1], "origins")) steps(1300, 600, atoi(argv[2]));
    if (!strcmp(argv[1], "paths")) branch(15), solve();
    if (!strcmp(argv[1], "warnings")) {
        for (int i = 0; i < 40; i++) laggard_end(numbered("stray", i));
        for (int i = 0; i < 33000; i++) laggard_begin(numbered("step", i)), laggard_end(name);
    }
    if (!strcmp(argv[1], "exits")) {
        LAGGARD_BEGIN("solve");
        usleep(argc > 3 ? 10000 : 300000);
        LAGGARD_END("solve");
        return atoi(argv[2]);
    }
}
