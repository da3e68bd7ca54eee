/* I/O that no wrapped call accounts for by itself. With -DEARLY, a library that reads as it starts. */
#define _GNU_SOURCE
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char data[5000];

#ifdef EARLY
__attribute__((constructor)) static void start(void) {
    FILE *in = fopen("input", "r");
    assert(fread(data, 1, 3000, in) == 3000 && fclose(in) == 0);
    assert(read(open("input", O_RDONLY), data, 700) == 700);
}
#else
static void put(FILE *out, int count) {
    while (count--) putc_unlocked('a', out);
}

static void get(FILE *in, int count) {
    while (count--) assert(getc_unlocked(in) != EOF);
}

static void inlined(void) {
    FILE *file = fopen("long", "w");
    put(file, 100000);
    assert(fclose(file) == 0 && (file = fopen("long", "r")));
    get(file, 100000);
    assert(getc_unlocked(file) == EOF && fclose(file) == 0);

    /* Only the first call here fills or empties a buffer. */
    assert((file = fopen("mixed", "w+")) && fputs("head\n", file) >= 0);
    put(file, 10);
    assert(fflush(NULL) == 0);
    put(file, 20);
    rewind(file);
    assert(fgets(data, sizeof data, file));
    get(file, 7);
    assert(ungetc('a', file) == 'a');
    get(file, 3);
    assert(fclose(file) == 0);

    put(fopen("unclosed", "w"), 5000);
    get(fopen("long", "r"), 50);
    if (fork() == 0) put(fopen("child", "w"), 9), exit(0);
    wait(NULL);
}

static void *print(void *out) {
    for (int line = 0; line < 200000; line++) {
        fputs("locked\n", out);
        if (line % 16 == 0) flockfile(out), put(out, 3), funlockfile(out);
    }
    return NULL;
}

static void threads(void) {
    pthread_t other;
    FILE *out = fopen("lines", "w");
    pthread_create(&other, NULL, print, out);
    print(out);
    pthread_join(other, NULL);
    fclose(out);
}

static void turns(void) {
    const int fd = creat("turns", 0600);
    char command[64];
    assert(write(fd, data, 100) == 100);
    if (fork() == 0) assert(write(fd, data, 200) == 200), exit(0);
    wait(NULL);
    assert(write(fd, data, 300) == 300);
    sprintf(command, "printf 12345 >&%d", fd);
    assert(unsetenv("LD_PRELOAD") == 0 && system(command) == 0 && write(fd, data, 400) == 400);
}

/* Each write's bytes are its length, so that the file shows where they went. */
static void race(void) {
    const int fd = creat("race", 0600), length = fork() ? 3 : 5;
    memset(data, length, length);
    for (int n = 0; n < 20000; n++) assert(write(fd, data, length) == length);
    wait(NULL);
}

static void alone(void) {
    const int fd = creat("alone", 0600);
    for (int n = 0; n < 2000; n++) assert(write(fd, data, 1) == 1);
}

int main(int count, char **arguments) {
#define SCENARIO(name) if (count == 2 && !strcmp(arguments[1], #name)) name()
    SCENARIO(inlined);
    SCENARIO(threads);
    SCENARIO(turns);
    SCENARIO(race);
    SCENARIO(alone);
    return 0;
}
#endif
