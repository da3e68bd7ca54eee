/* Sessions that overlap each other or MPI_Init. Rank 1 is 18 ms late at each of 10 exchanges. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
struct opened { MPI_Session session; MPI_Comm comm; };

static struct opened open_session(const char *tag) {
    struct opened it;
    MPI_Group group;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &it.session);
    MPI_Group_from_session_pset(it.session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &it.comm);
    MPI_Group_free(&group);
    return it;
}

static void close_session(struct opened it) {
    MPI_Comm_free(&it.comm);
    MPI_Session_finalize(&it.session);
}

static void solve(MPI_Comm comm) {
    int rank, size, got;
    MPI_Comm_rank(comm, &rank), MPI_Comm_size(comm, &size);
    for (int step = 0; step < 10; step++) {
        usleep(rank == 1 ? 20000 : 2000);
        MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 7, &got, 1, MPI_INT, MPI_ANY_SOURCE, 7, comm,
                     MPI_STATUS_IGNORE);
    }
}

int main(int count, char **words) {
    const char *way = words[count - 1];
    struct opened first, last;
    if (!strcmp(way, "overlap")) first = open_session("a"), last = open_session("b"), close_session(first);
    else if (!strcmp(way, "nested")) last = open_session("a"), close_session(open_session("b"));
    else if (!strcmp(way, "outlive")) MPI_Init(0, 0), last = open_session("a"), MPI_Finalize();
    else return 2;
    solve(last.comm);
    close_session(last);
    return 0;
}
#endif
