/* Threads that are placed well or badly. Their work is CPU time, so load does not change it. */
#define _GNU_SOURCE
#include <omp.h>
#include <sched.h>
#include <stdlib.h>

#include "plant.h"

static cpu_set_t allowed;

static void compute(long us) {
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000000 + (now.tv_nsec - start.tv_nsec) / 1000 < us);
}

static void pin(int nth) {
    cpu_set_t one;
    CPU_ZERO(&one);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && nth-- == 0) CPU_SET(cpu, &one);
    if (sched_setaffinity(0, sizeof one, &one) != 0) abort();
}

static void shared(void) {
#pragma omp parallel num_threads(2)
    pin(1), compute(150000);
}

static void apart(void) {
#pragma omp parallel num_threads(2)
    pin(omp_get_thread_num()), compute(150000);
}

static void unbound(void) {
#pragma omp parallel num_threads(2)
    compute(100000);
}

static void migrating(void) {
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) {
        for (int move = 0; move < 200; move++) pin(move % 2), compute(1500);
        sched_setaffinity(0, sizeof allowed, &allowed);
    }
}

int main(int argc, char **argv) {
    sched_getaffinity(0, sizeof allowed, &allowed);
    SCENARIO(shared);
    SCENARIO(apart);
    SCENARIO(unbound);
    SCENARIO(migrating);
    if (argc < 2) return 2;
#pragma omp parallel num_threads(2)
    work(atol(argv[1]));
    return 0;
}
