/* Somebody else's PMPI tool, which counts barriers. */
#include <mpi.h>
#include <stdio.h>

static int barriers;

int MPI_Barrier(MPI_Comm comm) {
    return barriers++, PMPI_Barrier(comm);
}

int MPI_Finalize(void) {
    return printf("%d\n", barriers), PMPI_Finalize();
}
