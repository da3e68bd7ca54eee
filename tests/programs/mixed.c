/* Annotations inside and around OpenMP. */
#include <laggard.h>
#include <omp.h>

#include "plant.h"

/* Thread 1 loses its time in "pack", at step 2, although "compute" is longer. */
static void inside(void) {
    LAGGARD_BEGIN("solve");
    for (int step = 0; step < 4; step++) {
        laggard_set_int("step", step);
#pragma omp parallel num_threads(2)
        {
            LAGGARD_BEGIN("compute");
            work(150);
            LAGGARD_BEGIN("pack");
            work(omp_get_thread_num() == 1 && step == 2 ? 120 : 1);
            LAGGARD_END("pack");
            LAGGARD_END("compute");
        }
    }
    LAGGARD_END("solve");
}

/* The delay is in "phase", between two regions that are each open at a barrier. */
static void straddling(void) {
#pragma omp parallel num_threads(2)
    {
        LAGGARD_BEGIN("phase");
        LAGGARD_BEGIN("before");
        work(omp_get_thread_num() == 1 ? 20 : 10);
#pragma omp barrier
        LAGGARD_END("before");
        work(omp_get_thread_num() == 1 ? 200 : 0);
        LAGGARD_BEGIN("after");
        work(10);
#pragma omp barrier
        LAGGARD_END("after");
        LAGGARD_END("phase");
    }
}

static void around(void) {
    LAGGARD_BEGIN("solve");
#pragma omp parallel num_threads(2)
    work(omp_get_thread_num() == 1 ? 200 : 0);
    LAGGARD_END("solve");
}

int main(int argc, char **argv) {
    SCENARIO(inside);
    SCENARIO(straddling);
    SCENARIO(around);
    return 2;
}
