/* Wakes often on one CPU, ahead of every ordinary thread, and prints by how many milliseconds it woke late. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

enum { PERIOD_MS = 10, LEAST_MS = 3 };

static long now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int main(int argc, char **argv) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(argc > 1 ? atoi(argv[1]) : 0, &cpus);
    /* Without that priority, a test's own threads could make it late. */
    if (sched_setaffinity(0, sizeof cpus, &cpus) || sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}))
        return 1;
    mlockall(MCL_CURRENT);
    setlinebuf(stdout);
    for (;;) {
        long due_ms = now_ms() + PERIOD_MS;
        nanosleep(&(struct timespec){.tv_nsec = PERIOD_MS * 1000000}, NULL);
        if (now_ms() - due_ms >= LEAST_MS)
            printf("%ld\n", now_ms() - due_ms);
    }
}
