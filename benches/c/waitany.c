/* waitany REQUESTS: rank 0 posts that many receives, and completes them with one MPI_Waitany each.
 * Prints the time of those calls. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc != 2)
        return 2;
    int rank, count = atoi(argv[1]), *values = calloc(count, sizeof *values);
    MPI_Request *requests = calloc(count, sizeof(MPI_Request));
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int at = 0; at < count && rank == 0; at++)
        MPI_Irecv(&values[at], 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[at]);
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    for (int at = 0, which; at < count; at++) {
        if (rank == 0)
            MPI_Waitany(count, requests, &which, MPI_STATUS_IGNORE);
        else
            MPI_Send(&at, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    if (rank == 0)
        printf("Loop time of %f\n", MPI_Wtime() - start);
    return MPI_Finalize();
}
