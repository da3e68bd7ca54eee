// Heat spreads along a rod that is shared out among the ranks. It goes on from its last checkpoint.
// survivor.sh kills it, and takes a host away.
//
//   mpicc -O2 survivor.c -o survivor $(pkg-config --cflags --libs laggard-state) -lm
//
// With an argument, rank 0 kills itself at that step.
#include <laggard/state.h>
#include <math.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CELLS = 100000, STEPS = 400 };
// With a neighbour's cell at each end.
static double heat[CELLS + 2], next[CELLS + 2];

static void advance(int rank, int ranks) {
    int left = rank > 0 ? rank - 1 : MPI_PROC_NULL, right = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
    MPI_Sendrecv(&heat[1], 1, MPI_DOUBLE, left, 0, &heat[CELLS + 1], 1, MPI_DOUBLE, right, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&heat[CELLS], 1, MPI_DOUBLE, right, 0, &heat[0], 1, MPI_DOUBLE, left, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int at = 1; at <= CELLS; at++) next[at] = (heat[at - 1] + 2 * heat[at] + heat[at + 1]) / 4;
    memcpy(heat + 1, next + 1, CELLS * sizeof *heat);
}

int main(int count, char **arguments) {
    int rank, ranks;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int at = 1; at <= CELLS; at++) heat[at] = 1 + sin(0.01 * (rank * CELLS + at));

    // Every rank gets the same status, and the cause of an error has been printed.
    if (laggard_state_open("rod") || laggard_state_protect("heat", heat, sizeof heat))
        return MPI_Finalize(), 1;
    int64_t done = laggard_state_restore();
    if (done < -1) return MPI_Finalize(), 1;
    if (done >= 0 && rank == 0) printf("going on from step %ld\n", (long)done);

    for (int64_t step = done < 0 ? 1 : done + 1; step <= STEPS; step++) {
        advance(rank, ranks);
        if (laggard_state_is_due() && laggard_state_save(step)) return MPI_Finalize(), 1;
        if (count > 1 && step == atoi(arguments[1]) && rank == 0) raise(SIGKILL);
    }

    double own = 0, all;
    for (int at = 1; at <= CELLS; at++) own += heat[at] * heat[at];
    MPI_Reduce(&own, &all, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("answer %a\n", all);
    int status = laggard_state_close();
    MPI_Finalize();
    return status != 0;
}
