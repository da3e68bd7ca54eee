/* MPI with planted delays. In most scenarios the last rank but one is 200 ms late in two of six
 * steps, and the others wait for it in a different way. Tests find lines by their @ marks. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "plant.h"

#ifdef ANNOTATED
#include <laggard.h>
#endif
#ifdef _OPENMP
#include <omp.h>
#endif

enum { LARGE = 1 << 20 };
static int rank, size, late, left, right, value;
static char big[2][LARGE];
static const MPI_Comm world = MPI_COMM_WORLD;

static long extra(int step) {
    return rank == late && step % 3 == 1 ? 200 : 0;
}

#define STEPS for (int step = 0; step < 6 && (work(10 + extra(step)), 1); step++)

SEPARATE void ring(void) {
    STEPS {
        MPI_Send(&rank, 1, MPI_INT, right, 0, world); /* @ring */
        MPI_Recv(&value, 1, MPI_INT, left, 0, world, MPI_STATUS_IGNORE);
    }
}

SEPARATE void halo(void) {
    STEPS {
        MPI_Request requests[2];
        MPI_Status statuses[2];
        MPI_Irecv(big[0], LARGE, MPI_CHAR, MPI_ANY_SOURCE, 0, world, requests); /* @halo */
        MPI_Isend(big[1], LARGE, MPI_CHAR, right, 0, world, requests + 1);
        MPI_Waitall(2, requests, statuses);
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, world);
    }
}

/* The late rank forwards to the last, which then looks just as late. */
SEPARATE void tree(void) {
    STEPS {
        if (rank > 0)
            MPI_Recv(&value, 1, MPI_INT, left, 0, world, MPI_STATUS_IGNORE); /* @tree */
        if (right > 0)
            MPI_Send(&value, 1, MPI_INT, right, 0, world);
        MPI_Barrier(world);
    }
}

SEPARATE void large_send(void) {
    STEPS {
        for (int from = 1; from < size && rank == late; from++)
            MPI_Recv(big, LARGE, MPI_CHAR, MPI_ANY_SOURCE, step, world, MPI_STATUS_IGNORE); /* @large_send */
        if (rank != late)
            MPI_Send(big, LARGE, MPI_CHAR, late, step, world);
    }
}

/* The receive is posted in time, but no data moves until the late rank is back in MPI. */
SEPARATE void stalled_send(void) {
    for (int step = 0; step < 6; step++) {
        MPI_Request request = MPI_REQUEST_NULL;
        if (rank == late)
            MPI_Irecv(big, LARGE, MPI_CHAR, 0, 0, world, &request);
        work(10 + extra(step));
        if (rank == 0)
            MPI_Ssend(big, LARGE, MPI_CHAR, late, 0, world);
        MPI_Wait(&request, MPI_STATUS_IGNORE); /* @stalled_send */
        MPI_Barrier(world);
    }
}

SEPARATE void broadcast(void) {
    STEPS MPI_Bcast(&value, 1, MPI_INT, late, world); /* @broadcast */
}

SEPARATE void reduce(void) {
    STEPS MPI_Reduce(&rank, &value, 1, MPI_INT, MPI_SUM, 0, world); /* @reduce */
}

SEPARATE void scan(void) {
    STEPS MPI_Scan(&rank, &value, 1, MPI_INT, MPI_SUM, world); /* @scan */
}

SEPARATE void overlapped(void) {
    STEPS {
        MPI_Request request;
        MPI_Iallreduce(&rank, &value, 1, MPI_INT, MPI_SUM, world, &request); /* @overlapped */
        work(2);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

SEPARATE void probe(void) {
    STEPS {
        MPI_Send(&rank, 1, MPI_INT, right, 0, world); /* @probe */
        MPI_Probe(MPI_ANY_SOURCE, 0, world, MPI_STATUS_IGNORE);
        MPI_Recv(&value, 1, MPI_INT, left, 0, world, MPI_STATUS_IGNORE);
    }
}

SEPARATE void polling(void) {
    STEPS {
        MPI_Request request;
        MPI_Send(&rank, 1, MPI_INT, right, 0, world); /* @polling */
        MPI_Irecv(&value, 1, MPI_INT, left, 0, world, &request);
        for (int flag = 0; !flag;)
            MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    }
}

SEPARATE void dozing(void) {
    STEPS {
        MPI_Send(&rank, 1, MPI_INT, right, 0, world); /* @dozing */
        for (int flag = 0; MPI_Iprobe(left, 0, world, &flag, MPI_STATUS_IGNORE), !flag;)
            work(1);
        MPI_Recv(&value, 1, MPI_INT, left, 0, world, MPI_STATUS_IGNORE);
    }
}

SEPARATE void napping(void) {
    STEPS {
        MPI_Request request;
        MPI_Send(&rank, 1, MPI_INT, right, 0, world); /* @napping */
        MPI_Irecv(&value, 1, MPI_INT, left, 0, world, &request);
        for (int flag = 0; MPI_Test(&request, &flag, MPI_STATUS_IGNORE), !flag;)
            work(15);
        MPI_Barrier(world);
    }
}

/* The collective is begun in time, but makes no progress until the late rank waits for it. */
SEPARATE void stalled_reduce(void) {
    for (int step = 0; step < 6; step++) {
        MPI_Request request;
        MPI_Iallreduce(big[0], big[1], LARGE / 8, MPI_LONG, MPI_SUM, world, &request);
        work(10 + extra(step));
        MPI_Wait(&request, MPI_STATUS_IGNORE); /* @stalled_reduce */
    }
}

SEPARATE void file(void) {
    STEPS {
        MPI_File opened;
        MPI_File_open(world, "out", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &opened); /* @file */
        MPI_File_write_at_all(opened, 4 * rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_close(&opened);
    }
}

static MPI_Win make_window(void) {
    MPI_Win window;
    void *base;
    MPI_Win_allocate(4096, 1, MPI_INFO_NULL, world, &base, &window);
    return window;
}

static MPI_Group group_of(int member) {
    MPI_Group all, one;
    MPI_Comm_group(world, &all);
    MPI_Group_incl(all, 1, &member, &one);
    MPI_Group_free(&all);
    return one;
}

SEPARATE void exposure(void) {
    MPI_Win window = make_window();
    MPI_Group all;
    MPI_Comm_group(world, &all);
    STEPS {
        MPI_Win_post(all, 0, window); /* @exposure */
        MPI_Win_start(all, 0, window);
        MPI_Win_complete(window);
        MPI_Win_wait(window);
    }
    MPI_Win_free(&window);
}

/* Each is the origin for the next in a ring, and is late inside that epoch. Groups are made anew each time. */
SEPARATE void accessing(void) {
    MPI_Win window = make_window();
    for (int step = 0, is_done = 0; step < 6; step++, is_done = 0) {
        MPI_Group origin = group_of(left), target = group_of(right);
        MPI_Win_post(origin, 0, window);
        MPI_Win_start(target, 0, window);
        MPI_Group_free(&origin), MPI_Group_free(&target);
        work(10 + extra(step));
        MPI_Win_complete(window); /* @accessing */
        while (!is_done)
            MPI_Win_test(window, &is_done);
        MPI_Barrier(world);
    }
    MPI_Win_free(&window);
}

/* The late rank has the lock first, and the others want it. */
SEPARATE void holding(void) {
    MPI_Win window = make_window();
    for (int step = 0; step < 6; step++) {
        if (rank != late)
            MPI_Barrier(world);
        MPI_Win_lock(rank == late ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, late, 0, window);
        MPI_Put(&rank, 1, MPI_INT, late, 4 * rank, 1, MPI_INT, window);
        MPI_Win_flush(late, window);
        if (rank == late)
            MPI_Barrier(world), work(extra(step));
        MPI_Win_unlock(late, window); /* @holding */
        MPI_Barrier(world);
    }
    MPI_Win_free(&window);
}

/* The others read from the late rank. They wait for it there or in the barrier, as the MPI has it. */
SEPARATE void passive(void) {
    MPI_Win window = make_window();
    STEPS {
        if (rank != late) {
            MPI_Win_lock(MPI_LOCK_SHARED, late, 0, window);
            MPI_Get(&value, 1, MPI_INT, late, 0, 1, MPI_INT, window);
            MPI_Win_unlock(late, window);
        }
        MPI_Barrier(world); /* @passive */
    }
    MPI_Win_free(&window);
}

/* A lock on all targets has no partner. */
SEPARATE void unpaired(void) {
    MPI_Win window = make_window();
    if (rank == late)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, late, 0, window), MPI_Win_flush(late, window);
    MPI_Barrier(world);
    if (rank == late) {
        work(400), MPI_Win_unlock(late, window);
    } else {
        MPI_Win_lock_all(0, window);
        MPI_Put(&rank, 1, MPI_INT, late, 4 * rank, 1, MPI_INT, window);
        MPI_Win_unlock_all(window);
    }
    MPI_Win_free(&window);
}

/* Rank 0 hands out tasks, which take 50 ms on every rank. */
SEPARATE void farm(void) {
    MPI_Status status;
    for (int tasks = 12, workers = size - 1; rank == 0 && workers > 0; workers -= !value) {
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, world, &status);
        value = tasks-- > 0;
        MPI_Send(&value, 1, MPI_INT, status.MPI_SOURCE, 0, world);
    }
    for (value = rank; value; work(200 * value)) {
        MPI_Send(&value, 1, MPI_INT, 0, 0, world);
        MPI_Recv(&value, 1, MPI_INT, 0, 0, world, MPI_STATUS_IGNORE);
    }
}

/* The threads of a team take turns at MPI. The late rank's thread 1 is late. */
SEPARATE void turns(void) {
#ifdef _OPENMP
#pragma omp parallel num_threads(2)
    for (int step = 0; step < 6; step++) {
        work(10 + omp_get_thread_num() * extra(step));
#pragma omp barrier
        if (omp_get_thread_num() == (step + rank) % 2)
            MPI_Barrier(world);
#pragma omp barrier
    }
#endif
}

SEPARATE void lasting(void) {
    for (int step = 0; step < 8; step++) {
        work(rank == late ? 110 : 10);
        MPI_Barrier(world);
    }
}

/* One phase is long on every rank. */
SEPARATE void balanced(void) {
    for (int step = 0; step < 6; step++) {
        work(step == 2 ? 500 : 100);
        MPI_Sendrecv(&rank, 1, MPI_INT, right, 0, &value, 1, MPI_INT, left, 0, world,
                     MPI_STATUS_IGNORE);
        MPI_Barrier(world);
    }
}

/* The late rank's thread 1 is late in the second of two loops. */
SEPARATE void hybrid(void) {
#ifdef _OPENMP
    for (int step = 0; step < 6; step++) {
#pragma omp parallel for num_threads(2)
        for (int i = 0; i < 2; i++)
            work(5);
#pragma omp parallel for num_threads(2) /* @hybrid */
        for (int i = 0; i < 2; i++)
            work(5 + i * extra(step));
        MPI_Barrier(world);
    }
#endif
}

/* One of the late rank's tasks is late. */
SEPARATE void tasks(void) {
#ifdef _OPENMP
    for (int step = 0; step < 6; step++) {
#pragma omp parallel num_threads(2)
#pragma omp single
        for (int i = 0; i < 2; i++) {
#pragma omp task /* @tasks */
            work(20 + i * extra(step));
        }
        MPI_Barrier(world);
    }
#endif
}

/* The late rank loses its time in the shortest of three regions. */
SEPARATE void regions(void) {
#ifdef ANNOTATED
    for (int step = 0; step < 6; step++) {
        LAGGARD_BEGIN("step");
        LAGGARD_BEGIN("pack");
        work(1 + extra(step));
        LAGGARD_END("pack");
        LAGGARD_BEGIN("solve");
        work(step == 1 ? 300 : 10);
        MPI_Barrier(world);
        LAGGARD_END("solve");
        LAGGARD_END("step");
    }
#endif
}

/* Far more calls than a ring holds, and then the delay. */
SEPARATE void flood(void) {
    for (int i = 0; i < 400000; i++)
        MPI_Sendrecv(&rank, 1, MPI_INT, 0, 0, &value, 1, MPI_INT, 0, 0, MPI_COMM_SELF,
                     MPI_STATUS_IGNORE);
    work(1500);
    MPI_Barrier(world);
    ring();
}

static void ready(void) {
    ring();
    if (rank == 0)
        puts("ready"), fflush(stdout);
}

/* The late rank never comes. Rank 0 polls for it, the last waits for rank 0, and any others wait
 * for all three. */
SEPARATE void hang(void) {
    MPI_Request request;
    ready();
    if (rank == late)
        work(60000);
    if (rank == 0) {
        MPI_Irecv(&value, 1, MPI_INT, late, 1, world, &request);
        for (int flag = 0; !flag; work(1))
            MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    }
    if (right == 0)
        MPI_Recv(&value, 1, MPI_INT, 0, 1, world, MPI_STATUS_IGNORE);
    MPI_Barrier(world);
}

SEPARATE void deadlock(void) {
    ready();
    MPI_Ssend(&rank, 1, MPI_INT, right, 1, world);
}

SEPARATE void mismatch(void) {
    ready();
    if (rank == late)
        MPI_Allreduce(big[0], big[1], LARGE / 8, MPI_LONG, MPI_SUM, world);
    MPI_Barrier(world);
}

/* Rank 0 waits for the sleeping rank, and has a receive from another that it does not wait for. */
SEPARATE void listening(void) {
    MPI_Request requests[2];
    ready();
    if (rank == 0) {
        MPI_Irecv(big[0], 1, MPI_INT, 1, 1, world, requests);
        MPI_Irecv(big[1], 1, MPI_INT, late, 1, world, requests + 1);
        MPI_Wait(requests + 1, MPI_STATUS_IGNORE);
    }
    work(rank == late ? 60000 : 0);
    MPI_Barrier(world);
}

/* Rank 1 sends with the wrong tag, and rank 2 with the right one. */
SEPARATE void mistagged(void) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    ready();
    if (rank == 0) {
        MPI_Irecv(big[0], 1, MPI_INT, 1, 2, world, requests);
        MPI_Irecv(big[1], 1, MPI_INT, 2, 2, world, requests + 1);
        MPI_Waitall(2, requests, statuses);
    } else if (rank <= 2) {
        MPI_Send(&rank, 1, MPI_INT, 0, rank, world);
    }
    MPI_Barrier(world);
}

SEPARATE void aborted(void) {
    work(300);
    if (rank == 0)
        MPI_Abort(world, 7);
    MPI_Barrier(world);
}

SEPARATE void death(void) {
    ring();
    work(2000);
    if (rank == 0)
        raise(SIGKILL);
    MPI_Barrier(world);
}

SEPARATE void stray(void) {
    if (rank == 0)
        MPI_Send(&rank, 1, MPI_INT, 1, 77, world);
    ring();
}

/* More messages are under way than the analysis follows. */
SEPARATE void backlog(void) {
    for (int i = 0; rank == 0 && i < 270000; i++)
        MPI_Send(NULL, 0, MPI_INT, 1, 0, world);
    MPI_Barrier(world);
    for (int i = 0; rank == 1 && i < 270000; i++)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, world, MPI_STATUS_IGNORE);
    MPI_Barrier(world);
    ring();
}

static int play(int argc, char **argv) {
    SCENARIO(ring);
    SCENARIO(halo);
    SCENARIO(tree);
    SCENARIO(large_send);
    SCENARIO(stalled_send);
    SCENARIO(broadcast);
    SCENARIO(reduce);
    SCENARIO(scan);
    SCENARIO(overlapped);
    SCENARIO(probe);
    SCENARIO(polling);
    SCENARIO(dozing);
    SCENARIO(napping);
    SCENARIO(stalled_reduce);
    SCENARIO(file);
    SCENARIO(exposure);
    SCENARIO(accessing);
    SCENARIO(holding);
    SCENARIO(passive);
    SCENARIO(unpaired);
    SCENARIO(farm);
    SCENARIO(turns);
    SCENARIO(mismatch);
    SCENARIO(listening);
    SCENARIO(mistagged);
    SCENARIO(aborted);
    SCENARIO(lasting);
    SCENARIO(balanced);
    SCENARIO(hybrid);
    SCENARIO(tasks);
    SCENARIO(regions);
    SCENARIO(flood);
    SCENARIO(hang);
    SCENARIO(deadlock);
    SCENARIO(death);
    SCENARIO(stray);
    SCENARIO(backlog);
    return 2;
}

int main(int argc, char **argv) {
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &value);
    MPI_Comm_rank(world, &rank), MPI_Comm_size(world, &size);
    late = size - 2, left = (rank + size - 1) % size, right = (rank + 1) % size;
    int status = play(argc, argv);
    MPI_Finalize();
    return status;
}
