// state STEPS WORDS WHEN: a solver whose every bit depends on all before, on every rank. Rank 0 prints
// what happens, with a digest of all ranks' arrays. With -DALONE it has no MPI.
//
// WHEN is always, due, never or signal. With KILL_US=T, the last rank is killed T microseconds in, or
// with KILL_AFTER=N, that long after its Nth save. With ABANDON=1 it does not close.
#include <laggard/state.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#ifndef ALONE
#include <mpi.h>
#endif

#include "simulated_hosts.h"

static int rank, ranks = 1;
static uint64_t *field, digest;
static size_t words;

static void advance(void) {
    uint64_t own = 0;
    for (size_t at = 0; at < words; at++) {
        field[at] = (field[at] + digest + at + rank) * 6364136223846793005u;
        own = (own ^ field[at] >> 7) * 1099511628211u;
    }
    digest = own;
#ifndef ALONE
    MPI_Allreduce(&own, &digest, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
#endif
}

static void tell(const char *what, long step) {
    if (rank == 0) printf("%s %ld %lx\n", what, step, digest), fflush(stdout);
}

static void arrange_kill(long saves) {
    const char *delay = getenv("KILL_US"), *after = getenv("KILL_AFTER");
    if (!delay || rank != ranks - 1 || saves != (after ? atol(after) : 0)) return;
    long micros = atol(delay);
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec when = {.it_value = {micros / 1000000, micros % 1000000 * 1000}};
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &when, NULL);
}

static int solve(long steps, const char *when) {
    if (laggard_state_open("solver") || laggard_state_protect("field", field, 8 * words) ||
        laggard_state_protect("digest", &digest, 8) || laggard_state_protect("empty", NULL, 0))
        return 1;
    long step = laggard_state_restore(), saves = 0;
    if (step < -1) return 1;
    tell("restored", step);
    for (step = step < 0 ? 0 : step; step < steps;) {
        advance();
        tell("reached", ++step);
        if (!strcmp(when, "signal") && step == 7 && rank == ranks - 1) raise(SIGUSR1);
        if (!strcmp(when, "always") || (strcmp(when, "never") && laggard_state_is_due())) {
            if (laggard_state_save(step)) return 1;
            tell("saved", step);
            arrange_kill(++saves);
        }
    }
    return getenv("ABANDON") ? 0 : laggard_state_close();
}

int main(int count, char **arguments) {
#ifndef ALONE
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
#endif
    if (count != 4) return 2;
    move_to_host(rank);
    // Parts differ in length.
    words = atol(arguments[2]) * (1 + rank % 3);
    field = calloc(words, 8);
    arrange_kill(0);
    if (solve(atol(arguments[1]), arguments[3])) printf("failed %s\n", laggard_state_error());
#ifndef ALONE
    MPI_Finalize();
#endif
}
