/* Each rank writes without blocking, which MPICH does through aio. */
#include <mpi.h>

static char data[1 << 20];

int main(int count, char **arguments) {
    int rank;
    MPI_File file;
    MPI_Request request;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_File_open(MPI_COMM_WORLD, "posted.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_iwrite_at(file, rank * sizeof data, data, sizeof data, MPI_BYTE, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    return MPI_Finalize();
}
