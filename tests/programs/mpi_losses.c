/* Ranks that lose time in one way each, or in none. With a second argument, the loss is mended. */
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "busy.h"

static int rank, size;
static volatile double total;

KERNEL forces(double ms) { compute(ms); }
KERNEL walls(double ms) { compute(ms * 1.001); } /* @walls */

static void extra_function(void) {
    for (int step = 0; step < 100; step++) {
        forces(4);
        walls(is_mended ? 1.5 : 3 * rank);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

KERNEL global_sum(void) {
    double own = 1, sum;
    MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); /* @sum */
    total = sum;
}

KERNEL chemistry(void) {
    compute(is_mended ? 4 : rank == 0 ? 6 : 2);
    global_sum(); /* @chemistry */
    total += 1;
}

KERNEL solve(void) {
    for (int turn = 0; turn < 9; turn++) {
        compute(0.1);
        global_sum();
    }
}

static void wrapper(void) {
    for (int step = 0; step < 100; step++) {
        chemistry();
        solve();
    }
}

static void transfer(void) {
    int bytes = 32 << 20, sent = is_mended ? 8 : bytes;
    char *out = memset(malloc(bytes), 1, bytes), *in = memset(malloc(bytes), 1, bytes);
    for (int step = 0; step < 100; step++) {
        forces(1);
        MPI_Sendrecv(out, sent, MPI_CHAR, 1 - rank, 0, in, sent, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

/* Rank 0 works, and then rank 1 does, on the result. */
static void in_turn(void) {
    int pieces = is_mended ? 30 : 1;
    for (int step = 0; step < 20; step++) {
        for (int piece = 0; piece < pieces; piece++) {
            if (rank == 1)
                MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            forces(15.0 / pieces);
            if (rank == 0)
                MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
        }
        if (rank == 1)
            MPI_Send(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD);
        else
            MPI_Recv(NULL, 0, MPI_INT, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void fine_steps(void) {
    for (int step = 0; step < 150; step++) {
        forces(0.1);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

/* Nobody waits: each tests for its message between blocks of work. */
static void overlap(void) {
    for (int step = 0; step < 60; step++) {
        int is_done = 0;
        MPI_Request request;
        MPI_Irecv(NULL, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);
        for (int block = 0; block < 20; block++) {
            forces(0.5);
            if (block == (rank ? 14 : 4))
                MPI_Send(NULL, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
            if (!is_done)
                MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

/* The master deals out uneven jobs on demand, and short ones last. */
static void farm(void) {
    int job_us = 0, jobs = 120;
    MPI_Status status;
    for (int dealt = 0; rank == 0 && dealt < jobs + size - 1; dealt++) {
        MPI_Recv(&job_us, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
        job_us = dealt >= jobs ? 0 : dealt % 5 == 0 && dealt < jobs - 15 ? 40000 : 5000;
        MPI_Send(&job_us, 1, MPI_INT, status.MPI_SOURCE, 0, MPI_COMM_WORLD);
    }
    for (job_us = rank > 0; job_us > 0; usleep(job_us)) {
        MPI_Send(&job_us, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        MPI_Recv(&job_us, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &status);
    }
}

static void rare_delay(void) {
    for (int step = 1; step <= 20000; step++) {
        if (step % 4000 == 0)
            usleep(rank == 1 ? 110000 : 10000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

static void two_causes(void) {
    for (int step = 0; step < 20; step++) {
        if (rank == 1)
            usleep(30000);
        for (double end_s = MPI_Wtime() + 0.03; rank == 2 && MPI_Wtime() < end_s;) {
        }
        usleep(3000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

/* Rank 1 is late in the set-up, and rank 0 afterwards. Messages cross both edges of the pause. */
static void paused(void) {
    MPI_Request early, late;
    int other = 1 - rank;
    MPI_Irecv(NULL, 0, MPI_INT, other, 0, MPI_COMM_WORLD, &early);
    MPI_Pcontrol(0);
    usleep(rank == 1 ? 500000 : 0);
    MPI_Irecv(NULL, 0, MPI_INT, other, 0, MPI_COMM_WORLD, &late);
    MPI_Send(NULL, 0, MPI_INT, other, 0, MPI_COMM_WORLD);
    MPI_Wait(&early, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Pcontrol(1);
    MPI_Send(NULL, 0, MPI_INT, other, 0, MPI_COMM_WORLD);
    MPI_Wait(&late, MPI_STATUS_IGNORE);
    for (int step = 0; step < 5; step++) {
        usleep(rank == 0 ? 50000 : 10000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

/* MPICH would stop the sender after 64 messages. */
static void running_ahead(void) {
    for (int step = 0; step < 60; step++) {
        forces(2.5);
        if (rank == 0) {
            MPI_Send(&step, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        } else {
            walls(7.5);
            MPI_Recv(&step, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
}

static void faults(void) {
    enum { BYTES = 32 << 20 };
    for (int step = 0; step < 40; step++) {
        forces(3);
        if (rank == 1) {
            char *pages = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            madvise(pages, BYTES, MADV_NOHUGEPAGE);
            for (int at = 0; at < BYTES; at += 4096)
                pages[at] = 1;
            munmap(pages, BYTES);
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

/* Both ranks go round until all is done, and in most rounds nothing is left. */
static void until_done(void) {
    for (int round = 0; round < 1000; round++) {
        forces(round % 20 ? 0.05 : rank ? 1 : 12);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

static void *listen_once(void *nothing) {
    for (int arrived = 0; !arrived; usleep(1000))
        MPI_Iprobe(!rank, 1, MPI_COMM_WORLD, &arrived, MPI_STATUS_IGNORE);
    MPI_Recv(NULL, 0, MPI_INT, !rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return nothing;
}

/* A second thread of each rank waits for the other's word that it has done. */
static void work_beside_listener(double ms) {
    pthread_t listener;
    pthread_create(&listener, NULL, listen_once, NULL);
    forces(ms);
    MPI_Send(NULL, 0, MPI_INT, !rank, 1, MPI_COMM_WORLD);
    pthread_join(listener, NULL);
}

static void listeners(void) { work_beside_listener(800); }
static void listeners_uneven(void) { work_beside_listener(rank ? 800 : 100); }

int main(int argc, char **argv) {
    prepare(argc);
    int level = argc > 1 && strstr(argv[1], "listeners") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    MPI_Init_thread(&argc, &argv, level, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Bcast(&turns_a_ms, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    SCENARIO(extra_function);
    SCENARIO(wrapper);
    SCENARIO(transfer);
    SCENARIO(in_turn);
    SCENARIO(fine_steps);
    SCENARIO(overlap);
    SCENARIO(farm);
    SCENARIO(rare_delay);
    SCENARIO(two_causes);
    SCENARIO(paused);
    SCENARIO(running_ahead);
    SCENARIO(faults);
    SCENARIO(until_done);
    SCENARIO(listeners);
    SCENARIO(listeners_uneven);
    MPI_Finalize();
}
