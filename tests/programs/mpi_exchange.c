/* Rank 1 is 29 ms late in each of 10 steps. With an argument, an MPI_Isendrecv with wildcards follows. */
#include <mpi.h>
#include <unistd.h>

int main(int count, char **words) {
    int rank, size, got;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
    int right = (rank + 1) % size;
    for (int step = 0; step < 10; step++) {
        MPI_Request requests[2];
        usleep(rank == 1 ? 30000 : 1000);
        MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(&rank, 1, MPI_INT, right, step, MPI_COMM_WORLD, &requests[1]);
        MPI_Status statuses[2];
        MPI_Waitall(2, requests, step % 2 ? statuses : (MPI_Status *volatile){MPI_STATUSES_IGNORE});
        MPI_Allreduce(&rank, &got, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    if (count > 1) {
        MPI_Request request;
        MPI_Isendrecv(&rank, 1, MPI_INT, right, 61, &got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG,
                      MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
#endif
    return MPI_Finalize();
}
