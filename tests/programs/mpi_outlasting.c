/* Makes more calls than a small limit holds. Rank 1 is late in the way that the argument names, or hangs. */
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

/* Rank 1's work lies forty calls before the wait for it. */
static void halo(int rank) {
    enum { NEIGHBOURS = 20 };
    for (int step = 0; step < 1000; step++) {
        MPI_Request requests[2 * NEIGHBOURS];
        MPI_Status statuses[2 * NEIGHBOURS];
        int got[NEIGHBOURS];
        work(rank * 1e-3);
        for (int at = 0; at < NEIGHBOURS; at++) {
            MPI_Irecv(&got[at], 1, MPI_INT, rank ^ 1, at, MPI_COMM_WORLD, &requests[2 * at]);
            MPI_Isend(&rank, 1, MPI_INT, rank ^ 1, at, MPI_COMM_WORLD, &requests[2 * at + 1]);
        }
        MPI_Waitall(2 * NEIGHBOURS, requests, statuses);
    }
}

int main(int count, char **words) {
    int rank;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(words[1], "halo")) {
        halo(rank);
        return MPI_Finalize();
    }
    int is_lasting = rank == 1 && !strcmp(words[1], "lasting"), is_once = rank == 1 && !strcmp(words[1], "once");
    steps(40000, rank, 20e-6);
    if (!strcmp(words[1], "hang")) {
        if (rank == 0) pause();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (is_once) usleep(400000);
    MPI_Barrier(MPI_COMM_WORLD);
    steps(20000, rank, is_lasting ? 60e-6 : 20e-6);
    return MPI_Finalize();
}
