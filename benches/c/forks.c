/* forks SHAPE LOOPS ELEMENTS: loops over that many elements a thread. Prints their time.
 *
 * With "forks" each loop is a parallel region. With "barriers" they all share one. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GAP = 1024 };

/* A chain of divisions, which no compiler shortens and no cache speeds up. */
static inline void relax(double *value) {
    for (int step = 0; step < 32; step++)
        *value = 1 / (2 + *value);
}

/* Each thread's elements have pages to themselves. Otherwise the heap's layout, which any tool shifts,
 * would decide whether threads share a line of the cache. */
static inline double *own(double *values, long i, long each) { return &values[i + i / each * GAP]; }

static void forks(long loops, double *values, long each, long size) {
    for (long loop = 0; loop < loops; loop++) {
#pragma omp parallel for schedule(static)
        for (long i = 0; i < size; i++)
            relax(own(values, i, each));
    }
}

static void barriers(long loops, double *values, long each, long size) {
#pragma omp parallel
    for (long loop = 0; loop < loops; loop++) {
#pragma omp for schedule(static)
        for (long i = 0; i < size; i++)
            relax(own(values, i, each));
    }
}

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    void (*run)(long, double *, long, long) = strcmp(argv[1], "forks") == 0 ? forks : barriers;
    long loops = atol(argv[2]), each = atol(argv[3]), size = each * omp_get_max_threads();
    double *values = (double *)calloc(size + (size / each + 1) * GAP, sizeof *values) + GAP;
    run(loops / 20, values, each, size);
    double start = omp_get_wtime();
    run(loops, values, each, size);
    printf("Loop time of %f\n", omp_get_wtime() - start);
    return values[0] <= 0;
}
