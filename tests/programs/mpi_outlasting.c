/* Makes more calls than a small limit holds. Rank 1 is late in the way that the argument names. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

static void work(double seconds) {
    for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) {}
}

static void steps(int count, int rank, double seconds) {
    for (int step = 0, got; step < count; step++) {
        MPI_Request requests[2];
        MPI_Status statuses[2];
        work(seconds);
        MPI_Irecv(&got, 1, MPI_INT, rank ^ 1, step % 3, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(&rank, 1, MPI_INT, rank ^ 1, step % 3, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, statuses);
    }
}

int main(int count, char **words) {
    int rank;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int is_lasting = rank == 1 && !strcmp(words[1], "lasting"), is_once = rank == 1 && !strcmp(words[1], "once");
    steps(40000, rank, 20e-6);
    if (is_once) usleep(400000);
    MPI_Barrier(MPI_COMM_WORLD);
    steps(20000, rank, is_lasting ? 60e-6 : 20e-6);
    return MPI_Finalize();
}
