/* One delay of 200 ms, planted three times, with the cause that the argument names. It is in thread
 * 1 or, built with WITH_MPI, in rank 1. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "plant.h"

#ifdef ANNOTATED
#include <laggard.h>
#endif
#ifdef WITH_MPI
#include <mpi.h>
#else
#include <omp.h>
#endif

enum { DELAY_MS = 200, RIVALS = 4 };

static double ms(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void compute(double length) {
    for (double end = ms(CLOCK_THREAD_CPUTIME_ID) + length; ms(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (volatile int i = 0; i < 20000; i++) {
        }
}

static void *rival(void *done) {
    while (!atomic_load((atomic_int *)done)) {
    }
    return NULL;
}

/* The rivals inherit this thread's one CPU, and leave it a fifth of that. */
static void compete(void) {
    cpu_set_t before, one;
    pthread_t rivals[RIVALS];
    atomic_int done = 0;
    sched_getaffinity(0, sizeof before, &before);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    for (int i = 0; i < RIVALS; i++)
        pthread_create(&rivals[i], NULL, rival, &done);
    for (double end = ms(CLOCK_MONOTONIC) + DELAY_MS; ms(CLOCK_MONOTONIC) < end;) {
    }
    done = 1;
    for (int i = 0; i < RIVALS; i++)
        pthread_join(rivals[i], NULL);
    sched_setaffinity(0, sizeof before, &before);
}

static void fault(void) {
    enum { BYTES = 1 << 20 };
    volatile char *pages = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (double end = ms(CLOCK_THREAD_CPUTIME_ID) + DELAY_MS; ms(CLOCK_THREAD_CPUTIME_ID) < end;) {
        for (int at = 0; at < BYTES; at += 4096)
            pages[at] = 1;
        madvise((void *)pages, BYTES, MADV_DONTNEED);
    }
    munmap((void *)pages, BYTES);
}

static void delay(const char *cause) {
    if (strcmp(cause, "work") == 0)
        compute(DELAY_MS);
    if (strcmp(cause, "blocked") == 0)
        work(DELAY_MS);
    if (strcmp(cause, "preempted") == 0)
        compete();
    if (strcmp(cause, "page-faults") == 0)
        fault();
#ifdef ANNOTATED
    if (strcmp(cause, "tool") == 0) {
        work(20);
        for (int i = 0; i < 200000; i++) {
            LAGGARD_BEGIN("empty");
            LAGGARD_END("empty");
        }
    }
#endif
}

#ifdef WITH_MPI
int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 3; step++) {
        MPI_Request request;
        work(10);
        if (rank == 1)
            delay(argv[1]);
        /* The other rank leaves the CPUs alone while it waits. */
        MPI_Ibarrier(MPI_COMM_WORLD, &request);
        for (int flag = 0; MPI_Test(&request, &flag, MPI_STATUS_IGNORE), !flag;)
            work(1);
    }
    return MPI_Finalize();
}
#else
int main(int argc, char **argv) {
    omp_lock_t lock, other;
    omp_init_lock(&lock), omp_init_lock(&other);
    const int locks = argc > 1 && strcmp(argv[1], "lock") == 0;
    for (int step = 0; step < 3; step++) {
#pragma omp parallel num_threads(2)
        if (locks && omp_get_thread_num() == 0) {
            omp_set_lock(&other), omp_unset_lock(&other);
            omp_set_lock(&lock); /* @holder */
            work(DELAY_MS + 10);
            omp_unset_lock(&lock);
        } else if (locks) {
            work(10);
            omp_set_lock(&lock), omp_unset_lock(&lock);
            work(DELAY_MS);
        } else {
            work(10);
            if (omp_get_thread_num() == 1)
                delay(argv[1]);
        }
    }
    return 0;
}
#endif
