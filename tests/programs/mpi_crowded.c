/* Uses up the string values or the names, before its first barrier. */
#include <laggard.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    char text[32];
    MPI_Init(&argc, &argv);
    for (int i = 0; i < 40000; i++) {
        snprintf(text, sizeof text, "case %d", i);
        if (!strcmp(argv[1], "values"))
            laggard_set_string("input", text);
        else
            laggard_begin(text), laggard_end(text);
    }
    LAGGARD_BEGIN("solve");
    MPI_Barrier(MPI_COMM_WORLD);
    LAGGARD_END("solve");
    MPI_Finalize();
}
