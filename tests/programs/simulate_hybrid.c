// A job of ranks and threads whose work is sleep, so that any number of cores will do.
//
//   mpirun -n RANKS simulate_hybrid [NAME=VALUE...]
//
// The settings are those of simulate.c. The late thread of a late rank is `rank % threads`.
#include <mpi.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char **words;

static long setting(const char *name, long otherwise) {
    size_t length = strlen(name);
    for (char **word = words + 1; *word; word++)
        if (!strncmp(*word, name, length) && (*word)[length] == '=') return atol(*word + length + 1);
    return otherwise;
}

static long delay_of(long rank, long iteration, const char *who, const char *when, const char *delay) {
    int is_now = setting(when, -1) < 0 || setting(when, -1) == iteration;
    return rank == setting(who, -1) && is_now ? setting(delay, 0) : 0;
}

int main(int count, char **arguments) {
    int rank, level, sum, threads = 3;
    MPI_Init_thread(&count, &arguments, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    words = arguments;
    for (long iteration = 0; iteration < setting("iterations", 10); iteration++) {
        long delay = delay_of(rank, iteration, "late", "when", "delay") +
                     delay_of(rank, iteration, "late2", "when2", "delay2");
#pragma omp parallel num_threads(threads)
        usleep((setting("work", 0) + (omp_get_thread_num() == rank % threads ? delay : 0)) / 1000);
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
