/* STREAM's triad over 384 MiB, allocation and first touch included. Prints its seconds. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 16 << 20, SWEEPS = 60 };

int main(void) {
    double start = omp_get_wtime();
    double *a = malloc(N * sizeof *a), *b = malloc(N * sizeof *b), *c = malloc(N * sizeof *c);
    if (!a || !b || !c) return 1;
#pragma omp parallel for
    for (long i = 0; i < N; i++) a[i] = 0, b[i] = 1, c[i] = 2;
    for (int sweep = 0; sweep < SWEEPS; sweep++) {
#pragma omp parallel for
        for (long i = 0; i < N; i++) a[i] = b[i] + sweep * c[i];
    }
    printf("Loop time of %f\n", omp_get_wtime() - start);
    return a[N - 1] != 1 + 2 * (SWEEPS - 1);
}
