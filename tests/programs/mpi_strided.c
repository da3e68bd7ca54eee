// Writes every second double collectively, which costs far more in MPI-IO than in POSIX. Prints the
// seconds that it took. With GAPS=1, a third of the file is left unwritten. With ALIAS=NAME, rank 1 opens that.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 1 << 19 };
static double data[COUNT];

int main(int argc, char **argv) {
    int rank, size;
    MPI_File file;
    MPI_Datatype vector, strided;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const char *name = rank == 1 && getenv("ALIAS") ? getenv("ALIAS") : "field.dat";
    if (getenv("GAPS")) size++;
    for (int at = 0; at < COUNT; at++) data[at] = at * size + rank;
    MPI_Type_vector(COUNT, 1, size, MPI_DOUBLE, &vector);
    // Without its last gap, each round would begin on another rank's last double.
    MPI_Type_create_resized(vector, 0, sizeof data * size, &strided);
    MPI_Type_commit(&strided);
    MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, 8 * rank, MPI_DOUBLE, strided, "native", MPI_INFO_NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (int round = 0; round < 5; round++)
        MPI_File_write_all(file, data, COUNT, MPI_DOUBLE, MPI_STATUS_IGNORE);
    if (rank == 0) printf("%f\n", MPI_Wtime() - start);
    MPI_File_close(&file);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
