/* Ranks 0 and 1 exchange 1,000 bytes in each step, and rank 1 is late once. Rank 2 works alone. */
#include <laggard.h>
#include <mpi.h>

#include "burn.h"

#define STEPS 2000

int main(int argc, char **argv) {
    static char data[1000];
    int rank, is_over = 0;
    MPI_Request end;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 2)
        MPI_Irecv(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD, &end);
    for (int step = 0; rank == 2 ? !is_over : step < STEPS; step++) {
        laggard_set_int("step", step);
        LAGGARD_BEGIN("solve");
        burn(rank == 0 ? 10 : 0, rank == 1 && step == STEPS / 2 ? 400 : 0.3);
        LAGGARD_END("solve");
        if (rank < 2)
            MPI_Sendrecv_replace(data, sizeof data, MPI_BYTE, 1 - rank, 0, 1 - rank, 0,
                                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        else
            MPI_Test(&end, &is_over, MPI_STATUS_IGNORE);
    }
    if (rank == 0)
        MPI_Send(NULL, 0, MPI_BYTE, 2, 1, MPI_COMM_WORLD);
    laggard_checkpoint_begin(1);
    burn(0, rank == 1 ? 300 : 1);
    laggard_checkpoint_end(1, 1000);
    return MPI_Finalize();
}
