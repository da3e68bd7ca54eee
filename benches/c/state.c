// state MIB: the seconds for which a checkpoint stops the program, and those of writing and syncing as many
// bytes, in turns. Then the seconds that closing takes, and the extra MiB of memory.
#include <fcntl.h>
#include <laggard/state.h>
#include <mpi.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "../../tests/programs/simulated_hosts.h"

enum { TURNS = 11 };

static double together(void) { return MPI_Barrier(MPI_COMM_WORLD), MPI_Wtime(); }

static long peak_kib(void) {
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage), usage.ru_maxrss;
}

static void write_plainly(const char *path, const char *data, size_t bytes) {
    int file = open(path, O_CREAT | O_WRONLY, 0644);
    for (size_t at = 0; at < bytes; at += 1 << 20)
        if (write(file, data + at, 1 << 20) < 0) exit(1);
    if (fsync(file) || close(file)) exit(1);
}

// Both kinds of write begin on an idle disk, once the last checkpoint's work in the background has ended.
static double after_rest(void) {
    usleep(getenv("LAGGARD_STATE_SHARED") ? 1000000 : 500000), sync();
    return together();
}

static void compare(int rank, const char *data, size_t bytes) {
    char path[32];
    long before_kib = peak_kib();
    snprintf(path, sizeof path, "plain.%d", rank);
    for (int turn = 0; turn < TURNS; turn++) {
        unlink(path);
        double start = after_rest();
        write_plainly(path, data, bytes);
        double plain = together() - start;
        start = after_rest();
        if (laggard_state_save(turn)) exit(1);
        double stop = together() - start;
        if (rank == 0) printf("turn %f %f\n", plain, stop);
    }
    double start = together();
    if (laggard_state_close()) exit(1);
    if (rank == 0) printf("end %f %f\n", MPI_Wtime() - start, (peak_kib() - before_kib) / 1024.0);
}

int main(int count, char **arguments) {
    int rank;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    move_to_host(rank);
    size_t bytes = atol(arguments[1]) << 20;
    char *data = memset(malloc(bytes), 1 + rank, bytes);
    if (laggard_state_open("bench") || laggard_state_protect("data", data, bytes)) return 1;
    compare(rank, data, bytes);
    return MPI_Finalize();
}
