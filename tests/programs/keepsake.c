/* The program of the stored runs. Thread 1, or with MPI rank 1, is 40 ms late in each of six steps.
 * With an argument it is killed after them. Flushes divide its files into batches. */
#include <laggard.h>
#include <signal.h>
#include <stdlib.h>

#include "plant.h"

static double grid[512];

#ifdef _OPENMP
SEPARATE void relax(void) {
#pragma omp parallel for num_threads(2)
    for (int i = 0; i < 2; i++) {
        laggard_access(grid + 256 * i, 1);
        work(5 + 40 * i);
    }
}
#else
#include <mpi.h>

SEPARATE void relax(void) {
    int rank, size, value;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
    work(rank == 1 ? 45 : 5);
    MPI_Send(&rank, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD);
    MPI_Recv(&value, 1, MPI_INT, (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
}
#endif

int main(int argc, char **argv) {
#ifndef _OPENMP
    MPI_Init(&argc, &argv);
#endif
    laggard_track("grid", grid, sizeof *grid, 512);
    for (int step = 0; step < 6; step++) {
        laggard_set_int("step", step);
        LAGGARD_BEGIN("solve");
        relax();
        LAGGARD_END("solve");
        if (step % 2)
            laggard_flush();
    }
    if (argc > 1 && argv[1][0]) {
        work(300);
        raise(SIGKILL);
    }
#ifndef _OPENMP
    MPI_Finalize();
#endif
    return 0;
}
