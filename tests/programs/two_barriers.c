/* Thread 1 is late in one of two parallel regions of one function: `two_barriers 0|1`. */
#include <omp.h>
#include <stdlib.h>

#include "plant.h"

int main(int argc, char **argv) {
    const int which = argc > 1 ? atoi(argv[1]) : 0;
#pragma omp parallel num_threads(2) /* @first */
    work(which == 0 && omp_get_thread_num() == 1 ? 600 : 1);
#pragma omp parallel num_threads(2) /* @second */
    work(which == 1 && omp_get_thread_num() == 1 ? 600 : 1);
}
