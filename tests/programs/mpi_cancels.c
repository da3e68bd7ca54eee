/* Goes behind Laggard, and says of every request that it was cancelled: neither MPI here ever
 * cancels a send. */
#include <mpi.h>

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
    const int result = PMPI_Wait(request, status);
    return status == MPI_STATUS_IGNORE ? result : PMPI_Status_set_cancelled(status, 1);
}
