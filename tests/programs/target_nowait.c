/* A chain of tasks, every second of which libomp runs on its hidden helper threads. */
#include "plant.h"

int main(void) {
    int count = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
    for (int step = 0; step < 10; step++) {
#pragma omp target nowait map(tofrom : count) depend(out : count)
        {
            work(10);
            count++;
        }
#pragma omp task depend(in : count)
        work(1);
    }
    return count != 10;
}
