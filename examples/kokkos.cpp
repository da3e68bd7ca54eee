/* Smooths a profile with Kokkos, and knows nothing of Laggard. In "sources" the last cell waits for
 * a slow table, so its thread is late, and so is the last rank if it is built with -DWITH_MPI.
 *
 *   laggard run -- ./a.out */
#include <Kokkos_Core.hpp>
#include <cstdio>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

static double smooth(int cells, bool has_slow_cell) {
    Kokkos::View<double *> heat("heat", cells), before("before", cells);
    double total = 0;
    for (int step = 0; step < 8; step++) {
        Kokkos::parallel_for("sources", cells, KOKKOS_LAMBDA(int i) {
            if (has_slow_cell && i == cells - 1)
                usleep(40000);
            heat(i) += 1;
        });
        Kokkos::deep_copy(before, heat);
        Kokkos::parallel_for("diffuse", cells - 1, KOKKOS_LAMBDA(int i) { heat(i) = (before(i) + before(i + 1)) / 2; });
        Kokkos::parallel_reduce("total", cells, KOKKOS_LAMBDA(int i, double &sum) { sum += heat(i); }, total);
#ifdef WITH_MPI
        MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
#endif
    }
    return total;
}

int main(int argc, char **argv) {
    int rank = 0, ranks = 1;
#ifdef WITH_MPI
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
#endif
    Kokkos::initialize(argc, argv);
    const double total = smooth(1000, rank == ranks - 1);
    if (rank == 0)
        std::printf("the total is %g\n", total);
    Kokkos::finalize();
#ifdef WITH_MPI
    MPI_Finalize();
#endif
}
