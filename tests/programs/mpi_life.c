/* Regions around MPI's own life, and jobs that never reach its end. */
#include <laggard.h>
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

#include "plant.h"

static void region(const char *name) {
    laggard_begin(name);
    laggard_end(name);
}

int main(int argc, char **argv) {
    const char *scenario = argc > 1 ? argv[1] : "";
    int rank, level, token = 0;
    region("before");
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    for (int i = 0; i < 10; i++)
        MPI_Allreduce(MPI_IN_PLACE, &token, 1, MPI_INT, MPI_SUM, copy);
    printf("%d %d\n", level, strcmp(scenario, "hang") == 0 ? getpid() : 0);
    fflush(stdout);
    if (strcmp(scenario, "abort") == 0 && rank == 1)
        MPI_Abort(MPI_COMM_WORLD, 9);
    if (*scenario)
        MPI_Recv(&token, 1, MPI_INT, 1 - rank, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
    region("after");
    return 0;
}
