/* What a tool adds to an MPI call. Turns through the tool alternate with turns straight into MPI.
 *
 * Two ranks play ping-pong; one rank alone sends to itself. Prints, in nanoseconds for one call of
 * one rank: the median bare time, the median and the mean that the tool adds, and the CPU time of
 * the tool's own threads. Turns are short, so only the mean has the time that those take from ranks. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROUNDS = 1001, TRIPS = 100 };

typedef struct {
    __typeof__(&MPI_Send) send;
    __typeof__(&MPI_Recv) recv;
    __typeof__(&MPI_Irecv) irecv;
    __typeof__(&MPI_Wait) wait;
} Calls;

static int rank, size;

static double now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static double turn(const Calls *calls) {
    int value = 0;
    double start = now(CLOCK_MONOTONIC);
    for (int trip = 0; trip < TRIPS; trip++) {
        MPI_Request request;
        if (size == 1)
            calls->irecv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
        if (rank == 0)
            calls->send(&trip, 1, MPI_INT, size - 1, 0, MPI_COMM_WORLD);
        if (size == 1)
            calls->wait(&request, MPI_STATUS_IGNORE);
        else
            calls->recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1)
            calls->send(&trip, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    return (now(CLOCK_MONOTONIC) - start) / TRIPS / (size == 1 ? 3 : 2);
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values) {
    qsort(values, ROUNDS, sizeof *values, ascending);
    return values[ROUNDS / 2];
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
    void *mpi = dlopen("libmpi.so.40", RTLD_LAZY | RTLD_NOLOAD);
    if (!mpi)
        return fputs("the benchmark needs Open MPI\n", stderr), 1;
    const Calls wrapped = {MPI_Send, MPI_Recv, MPI_Irecv, MPI_Wait};
    const Calls bare = {dlsym(mpi, "PMPI_Send"), dlsym(mpi, "PMPI_Recv"), dlsym(mpi, "PMPI_Irecv"),
                        dlsym(mpi, "PMPI_Wait")};
    static double plain[ROUNDS], added[ROUNDS];
    double mean = 0;
    double others = now(CLOCK_THREAD_CPUTIME_ID) - now(CLOCK_PROCESS_CPUTIME_ID);
    for (int round = 0; round < ROUNDS; round++) {
        plain[round] = turn(&bare);
        added[round] = turn(&wrapped) - plain[round];
        mean += added[round] / ROUNDS;
    }
    others += now(CLOCK_PROCESS_CPUTIME_ID) - now(CLOCK_THREAD_CPUTIME_ID);
    if (rank == 0)
        printf("%f %f %f %f\n", median(plain), median(added), mean,
               others / ROUNDS / TRIPS / (size == 1 ? 3 : 2));
    return MPI_Finalize();
}
