/* Steady heat flow in a wedge-shaped plate, by Jacobi iteration.
 *
 * The rows of a wedge grow longer towards its base. The default schedule gives each thread the
 * same number of rows, so the last thread gets most of the work. To see the cure, run it with
 * the argument "dynamic". A second argument sets the number of sweeps. */
#include <laggard.h>
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 1200, SWEEPS = 600 };

typedef double Row[ROWS];

/* Moves each inner point to the mean of its neighbours, and returns the largest change. */
static double relax(Row *restrict next, Row *restrict plate) {
    double change = 0;
#pragma omp parallel for schedule(runtime) reduction(max : change)
    for (int i = 2; i < ROWS - 1; i++)
        for (int j = 1; j < i; j++) {
            next[i][j] = (plate[i - 1][j] + plate[i + 1][j] + plate[i][j - 1] + plate[i][j + 1]) / 4;
            double moved = fabs(next[i][j] - plate[i][j]);
            change = moved > change ? moved : change;
        }
    return change;
}

int main(int argc, char **argv) {
    int dynamic = argc > 1 && strcmp(argv[1], "dynamic") == 0;
    int sweeps = argc > 2 ? atoi(argv[2]) : SWEEPS;
    omp_set_schedule(dynamic ? omp_sched_dynamic : omp_sched_static, dynamic ? 16 : 0);

    Row *plate = malloc(ROWS * sizeof(Row)), *next = malloc(ROWS * sizeof(Row));
    if (!plate || !next)
        return EXIT_FAILURE;
    /* The base is held at 100 degrees, and the other edges at 20. */
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j <= i; j++)
            plate[i][j] = next[i][j] = i == ROWS - 1 ? 100 : 20;

    double change = 0;
    LAGGARD_BEGIN("solve");
    for (int sweep = 0; sweep < sweeps; sweep++) {
        laggard_set_int("sweep", sweep);
        change = relax(next, plate);
        Row *swap = plate;
        plate = next;
        next = swap;
    }
    LAGGARD_END("solve");

    printf("after %d sweeps the largest change is %.6f degrees\n", sweeps, change);
    free(plate);
    free(next);
    return EXIT_SUCCESS;
}
