/* OpenMP with planted delays, and no mention of Laggard. Tests find lines by their @ marks. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#include "plant.h"

SEPARATE void smooth(long ms) {
#pragma omp parallel for num_threads(4) /* @smooth */
    for (int i = 0; i < 4; i++)
        work(ms);
}

SEPARATE void relax(long extra_ms) {
#pragma omp parallel for num_threads(4) /* @relax */
    for (int i = 0; i < 4; i++)
        work(5 + (i == 2 ? extra_ms : 0));
}

/* Thread 2 is 80 ms late in 4 of 16 executions. */
static void sporadic(void) {
    for (volatile int step = 0; step < 16; step++) {
        smooth(5);
        relax(step % 4 == 1 ? 80 : 0);
    }
}

static void lasting(void) {
    for (volatile int step = 0; step < 8; step++)
        relax(50);
}

static void serial_gap(void) {
    for (volatile int step = 0; step < 3; step++) {
        smooth(50);
        work(400);
    }
}

static void even(void) {
    smooth(2000);
}

static void shifting(void) {
    for (volatile int step = 0; step < 8; step++) {
#pragma omp parallel num_threads(4)
        work(omp_get_thread_num() == step % 4 ? 50 : 2);
    }
}

/* With nothing to share, both compilers reach the runtime by a jump. */
SEPARATE void tail(void) {
#pragma omp parallel num_threads(2) /* @tail */
    work(omp_get_thread_num() ? 200 : 0);
}

/* GCC gives all three calls one line. */
SEPARATE void three(void) {
    for (volatile int step = 0; step < 2; step++) {
#pragma omp parallel num_threads(2) /* @first */
        work(1);
#pragma omp parallel num_threads(2) /* @second */
        work(omp_get_thread_num() ? 2 : 100);
#pragma omp parallel num_threads(2) /* @third */
        work(3);
    }
    tail();
    work(1);
}

SEPARATE void loops(void) {
#pragma omp parallel num_threads(2)
    for (volatile int step = 0; step < 3; step++) {
#pragma omp for schedule(static)
        for (int i = 0; i < 10; i++)
            work(1);
#pragma omp for schedule(dynamic) /* @dynamic */
        for (int i = 0; i < 7; i++) /* @dynamic-for */
            work(i == 6 ? 100 : 0);
#pragma omp barrier
    }
}

SEPARATE void meet(void) {
#pragma omp barrier /* @meet */
    work(1);
}

/* Two regions end their stretches at one barrier, with a different thread late in each. */
SEPARATE void shared_barrier(void) {
#pragma omp parallel num_threads(2) /* @pair */
    work(omp_get_thread_num() * 200), meet();
#pragma omp parallel num_threads(2) /* @bond */
    work(100 - omp_get_thread_num() * 100), meet();
}

SEPARATE void nested(void) {
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
    {
        int outer = omp_get_thread_num();
#pragma omp parallel num_threads(3) /* @inner */
        work(outer == 1 && omp_get_thread_num() == 2 ? 220 : 20);
    }
}

/* One thread makes the tasks, and the other runs its share inside the barrier. */
SEPARATE void tasks(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
    {
        for (int i = 0; i < 100; i++) {
#pragma omp task untied
            work(5);
        }
#pragma omp taskwait
    }
}

SEPARATE void long_task(void) {
#pragma omp parallel num_threads(2)
#pragma omp master
#pragma omp task
    work(200);
}

static long fibonacci(int n) {
    long a = n, b = 0;
    if (n > 1) {
#pragma omp task shared(a)
        a = fibonacci(n - 1);
#pragma omp task shared(b)
        b = fibonacci(n - 2);
#pragma omp taskwait
    }
    return a + b;
}

SEPARATE void recursive_tasks(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
    printf("%ld\n", fibonacci(15));
}

SEPARATE void single(void) {
#pragma omp parallel num_threads(3)
    {
#pragma omp single
        work(200);
        work(5);
    }
}

SEPARATE void critical(void) {
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel num_threads(2)
    {
#pragma omp critical
        work(150);
        omp_set_lock(&lock);
        if (omp_test_lock(&lock))
            abort();
        omp_unset_lock(&lock);
    }
}

SEPARATE void alone(void) {
#pragma omp parallel for num_threads(1)
    for (int i = 0; i < 4; i++)
        work(1);
}

SEPARATE void leave(void) {
    relax(200);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) {
        work(50);
        exit(3);
    }
}

/* Far more barriers than a ring holds. */
SEPARATE void many(void) {
    long sum = 0;
    for (int step = 0; step < 30000; step++) {
#pragma omp parallel for num_threads(2) reduction(+ : sum) schedule(dynamic, 4)
        for (int i = 0; i < 8; i++)
            sum += i;
    }
    printf("%ld\n", sum);
}

static void endless(void) {
    relax(200);
    puts("ready");
    fflush(stdout);
    work(60000);
}

static void crowd(void) {
    for (volatile int step = 0; step < 3; step++)
#pragma omp parallel num_threads(256)
        work(omp_get_thread_num() == 200 ? 600 : 10);
}

int main(int argc, char **argv) {
    SCENARIO(sporadic);
    SCENARIO(lasting);
    SCENARIO(serial_gap);
    SCENARIO(even);
    SCENARIO(shifting);
    SCENARIO(three);
    SCENARIO(loops);
    SCENARIO(shared_barrier);
    SCENARIO(nested);
    SCENARIO(tasks);
    SCENARIO(long_task);
    SCENARIO(recursive_tasks);
    SCENARIO(single);
    SCENARIO(critical);
    SCENARIO(alone);
    SCENARIO(leave);
    SCENARIO(many);
    SCENARIO(endless);
    SCENARIO(crowd);
    return 2;
}
