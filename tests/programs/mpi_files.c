/* "calls" and "short" make known MPI-IO calls. Otherwise rank 1 is late: from a "posix" write, an "independent"
 * MPI-IO write, or a "sleep". */
#define _GNU_SOURCE
#include <laggard.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#include "slow_file.h"

static char data[48 << 20];

static void calls(int rank) {
    MPI_File file;
    MPI_Info hints;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "romio_cb_write", "enable");
    MPI_Info_set(hints, "cb_nodes", "1");
    assert(!MPI_File_open(MPI_COMM_WORLD, "shared.dat", MPI_MODE_CREATE | MPI_MODE_RDWR, hints, &file));
    LAGGARD_BEGIN("checkpoint");
    MPI_File_write_at(file, 4000 * rank, data, 1000, MPI_INT, MPI_STATUS_IGNORE);
    LAGGARD_END("checkpoint");
    MPI_File_write_at_all(file, 20000 + 80 * rank, data, 10, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_File_set_view(file, 100, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_seek(file, 5, MPI_SEEK_SET);
    MPI_File_read(file, data, 2, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_all(file, data, 3, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    assert(MPI_File_open(MPI_COMM_WORLD, "absent.dat", MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
}

/* Each read but the second asks for more than a file of 1,000 bytes has left. */
static void short_reads(void) {
    MPI_File file;
    MPI_Request request;
    MPI_Status status;
    int count;
    assert(!MPI_File_open(MPI_COMM_WORLD, "short.dat", MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
    MPI_File_read(file, data, 5000, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 0, data, 10, MPI_INT, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    assert(count == 10);
    MPI_File_read_at(file, 900, data, 50, MPI_INT, &status);
    MPI_File_read_at(file, 2000, data, 50, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at_all(file, 700, data, 5000, MPI_BYTE, MPI_STATUS_IGNORE);
#ifdef OPEN_MPI
    /* It never completes one that meets the end of the file. */
    MPI_File_iread_at(file, 800, data, 200, MPI_BYTE, &request);
#else
    MPI_File_iread_at(file, 800, data, 5000, MPI_BYTE, &request);
#endif
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

int main(int count, char **arguments) {
    char name[32];
    int rank;
    sprintf(name, "slow.%d", getpid());
    const char *how = arguments[count - 1];
    const int slow = strcmp(how, "posix") ? -1 : open_slow_file(name);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(how, "calls")) {
        calls(rank);
        return MPI_Finalize();
    }
    if (!strcmp(how, "short")) {
        short_reads();
        return MPI_Finalize();
    }
    MPI_File file;
    /* In a shared file, the others would be late too, from waiting for its lock. */
    sprintf(name, "large.%d", rank);
    MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    for (int step = 0; step < 6; step++) {
        LAGGARD_BEGIN("dump");
        usleep(5000);
        const int bytes = rank == 1 && !strcmp(how, "independent") ? sizeof data : 8;
        MPI_File_write_at(file, (MPI_Offset)step * sizeof data, data, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
        if (rank == 1 && !strcmp(how, "sleep")) usleep(SLOW_MS * 1000);
        if (rank == 1 && slow >= 0) assert(write(slow, data, SLOW_BYTES) == SLOW_BYTES);
        LAGGARD_END("dump");
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_File_close(&file);
    return MPI_Finalize();
}
