/* forks SHAPE LOOPS ELEMENTS: loops over that many elements a thread. Prints their time.
 *
 * With "forks" each loop is a parallel region. With "barriers" they all share one. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A chain of divisions, which no compiler shortens and no cache speeds up. */
static inline void relax(double *value) {
    for (int step = 0; step < 32; step++)
        *value = 1 / (2 + *value);
}

static void forks(long loops, double *values, long size) {
    for (long loop = 0; loop < loops; loop++) {
#pragma omp parallel for schedule(static)
        for (long i = 0; i < size; i++)
            relax(&values[i]);
    }
}

static void barriers(long loops, double *values, long size) {
#pragma omp parallel
    for (long loop = 0; loop < loops; loop++) {
#pragma omp for schedule(static)
        for (long i = 0; i < size; i++)
            relax(&values[i]);
    }
}

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    void (*run)(long, double *, long) = strcmp(argv[1], "forks") == 0 ? forks : barriers;
    long loops = atol(argv[2]), size = atol(argv[3]) * omp_get_max_threads();
    double *values = calloc(size, sizeof *values);
    run(loops / 20, values, size);
    double start = omp_get_wtime();
    run(loops, values, size);
    printf("Loop time of %f\n", omp_get_wtime() - start);
    return values[0] <= 0;
}
