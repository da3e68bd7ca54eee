/* Many empty polls on one rank, with something planted among them. */
#include <laggard.h>
#include <mpi.h>

#include "plant.h"

enum { MANY = 200000, SLOW_TAG = 99 };
static MPI_Request request;

static void probe(int times, int tag) {
    for (int flag; times > 0; times--)
        MPI_Iprobe(0, tag, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
}

/* Not inlined, so that the polls before, at and after what is planted have one site. */
static void (*volatile probe_here)(int, int) = probe;

/* Three sites in turn, and a message now and then that one of them finds. */
static void counted(void) {
    int flag, index, value;
    MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    for (int turn = 1; turn <= MANY; turn++) {
        probe_here(2, 0);
        if (turn % 3 == 0)
            MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
        if (turn % 1000 == 0)
            MPI_Ssend(&turn, 1, MPI_INT, 0, turn / 1000, MPI_COMM_WORLD);
        MPI_Testany(1, &request, &index, &flag, MPI_STATUS_IGNORE);
        if (flag && turn < MANY)
            MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    }
}

/* One site, in and out of a region. */
static void regions(void) {
    for (int turn = 0; turn < 100; turn++) {
        probe_here(1000, 0);
        laggard_begin("inner");
        probe_here(300, 0);
        laggard_end("inner");
    }
}

static void computation(void) {
    for (int turn = 0; turn < 4; turn++) {
        probe_here(5000, 0);
        work(100);
        if (turn % 2)
            MPI_Barrier(MPI_COMM_WORLD);
    }
}

/* `mpi_slow_probe.c` makes that tag take 100 ms. */
static void long_poll(void) {
    for (int turn = 0; turn < 4; turn++) {
        probe_here(5000, 0);
        probe_here(1, SLOW_TAG);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

static int play(int argc, char **argv) {
    SCENARIO(counted);
    SCENARIO(regions);
    SCENARIO(computation);
    SCENARIO(long_poll);
    return 2;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    const int status = play(argc, argv);
    MPI_Finalize();
    return status;
}
