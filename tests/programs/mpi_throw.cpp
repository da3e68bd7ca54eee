// An error handler that throws, through the MPI call and whatever wraps it.
#define OMPI_SKIP_MPICXX
#include <mpi.h>

#include <cstdio>

static void complain(MPI_Comm *, int *, ...) {
    throw 1;
}

extern "C" int ring() {
    int rank, caught = 0;
    MPI_Errhandler handler;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_create_errhandler(complain, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    try {
        MPI_Send(&rank, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
    } catch (int) {
        caught = 1;
    }
    MPI_Allreduce(MPI_IN_PLACE, &caught, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        std::printf("%d caught\n", caught);
    return MPI_Finalize();
}

int main() {
    return ring();
}
