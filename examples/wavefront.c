/* The edit distance of two long strings, by a wavefront of OpenMP tasks.
 *
 * Each tile of the table needs the tile above it and the one to its left. One tile first waits for
 * its part of the text, as if from a slow disk, and holds up all those behind it. The argument is
 * that wait in milliseconds: try 0. It needs no annotation. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { TILES = 12, SIDE = 500, LENGTH = TILES * SIDE };

static char first[LENGTH], second[LENGTH];
/* The last row and column that have been filled, and the corner at which each tile starts. */
static int row[LENGTH], column[LENGTH], corner[TILES + 1][TILES + 1];

static int least(int a, int b) {
    return a < b ? a : b;
}

static void fill(int down, int across) {
    int start = corner[down][across], left = 0;
    for (int i = down * SIDE; i < (down + 1) * SIDE; i++) {
        int diagonal = start;
        start = left = column[i];
        for (int j = across * SIDE; j < (across + 1) * SIDE; j++) {
            left = least(diagonal + (first[i] != second[j]), least(left, row[j]) + 1);
            diagonal = row[j];
            row[j] = left;
        }
        column[i] = left;
    }
    corner[down + 1][across + 1] = left;
}

int main(int argc, char **argv) {
    long wait_ms = argc > 1 ? atol(argv[1]) : 300;
    for (int i = 0; i < LENGTH; i++) {
        first[i] = "ACGT"[rand() % 4];
        second[i] = "ACGT"[rand() % 4];
        row[i] = column[i] = i + 1;
    }
    for (int i = 0; i <= TILES; i++)
        corner[i][0] = corner[0][i] = i * SIDE;

#pragma omp parallel
#pragma omp single
    for (int i = 0; i < TILES; i++)
        for (int j = 0; j < TILES; j++) {
#pragma omp task depend(in : corner[i][j + 1], corner[i + 1][j]) depend(out : corner[i + 1][j + 1])
            {
                if (i == 3 && j == 3)
                    nanosleep(&(struct timespec){wait_ms / 1000, wait_ms % 1000 * 1000000}, NULL);
                fill(i, j);
            }
        }

    printf("the edit distance is %d\n", corner[TILES][TILES]);
    return EXIT_SUCCESS;
}
