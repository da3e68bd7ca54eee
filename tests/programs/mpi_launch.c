/* A hybrid job. Each rank prints what it was given, and the last one may linger or fail. */
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#include "plant.h"

static const char *variable(const char *name) {
    return getenv(name) ? getenv(name) : "-";
}

SEPARATE void team(void) {
#pragma omp parallel num_threads(2) /* @team */
    work(omp_get_thread_num());
}

SEPARATE void epilogue(void) {
#pragma omp parallel num_threads(2) /* @epilogue */
    work(1);
}

int main(int argc, char **argv) {
    const char *scenario = argc > 1 ? argv[1] : "";
    int rank, size;
    MPI_Comm parent, children;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_get_parent(&parent);
    team();
    printf("%d %s %s\n", rank, variable("FAR"), variable("THEIRS"));
    fflush(stdout);
    if (strcmp(scenario, "spawn") == 0) {
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children,
                       MPI_ERRCODES_IGNORE);
        MPI_Comm_disconnect(&children);
    }
    if (parent != MPI_COMM_NULL)
        MPI_Comm_disconnect(&parent);
    if (strcmp(scenario, "desert") == 0 && rank == 0)
        return 3;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (rank == size - 1 && strcmp(scenario, "linger") == 0) {
        work(500);
        epilogue();
    }
    return rank == size - 1 && strcmp(scenario, "fail") == 0 ? 5 : 0;
}
