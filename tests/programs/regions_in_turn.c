/* Thread 1 is late at one barrier every time, in each of three regions in turn. */
#include <laggard.h>
#include <omp.h>

#include "plant.h"

int main(void) {
    static const char *names[] = {"a", "b", "c"};
#pragma omp parallel num_threads(2)
    for (int step = 0; step < 12; step++) {
        laggard_begin(names[step % 3]);
        work(omp_get_thread_num() == 1 ? 40 : 5);
        laggard_end(names[step % 3]);
#pragma omp barrier
    }
}
