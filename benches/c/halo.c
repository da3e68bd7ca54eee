/* halo STEPS SIZE: each step is work of that size, Irecv, Isend, Waitall and Allreduce, on a ring.
 * Prints their time. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { EDGE = 16, DIVISIONS = 8 };

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const long steps = atol(argv[1]), size = atol(argv[2]);
    double out[EDGE] = {0}, in[EDGE] = {0}, sum, start = 0;
    for (long step = -steps / 20; step < steps; step++) {
        if (step == 0)
            start = MPI_Wtime();
        double value = in[0];
        for (long i = 0; i < size * DIVISIONS; i++)
            value = 1 / (2 + value);
        out[0] = value;
        MPI_Request requests[2];
        MPI_Status statuses[2];
        MPI_Irecv(in, EDGE, MPI_DOUBLE, (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(out, EDGE, MPI_DOUBLE, (rank + 1) % ranks, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, statuses);
        MPI_Allreduce(in, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    if (rank == 0)
        printf("Loop time of %f\n", MPI_Wtime() - start);
    return MPI_Finalize();
}
