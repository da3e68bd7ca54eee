/* Every sort of MPI call, on four ranks. Each scenario checks its own data, and sends messages
 * whose length in bytes is their tag, so that a test can tell which is which. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "plant.h"

#define CHECK(claim) \
    if (!(claim))    \
    fprintf(stderr, "line %d: %s\n", __LINE__, #claim), MPI_Abort(MPI_COMM_WORLD, 9)

static int rank, size, left, right;
static char out[256], in[8][256];
static const MPI_Comm world = MPI_COMM_WORLD;

static void pass(MPI_Comm comm, int tag) {
    int me, all, is_inter;
    MPI_Comm_rank(comm, &me), MPI_Comm_size(comm, &all), MPI_Comm_test_inter(comm, &is_inter);
    int to = is_inter ? me : (me + 1) % all;
    MPI_Sendrecv(out, tag, MPI_CHAR, to, tag, in[0], 256, MPI_CHAR, MPI_ANY_SOURCE, tag, comm,
                 MPI_STATUS_IGNORE);
    MPI_Barrier(comm);
}

static void blocking(void) {
    static char buffer[4096];
    void *detached;
    int length;
    MPI_Status status;
    MPI_Request request;
    MPI_Buffer_attach(buffer, sizeof buffer);
    MPI_Bsend(out, 1, MPI_CHAR, right, 1, world);
    MPI_Recv(in[0], 256, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, world, &status);
    CHECK(status.MPI_SOURCE == left && status.MPI_TAG == 1 && in[0][0] == left);
    MPI_Buffer_detach(&detached, &length);
    for (int turn = 0; turn < 2; turn++)
        if (rank % 2 == turn)
            MPI_Ssend(out, 1, MPI_SHORT, right, 2, world);
        else
            MPI_Recv(in[0], 1, MPI_SHORT, left, MPI_ANY_TAG, world, MPI_STATUS_IGNORE);
    MPI_Irecv(in[0], 256, MPI_CHAR, left, 3, world, &request);
    MPI_Barrier(world);
    MPI_Rsend(out, 3, MPI_CHAR, right, 3, world);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(in[0], 4, MPI_CHAR, right, 4, left, 4, world, MPI_STATUS_IGNORE);
    pass(world, 5);
    MPI_Send(out, 6, MPI_CHAR, MPI_PROC_NULL, 6, world);
    MPI_Recv(in[0], 6, MPI_CHAR, MPI_PROC_NULL, 6, world, &status);
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL);
    MPI_Send(out, 0, MPI_CHAR, right, 0, world);
    MPI_Recv(in[0], 0, MPI_CHAR, left, 0, world, MPI_STATUS_IGNORE);
}

/* Each way to complete, over two sends, two receives, a null request and one with no peer. */
static void completions(void) {
    for (int way = 0; way < 18; way++) {
        MPI_Request requests[6] = {[5] = MPI_REQUEST_NULL};
        MPI_Status kept[6];
        MPI_Status *volatile one = way % 2 ? kept : MPI_STATUS_IGNORE;
        MPI_Status *volatile many = way % 2 ? kept : MPI_STATUSES_IGNORE;
        int tag = 2 * way + 1, flag = 0, index = 0, count = 0, indices[6];
        MPI_Irecv(in[0], 256, MPI_CHAR, MPI_ANY_SOURCE, tag, world, &requests[0]);
        MPI_Irecv(in[1], 256, MPI_CHAR, right, MPI_ANY_TAG, world, &requests[1]);
        MPI_Isend(out, tag, MPI_CHAR, right, tag, world, &requests[2]);
        MPI_Issend(out, tag + 1, MPI_CHAR, left, tag + 1, world, &requests[3]);
        MPI_Isend(out, 1, MPI_CHAR, MPI_PROC_NULL, 1, world, &requests[4]);
        for (int i = 0; i < 6 && way / 2 == 0; i++)
            MPI_Wait(&requests[i], one);
        if (way / 2 == 1)
            MPI_Waitall(6, requests, many);
        while (way / 2 == 2 && index != MPI_UNDEFINED)
            MPI_Waitany(6, requests, &index, one);
        while (way / 2 == 3 && count != MPI_UNDEFINED)
            MPI_Waitsome(6, requests, &count, indices, many);
        for (int i = 0; i < 6 && way / 2 == 4; i += flag)
            MPI_Test(&requests[i], &flag, one);
        while (way / 2 == 5 && !flag)
            MPI_Testall(6, requests, &flag, many);
        while (way / 2 == 6 && !(flag && index == MPI_UNDEFINED))
            MPI_Testany(6, requests, &index, &flag, one);
        while (way / 2 == 7 && count != MPI_UNDEFINED)
            MPI_Testsome(6, requests, &count, indices, many);
        for (int i = 0; i < 6 && way / 2 == 8; i += flag)
            MPI_Request_get_status(requests[i], &flag, one);
        MPI_Waitall(6, requests, many);
        CHECK(in[0][0] == left && in[1][0] == right);
    }
}

static void persistent(void) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Recv_init(in[0], 256, MPI_CHAR, MPI_ANY_SOURCE, 7, world, &requests[0]);
    MPI_Send_init(out, 7, MPI_CHAR, right, 7, world, &requests[1]);
    for (int round = 0; round < 3; round++) {
        if (round == 0)
            MPI_Start(&requests[0]), MPI_Start(&requests[1]);
        else
            MPI_Startall(2, requests);
        MPI_Waitall(2, requests, statuses);
        MPI_Waitall(2, requests, statuses);
    }
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
    MPI_Isend(out, 8, MPI_CHAR, right, 8, world, &requests[0]);
    MPI_Request_free(&requests[0]);
    MPI_Recv(in[0], 256, MPI_CHAR, left, 8, world, MPI_STATUS_IGNORE);
}

static void probes(void) {
    MPI_Request requests[5];
    MPI_Status statuses[5];
    MPI_Message first, second;
    int flag = 0;
    for (int tag = 1; tag <= 4; tag++)
        MPI_Isend(out, tag, MPI_CHAR, right, tag, world, &requests[tag]);
    MPI_Probe(MPI_ANY_SOURCE, 1, world, MPI_STATUS_IGNORE);
    MPI_Recv(in[0], 256, MPI_CHAR, left, 1, world, MPI_STATUS_IGNORE);
    while (!flag)
        MPI_Iprobe(left, MPI_ANY_TAG, world, &flag, statuses);
    MPI_Recv(in[0], 256, MPI_CHAR, left, statuses->MPI_TAG, world, MPI_STATUS_IGNORE);
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, world, &first, MPI_STATUS_IGNORE);
    for (flag = 0; !flag;)
        MPI_Improbe(left, 4, world, &flag, &second, MPI_STATUS_IGNORE);
    MPI_Imrecv(in[1], 256, MPI_CHAR, &second, &requests[0]);
    MPI_Mrecv(in[0], 256, MPI_CHAR, &first, MPI_STATUS_IGNORE);
    MPI_Waitall(5, requests, statuses);
    MPI_Mprobe(MPI_PROC_NULL, 0, world, &first, MPI_STATUS_IGNORE);
    MPI_Mrecv(in[0], 256, MPI_CHAR, &first, MPI_STATUS_IGNORE);
    for (int i = 0; i < 1000; i++)
        MPI_Iprobe(left, 99, world, &flag, statuses);
}

static void mishaps(void) {
    MPI_Request request;
    MPI_Status status;
    int flag;
    MPI_Irecv(in[0], 256, MPI_CHAR, left, 9, world, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &flag);
    CHECK(flag);
    MPI_Barrier(world);
    pass(world, 9);
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    CHECK(MPI_Send(out, 1, MPI_CHAR, size, 1, world) != MPI_SUCCESS);
    CHECK(MPI_Send(out, 1, MPI_DATATYPE_NULL, right, 1, world) != MPI_SUCCESS);
    MPI_Send(out, 10, MPI_CHAR, right, 10, world);
    CHECK(MPI_Recv(in[0], 2, MPI_CHAR, left, 10, world, MPI_STATUS_IGNORE) != MPI_SUCCESS);
}

/* Receives that are freed when their outcome is known: one has arrived, and one is cancelled. */
static void freed(void) {
    MPI_Request request;
    MPI_Irecv(in[0], 256, MPI_CHAR, MPI_ANY_SOURCE, 5, world, &request);
    MPI_Ssend(out, 5, MPI_CHAR, right, 5, world);
    MPI_Barrier(world);
    MPI_Request_free(&request);
    MPI_Irecv(in[0], 256, MPI_CHAR, left, 5, world, &request);
    MPI_Cancel(&request);
    MPI_Request_free(&request);
    MPI_Barrier(world);
    pass(world, 5);
}

/* One that is freed first, and takes the first of two messages with tag 5. */
static void abandoned(void) {
    MPI_Request request;
    MPI_Irecv(in[1], 256, MPI_CHAR, MPI_ANY_SOURCE, 5, world, &request);
    MPI_Request_free(&request);
    MPI_Barrier(world);
    MPI_Ssend(out, 5, MPI_CHAR, right, 5, world);
    pass(world, 5);
    pass(world, 6);
}

/* Tries to cancel a send that has been received. */
static void withdrawn(void) {
    MPI_Request request;
    MPI_Isend(out, 5, MPI_CHAR, right, 5, world, &request);
    MPI_Recv(in[0], 256, MPI_CHAR, left, 5, world, MPI_STATUS_IGNORE);
    MPI_Barrier(world);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    pass(world, 5);
    pass(world, 6);
}

static void collectives(void) {
    int ones[4] = {1, 1, 1, 1}, places[4] = {0, 1, 2, 3}, sum = rank, all[4], more[4];
    MPI_Request requests[3];
    MPI_Status statuses[3];
    MPI_Win window;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, world);
    CHECK(sum == 6);
    MPI_Bcast(&sum, 1, MPI_INT, 2, world);
    MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, 3, world);
    MPI_Gather(&rank, 1, MPI_INT, all, 1, MPI_INT, 1, world);
    MPI_Scatterv(all, ones, places, MPI_INT, &sum, 1, MPI_INT, 1, world);
    MPI_Alltoallv(places, ones, places, MPI_INT, more, ones, places, MPI_INT, world);
    MPI_Scan(&rank, &sum, 1, MPI_INT, MPI_SUM, world);
    MPI_Ibarrier(world, &requests[0]);
    MPI_Ibcast(all, 4, MPI_INT, 1, world, &requests[1]);
    MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, world, &requests[2]);
    MPI_Waitall(3, requests, statuses);
    CHECK(sum == 6 && all[3] == 3);
    int *shared;
    MPI_Win_allocate(4096, sizeof(int), MPI_INFO_NULL, world, &shared, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&rank, 1, MPI_INT, right, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    CHECK(*shared == left);
    MPI_Win_free(&window);
}

static void communicators(void) {
    MPI_Comm made[16];
    MPI_Group everyone, pair;
    MPI_Request request;
    int count = 0, dims[2] = {2, 2}, periods[2] = {1, 1}, keep[2] = {1, 0}, one = 1;
    int partners[2] = {rank | 1, rank & 2}, ends[4] = {1, 2, 3, 4}, edges[4] = {1, 0, 3, 2};
    MPI_Comm_group(world, &everyone);
    MPI_Group_incl(everyone, 2, partners, &pair);
    MPI_Comm_split(world, rank % 2, -rank, &made[count++]);
    MPI_Intercomm_create(made[0], 0, world, 3 - rank % 2, 0, &made[count++]);
    MPI_Intercomm_merge(made[1], rank % 2, &made[count++]);
    MPI_Comm_dup(made[1], &made[count++]);
    MPI_Cart_create(world, 2, dims, periods, 1, &made[count++]);
    MPI_Cart_sub(made[4], keep, &made[count++]);
    MPI_Comm_dup(world, &made[count++]);
    MPI_Comm_dup_with_info(world, MPI_INFO_NULL, &made[count++]);
    MPI_Comm_idup(made[0], &made[count++], &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &made[count++]);
    MPI_Comm_create(world, pair, &made[count++]);
    MPI_Comm_create_group(world, pair, 0, &made[count++]);
    MPI_Graph_create(world, 4, ends, edges, 0, &made[count++]);
    MPI_Dist_graph_create(world, 1, &rank, &one, &right, &one, MPI_INFO_NULL, 0, &made[count++]);
    MPI_Dist_graph_create_adjacent(world, 1, &left, &one, 1, &right, &one, MPI_INFO_NULL, 0,
                                   &made[count++]);
    MPI_Neighbor_allgather(&rank, 1, MPI_INT, &one, 1, MPI_INT, made[count - 1]);
    CHECK(one == left);
    pass(MPI_COMM_SELF, 100);
    for (int i = 0; i < count; i++)
        pass(made[i], i + 1), MPI_Comm_free(&made[i]);
    /* The handle is used again, and rank 0 is left out. */
    MPI_Comm_split(world, rank ? 0 : MPI_UNDEFINED, 0, made);
    if (rank)
        pass(made[0], 101), MPI_Comm_free(made);
}

static void *converse(void *argument) {
    int tag = (int)(size_t)argument;
    for (int round = 0; round < 20; round++) {
        MPI_Request requests[2];
        MPI_Status statuses[2];
        MPI_Irecv(in[tag], 256, MPI_CHAR, MPI_ANY_SOURCE, tag, world, &requests[0]);
        MPI_Isend(out, tag, MPI_CHAR, right, tag, world, &requests[1]);
        MPI_Waitall(2, requests, statuses);
    }
    return NULL;
}

static void threads(void) {
    pthread_t others[3];
    for (size_t i = 0; i < 3; i++)
        pthread_create(&others[i], NULL, converse, (void *)(i + 1));
    for (int i = 0; i < 3; i++)
        pthread_join(others[i], NULL);
}

static void version_4(void) {
#if MPI_VERSION >= 4
    MPI_Request request;
    int sum;
    MPI_Send_c(out, 1, MPI_CHAR, right, 1, world);
    MPI_Recv_c(in[0], 256, MPI_CHAR, left, 1, world, MPI_STATUS_IGNORE);
    MPI_Isendrecv(out, 2, MPI_CHAR, right, 2, in[0], 256, MPI_CHAR, left, 2, world, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allreduce_init(&rank, &sum, 1, MPI_INT, MPI_SUM, world, MPI_INFO_NULL, &request);
    for (int round = 0; round < 2; round++)
        MPI_Start(&request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
#endif
}

static void session(void) {
#if MPI_VERSION >= 4
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    pass(comm, 1);
    MPI_Group_free(&group), MPI_Comm_free(&comm), MPI_Session_finalize(&session);
#endif
}

static int play(int argc, char **argv) {
    SCENARIO(blocking);
    SCENARIO(completions);
    SCENARIO(persistent);
    SCENARIO(probes);
    SCENARIO(mishaps);
    SCENARIO(freed);
    SCENARIO(abandoned);
    SCENARIO(withdrawn);
    SCENARIO(collectives);
    SCENARIO(communicators);
    SCENARIO(threads);
    SCENARIO(version_4);
    return 2;
}

int main(int argc, char **argv) {
    SCENARIO(session);
    int wanted = strcmp(argv[1], "threads") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, level;
    MPI_Init_thread(&argc, &argv, wanted, &level);
    CHECK(level == wanted);
    MPI_Comm_rank(world, &rank), MPI_Comm_size(world, &size);
    left = (rank + size - 1) % size, right = (rank + 1) % size;
    memset(out, rank, sizeof out);
    int status = play(argc, argv);
    MPI_Finalize();
    return status;
}
