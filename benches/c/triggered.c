/* Steady loops of several densities, and with "anomalies" two ranks with three planted ones. */
#include <laggard.h>
#include <mpi.h>
#include <string.h>

#include "../../tests/programs/burn.h"

static void compute(int turns) {
    for (volatile int turn = 0; turn < turns; turn++) {
    }
}

static void regions(int count, int turns) {
    for (int at = 0; at < count / 8; at++) {
        LAGGARD_BEGIN("step");
        for (int part = 0; part < 7; part++) {
            LAGGARD_BEGIN("part");
            compute(turns);
            LAGGARD_END("part");
        }
        LAGGARD_END("step");
    }
}

static void anomalies(int rank) {
    for (int step = 0; step < 30000; step++) {
        int is_slow = step == 8000 || (step == 16000 && rank == 1);
        int is_hot = step >= 24000 && step < 24200;
        laggard_set_int("step", step);
        LAGGARD_BEGIN("solve");
        burn(rank ? 0 : is_hot ? 300 : 100, is_slow ? 60 : 1);
        LAGGARD_END("solve");
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv) {
    int rank;
    if (strcmp(argv[1], "regions") == 0) {
        regions(atoi(argv[2]), atoi(argv[3]));
    } else if (strcmp(argv[1], "barriers") == 0) {
#pragma omp parallel num_threads(2)
        for (int at = atoi(argv[2]); at > 0; at--) {
            compute(atoi(argv[3]));
#pragma omp barrier
        }
    } else {
        MPI_Init(&argc, &argv);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        anomalies(rank);
        MPI_Finalize();
    }
}
