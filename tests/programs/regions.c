/* The C interface, used well and badly, without OpenMP. */
#define _GNU_SOURCE
#include <laggard.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "plant.h"

static long amount = 1;

static void pairs(long count) {
    for (long i = 0; i < count; i++) {
        LAGGARD_BEGIN("empty");
        LAGGARD_END("empty");
    }
}

static void nesting(void) {
    LAGGARD_BEGIN("outer");
    work(300);
    for (int i = 0; i < 10; i++) {
        char *name = strdup("inner");
        laggard_begin(name);
        free(memset(name, 'x', 5));
        work(i == 9 ? 120 : 20);
        LAGGARD_END("inner");
    }
    LAGGARD_END("outer");
}

static void context(void) {
    static double grid[100];
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    laggard_track("grid", grid, sizeof *grid, 100);
    laggard_set_double("dt", 0.25);
    laggard_set_string("solver", "cg");
    for (int i = 0; i < 3; i++) {
        laggard_set_int("iteration", i - 1);
        LAGGARD_BEGIN("step");
        laggard_access(&grid[i], i == 1);
        LAGGARD_END("step");
    }
    laggard_untrack(grid);
    printf("%d %zu\n", sched_getcpu(), (size_t)grid);
}

static void clocks(void) {
    for (int i = 0; i < 12; i++) {
        struct timespec before, after;
        clock_gettime(CLOCK_MONOTONIC_RAW, &before);
        pairs(1);
        clock_gettime(CLOCK_MONOTONIC_RAW, &after);
        printf("%ld%09ld %ld%09ld\n", before.tv_sec, before.tv_nsec, after.tv_sec, after.tv_nsec);
        work(100);
    }
}

static void flood(void) {
    pairs(amount);
}

/* Fills the ring while the collector is stuck opening a pipe that stands where its file should. */
static void blocked(void) {
    pairs(1);
    laggard_flush();
    puts("ready");
    fflush(stdout);
    raise(SIGSTOP);
    pairs(amount);
    laggard_set_int("phase", 2);
    puts("full");
    fflush(stdout);
    work(1000);
    LAGGARD_BEGIN("after");
    LAGGARD_END("after");
}

static void misuse(void) {
    LAGGARD_END("extra");
    LAGGARD_END("extra");
    LAGGARD_BEGIN("outer");
    LAGGARD_BEGIN("forgotten");
    LAGGARD_END("outer");
    for (int i = 0; i < 1100; i++)
        LAGGARD_BEGIN("deep");
    for (int i = 0; i < 1100; i++)
        LAGGARD_END("deep");
    pairs(5);
    LAGGARD_BEGIN("open at exit");
}

static void names(void) {
    const char *odd[] = {NULL, "", "caf\xe9", "\033[2Jclear", "two\nlines"};
    for (int i = 0; i < 5; i++) {
        laggard_begin(odd[i]);
        laggard_end(odd[i]);
    }
}

static void distinct(void) {
    for (long i = 0; i < amount; i++) {
        char name[48];
        snprintf(name, sizeof name, "region number %ld", i);
        for (int twice = 0; twice < 2; twice++) {
            laggard_begin(name);
            laggard_end(name);
        }
    }
}

static void *ten_pairs(void *unused) {
    pairs(10);
    return unused;
}

/* Each has the smallest stack that the system allows. */
static void threads(void) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
    for (long i = 0; i < amount; i++) {
        pthread_t thread;
        pthread_create(&thread, &small, ten_pairs, NULL);
        pthread_join(thread, NULL);
    }
}

static void main_leaves(void) {
    pairs(10);
    pthread_exit(NULL);
}

static void forks(void) {
    pairs(10);
    LAGGARD_BEGIN("around");
    for (int works = 0; works < 2; works++) {
        pid_t child = fork();
        if (child == 0) {
            if (works) {
                pairs(3);
                LAGGARD_END("around");
            }
            exit(0);
        }
        waitpid(child, NULL, 0);
    }
    LAGGARD_END("around");
}

static void on_alarm(int signal) {
    (void)signal;
    LAGGARD_BEGIN("handler");
    LAGGARD_END("handler");
    amount++;
}

static void signals(void) {
    on_alarm(0);
    pairs(1);
    signal(SIGALRM, on_alarm);
    ualarm(100, 100);
    pairs(2000000);
    signal(SIGALRM, SIG_IGN);
    printf("%ld\n", amount - 1 + 2000001);
}

static void keeps_errno(void) {
    errno = EDOM;
    pairs(1000000);
    laggard_end("extra");
    laggard_set_string("key", "value");
    laggard_flush();
    if (errno != EDOM)
        exit(1);
}

static void flush_then_die(void) {
    pairs(7);
    laggard_flush();
    raise(SIGKILL);
}

static void print_peak(void) {
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    laggard_flush();
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", 6) == 0)
            printf("%ld\n", atol(line + 6));
}

int main(int argc, char **argv) {
    amount = argc > 2 ? atol(argv[2]) : 1;
    if (getenv("PRINT_PEAK"))
        atexit(print_peak);
    SCENARIO(nesting);
    SCENARIO(context);
    SCENARIO(clocks);
    SCENARIO(flood);
    SCENARIO(blocked);
    SCENARIO(misuse);
    SCENARIO(names);
    SCENARIO(distinct);
    SCENARIO(threads);
    SCENARIO(main_leaves);
    SCENARIO(forks);
    SCENARIO(signals);
    SCENARIO(keeps_errno);
    SCENARIO(flush_then_die);
    return 2;
}
