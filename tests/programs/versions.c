/* One program in several versions: `versions SLOW_MS LATE_MS [STEPS]`. SHIFT moves its lines. */
#include <laggard.h>
#include <omp.h>
#include <signal.h>
#include <stdlib.h>

#include "plant.h"

#ifdef SHIFT
#line 100
#endif

SEPARATE static void sweep(int late_ms) {
#pragma omp parallel num_threads(3) /* @sweep */
    work(40 + (omp_get_thread_num() == 2 ? late_ms : 0));
}

int main(int argc, char **argv) {
    for (int step = 0; step < 4; step++) {
        LAGGARD_BEGIN("step");
        LAGGARD_BEGIN("assemble");
        work(40 + atoi(argv[1]));
        LAGGARD_END("assemble");
        sweep(atoi(argv[2]));
        LAGGARD_END("step");
        if (argc > 3 && step + 1 == atoi(argv[3])) {
            laggard_flush();
            raise(SIGKILL);
        }
    }
#ifdef SHIFT
    LAGGARD_BEGIN("\033[2Jextra");
    work(10);
    LAGGARD_END("\033[2Jextra");
#endif
}
