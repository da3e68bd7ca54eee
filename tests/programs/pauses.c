/* Thread 1 is late during a pause, and thread 0 after it. */
#include <laggard.h>
#include <omp.h>

#include "plant.h"

static SEPARATE void step(const char *name, int late, long ms) {
#pragma omp parallel num_threads(2)
    {
        laggard_begin(name);
        work(omp_get_thread_num() == late ? ms : 1);
        laggard_end(name);
    }
}

int main(void) {
    laggard_begin("around");
    step("before", 0, 1);
    laggard_pause();
    laggard_pause();
    for (int turn = 0; turn < 4; turn++)
        step("left out", 1, 150);
    laggard_resume();
    for (int turn = 0; turn < 4; turn++)
        step("after", 0, 50);
    laggard_end("around");
#pragma omp parallel num_threads(2)
    laggard_pause();
    step("last", 0, 1);
}
