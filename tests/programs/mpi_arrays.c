/* Completes requests out of long arrays, on two ranks, while moving their handles about.
 * Each receive has a tag of its own, which Laggard takes from the request and not from the status.
 * Rank 0 prints the tags in the order in which it completed them. */
#include <mpi.h>
#include <stdio.h>

#include "plant.h"

enum { COUNT = 600 };
static MPI_Request requests[COUNT], aside;
static int rank, values[COUNT], length = COUNT;
static const MPI_Comm world = MPI_COMM_WORLD;

static void post(int tag, MPI_Request *request) {
    MPI_Irecv(&values[tag], 1, MPI_INT, rank ^ 1, tag, world, request);
}

static void swap(MPI_Request *one, MPI_Request *other) {
    const MPI_Request kept = *one;
    *one = *other, *other = kept;
}

/* The other rank's message `step * stride` comes only now, and `meddle` runs before each wait. */
static void drain(int stride, void (*meddle)(int step)) {
    for (int tag = 0; tag < COUNT; tag++)
        post(tag, &requests[tag]);
    for (int step = 0; step < COUNT; step++) {
        int index, flag = 0;
        MPI_Status status;
        if (meddle)
            meddle(step);
        MPI_Send(&rank, 1, MPI_INT, rank ^ 1, step * stride % COUNT, world);
        if (step == COUNT - 1 && aside != MPI_REQUEST_NULL)
            MPI_Wait(&aside, &status);
        else if (step % 2)
            MPI_Waitany(length, requests, &index, &status);
        else
            while (!flag)
                MPI_Testany(length, requests, &index, &flag, &status);
        if (rank == 0)
            printf("%d\n", status.MPI_TAG);
        /* No message is early. */
        MPI_Barrier(world);
    }
}

static void swap_near(int step) {
    if (step == 100)
        swap(&requests[100], &requests[101]);
}

static void swap_far(int step) {
    if (step == 100)
        swap(&requests[100], &requests[500]);
}

static void compact(int step) {
    for (int at = 0; at < length && step > 100; at++)
        if (requests[at] == MPI_REQUEST_NULL)
            requests[at] = requests[--length];
}

/* The last request is kept aside. It changes places with the next to complete, and back. */
static void exchange(int step) {
    if (step == 0)
        swap(&aside, &requests[COUNT - 1]);
    if (step == 100)
        swap(&aside, &requests[101]), swap(&requests[100], &requests[500]);
    if (step == 101)
        swap(&aside, &requests[101]), swap(&requests[101], &requests[400]);
}

/* The last request leaves the array just as another completes out of turn. */
static void take_out(int step) {
    if (step == 100)
        swap(&aside, &requests[COUNT - 1]), swap(&requests[100], &requests[500]);
}

static void in_order(void) {
    drain(1, NULL);
}

static void scattered(void) {
    drain(77, NULL);
}

static void swapped_near(void) {
    drain(1, swap_near);
}

static void swapped_far(void) {
    drain(1, swap_far);
}

static void compacted(void) {
    drain(77, compact);
}

static void exchanged(void) {
    drain(1, exchange);
}

static void taken_out(void) {
    drain(1, take_out);
}

static int play(int argc, char **argv) {
    SCENARIO(in_order);
    SCENARIO(scattered);
    SCENARIO(swapped_near);
    SCENARIO(swapped_far);
    SCENARIO(compacted);
    SCENARIO(exchanged);
    SCENARIO(taken_out);
    return 2;
}

int main(int argc, char **argv) {
    int level;
    MPI_Init_thread(&argc, &argv, argc > 2 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
    MPI_Comm_rank(world, &rank);
    aside = MPI_REQUEST_NULL;
    const int status = play(argc, argv);
    MPI_Finalize();
    return status;
}
