/* Goes behind Laggard, and makes a probe for one tag take 100 ms. */
#include <mpi.h>

#include "plant.h"

int MPI_Iprobe(int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status) {
    work(tag == 99 ? 100 : 0);
    return PMPI_Iprobe(source, tag, comm, flag, status);
}
