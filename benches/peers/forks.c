/* forks LOOPS ELEMENTS: parallel loops over that many elements a thread. Prints their time. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    long loops = atol(argv[1]), size = atol(argv[2]) * omp_get_max_threads();
    double *values = calloc(size, sizeof *values), start = 0;
    for (long loop = -loops / 20; loop < loops; loop++) {
        if (loop == 0)
            start = omp_get_wtime();
#pragma omp parallel for schedule(static)
        for (long i = 0; i < size; i++)
            for (int step = 0; step < 32; step++)
                values[i] = 1 / (2 + values[i]);
    }
    printf("Loop time of %f\n", omp_get_wtime() - start);
    return values[0] <= 0;
}
