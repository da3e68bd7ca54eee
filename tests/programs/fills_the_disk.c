/* Exchanges messages, and then needs 16 MiB for its own result. Rank 1 is late only at the end. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char block[1 << 20];

int main(int argc, char **argv) {
    int rank, x = 0, written = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < atoi(argv[1]); i++)
        MPI_Sendrecv_replace(&x, 1, MPI_INT, rank ^ 1, 0, rank ^ 1, 0, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
    if (rank == 1) usleep(500000);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        int file = open(argv[2], O_WRONLY | O_CREAT, 0644);
        while (written < 16 && write(file, block, sizeof block) == sizeof block) written++;
        printf("wrote %d of 16 MiB\n", written);
    }
    MPI_Finalize();
}
