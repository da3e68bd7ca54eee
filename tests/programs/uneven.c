/* Thread 1 or, built with WITH_MPI, rank 1 takes twice as long as its peer to sweep its part of an
 * array. With the argument `wider`, that part is twice as large too. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef WITH_MPI
#include <mpi.h>
#else
#include <omp.h>
#endif

enum { N = 6 << 20, STEPS = 4 };

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

static void sweep(volatile double *grid, int who, long split) {
    long from = who ? split : 0, to = who ? N : split;
    for (double end = cpu_seconds() + (who ? 0.3 : 0.15); cpu_seconds() < end;)
        for (long i = from; i < to; i += 8) grid[i] += 1;
}

int main(int argc, char **argv) {
    long split = argc > 1 && !strcmp(argv[1], "wider") ? N / 3 : N / 2;
    double *grid = malloc(N * sizeof *grid);
#ifdef WITH_MPI
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    memset(grid + rank * split, 1, (rank ? N - split : split) * sizeof *grid);
    for (int step = 0; step < STEPS; step++) {
        sweep(grid, rank, split);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
#else
    /* The runtime binds this thread at its first fork. */
#pragma omp parallel num_threads(2)
    cpu_seconds();
    memset(grid, 1, N * sizeof *grid);
    for (int step = 0; step < STEPS; step++) {
#pragma omp parallel num_threads(2) // @step
        sweep(grid, omp_get_thread_num(), split);
    }
#endif
    free(grid);
}
