/* More calls than are always compared, and then rank 1 is 300 ms late. */
#include <mpi.h>

#include "plant.h"

int main(int argc, char **argv) {
    int rank, value = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int turn = 0; turn < 100000; turn++)
        MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, 0, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    work(rank == 1 ? 300 : 0);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
