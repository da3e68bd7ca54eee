/* floods SCENARIO MS: far more events than any budget holds. One of them sleeps MS milliseconds. */
#include <laggard.h>
#include <omp.h>
#include <stdlib.h>

#include "plant.h"

enum { LOOPS = 200000, EVENTS = 4000000, TASKS = 1000000 };

static long delay_ms;

static inline void spin(long ns) {
    double until = omp_get_wtime() + ns / 1e9;
    while (omp_get_wtime() < until) {
    }
}

static inline void delay_if(int is_due) {
    if (is_due)
        work(delay_ms);
}

SEPARATE static void forks(void) {
    for (long step = 0; step < LOOPS; step++) {
#pragma omp parallel for num_threads(2) // @forks
        for (int i = 0; i < 2; i++)
            delay_if(i == 1 && step == LOOPS - 12345);
    }
}

SEPARATE static void barriers(void) {
#pragma omp parallel num_threads(2)
    for (long step = 0; step < 5 * LOOPS; step++) {
        delay_if(omp_get_thread_num() == 1 && step == 4 * LOOPS + 77);
#pragma omp barrier // @barriers
    }
}

/* Thread 1 takes 4 us more in each loop. */
SEPARATE static void lasting(void) {
    for (long step = 0; step < LOOPS / 2; step++) {
#pragma omp parallel num_threads(2) // @lasting
        spin(omp_get_thread_num() == 1 ? 8000 : 4000);
    }
}

SEPARATE static void regions(void) {
    for (long step = 0; step < EVENTS; step++) {
        LAGGARD_BEGIN("outer");
        LAGGARD_BEGIN("inner");
        delay_if(step == EVENTS - 54321);
        LAGGARD_END("inner");
        LAGGARD_END("outer");
        if (step % (EVENTS / 100) == 0) {
            LAGGARD_BEGIN("rare");
            LAGGARD_END("rare");
        }
    }
}

/* Every 16th region takes 4 us, and the others 200 ns. */
SEPARATE static void periodic(void) {
    for (long step = 0; step < EVENTS / 2; step++) {
        LAGGARD_BEGIN("step");
        spin(step % 16 == 0 ? 4000 : 200);
        LAGGARD_END("step");
    }
}

/* After a flood, the same site is slow enough to be recorded whole. */
SEPARATE static void calming(void) {
    for (long step = 0; step < EVENTS + 1000; step++) {
        LAGGARD_BEGIN("step");
        if (step >= EVENTS)
            spin(500000);
        LAGGARD_END("step");
    }
}

SEPARATE static void locks(void) {
    static volatile long total;
#pragma omp parallel num_threads(2)
    for (long step = 0; step < TASKS; step++) {
#pragma omp critical // @locks
        {
            total++;
            delay_if(omp_get_thread_num() == 1 && step == TASKS / 2);
        }
    }
}

SEPARATE static void tasks(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
    for (long step = 0; step < TASKS; step++) {
#pragma omp task // @tasks
        delay_if(step == TASKS - 10);
    }
}

int main(int argc, char **argv) {
    delay_ms = argc > 2 ? atol(argv[2]) : 0;
    SCENARIO(forks);
    SCENARIO(barriers);
    SCENARIO(lasting);
    SCENARIO(regions);
    SCENARIO(periodic);
    SCENARIO(calming);
    SCENARIO(locks);
    SCENARIO(tasks);
    return 2;
}
