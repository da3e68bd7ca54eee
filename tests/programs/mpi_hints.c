/* All ranks write one file together, through a collective buffer of the given size. */
#include <mpi.h>

static char data[2 << 20];

int main(int count, char **arguments) {
    int rank;
    MPI_File file;
    MPI_Info hints;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "romio_cb_write", "enable");
    MPI_Info_set(hints, "cb_buffer_size", arguments[count - 1]);
    MPI_File_open(MPI_COMM_WORLD, "shared.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, hints, &file);
    MPI_File_write_at_all(file, rank * sizeof data, data, sizeof data, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    return MPI_Finalize();
}
