/* tasks SHAPE COUNT: runs that many empty OpenMP tasks, and prints their time. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CELLS = 1000 };

static volatile long cells[CELLS];

static void flat(long count) {
    for (long i = 0; i < count; i++) {
#pragma omp task
        cells[i % CELLS] = i;
    }
}

/* The wait bounds what the runtime itself keeps pending. */
static void stencil(long count) {
    for (long i = 0; i < count; i++) {
#pragma omp task depend(in : cells[(i + 1) % CELLS]) depend(out : cells[i % CELLS])
        cells[i % CELLS] = cells[(i + 1) % CELLS];
        if (i % (4 * CELLS) == 0) {
#pragma omp taskwait
        }
    }
}

static void tree(long count) {
    if (count < 2)
        return;
#pragma omp task
    tree((count - 2) / 4 * 2);
#pragma omp task
    tree(count - 2 - (count - 2) / 4 * 2);
#pragma omp taskwait
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    double start = omp_get_wtime();
#pragma omp parallel num_threads(2)
#pragma omp single
    (!strcmp(argv[1], "flat") ? flat : !strcmp(argv[1], "tree") ? tree : stencil)(atol(argv[2]));
    printf("Loop time of %f\n", omp_get_wtime() - start);
    return 0;
}
