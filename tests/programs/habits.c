/* What a program built by GCC may expect of libgomp, and unusual lives of an OpenMP runtime. */
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "plant.h"

SEPARATE void team(void) {
#pragma omp parallel num_threads(2) /* @team */
    work(omp_get_thread_num() * 30);
}

SEPARATE int fill(size_t bytes) {
    volatile char array[bytes];
    for (size_t at = bytes; at > 4096; at -= 4096)
        array[at - 1] = 1;
    return array[bytes - 1];
}

static void deep(void) {
    int sum = 0;
#pragma omp parallel num_threads(2) reduction(+ : sum)
    sum += fill((size_t)100 << 20);
    printf("%d\n", sum);
}

static void schedule(void) {
    omp_sched_t kind;
    int chunk;
    team();
    omp_get_schedule(&kind, &chunk);
    printf("%d %d %s\n", kind & 0xff, chunk, getenv("OMP_SCHEDULE") ? "set" : "unset");
}

static void *straggle(void *unused) {
    work(1500);
    team();
    puts("last");
    return unused;
}

static void farewell(void) {
    puts("farewell");
}

static void main_leaves(void) {
    pthread_t thread;
    atexit(farewell);
    team();
    pthread_create(&thread, NULL, straggle, NULL);
    pthread_exit(NULL);
}

/* Nothing is recorded until the main thread has gone. */
static void main_leaves_first(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, straggle, NULL);
    pthread_exit(NULL);
}

static void pause_hard(void) {
    team();
    omp_pause_resource_all(omp_pause_hard);
    team();
}

static void pause_soft(void) {
    team();
    omp_pause_resource_all(omp_pause_soft);
    team();
}

static double (*volatile timer)(void);
static int (*volatile tester)(omp_lock_t *);

static void pointers(void) {
    omp_lock_t lock;
    timer = omp_get_wtime, tester = omp_test_lock;
    omp_init_lock(&lock);
    team();
    printf("%d %d\n", timer() <= omp_get_wtime(), tester(&lock) && tester == omp_test_lock);
}

#ifndef __clang__
/* libgomp makes every task's copy of the array on the stack, before it runs the first. */
static void copies(void) {
    volatile int length = 1;
    int sum = 0, one[length];
    one[0] = 1;
#pragma omp parallel num_threads(2)
#pragma omp master
#pragma omp taskloop grainsize(1) firstprivate(one) shared(sum)
    for (int i = 0; i < 30000; i++) {
#pragma omp atomic
        sum += one[0];
    }
    printf("%d\n", sum);
}
#endif

int main(int argc, char **argv) {
    SCENARIO(team);
    SCENARIO(pointers);
#ifndef __clang__
    SCENARIO(copies);
#endif
    SCENARIO(deep);
    SCENARIO(schedule);
    SCENARIO(main_leaves);
    SCENARIO(main_leaves_first);
    SCENARIO(pause_hard);
    SCENARIO(pause_soft);
    return 2;
}
