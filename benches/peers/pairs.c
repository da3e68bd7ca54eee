/* pairs THREADS ROUNDS PAIRS
 *
 * Times a tracer's empty regions beside the floor's. The two take turns, PAIRS at a time, so that
 * they meet the same machine. Prints, in CPU nanoseconds for a pair: the floor's median and the
 * tracer's, on the recording threads; then their means, with the tracer's own threads counted. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "../c/floor.h"
#include "tool.h"

static long rounds, pairs;
static double *floors, *tools;
static pthread_barrier_t turn;

static double now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static void floor_pairs(long count) {
    for (long i = 0; i < count; i++) {
        floor_event(0);
        floor_event(1);
    }
}

static double timed(void (*run)(long)) {
    pthread_barrier_wait(&turn);
    double before = now(CLOCK_THREAD_CPUTIME_ID);
    run(pairs);
    return (now(CLOCK_THREAD_CPUTIME_ID) - before) / pairs;
}

static void *take_turns(void *thread) {
    for (long at = (long)thread * rounds; at < ((long)thread + 1) * rounds; at++) {
        floors[at] = timed(floor_pairs);
        tools[at] = timed(tool_pairs);
    }
    return NULL;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    long threads = atol(argv[1]);
    rounds = atol(argv[2]), pairs = atol(argv[3]);
    long turns = threads * rounds;
    floors = calloc(turns, sizeof *floors), tools = calloc(turns, sizeof *tools);
    pthread_t *others = calloc(threads, sizeof *others);
    pthread_barrier_init(&turn, NULL, threads);

    double before = now(CLOCK_PROCESS_CPUTIME_ID), floor_mean = 0;
    for (long thread = 1; thread < threads; thread++)
        pthread_create(&others[thread], NULL, take_turns, (void *)thread);
    take_turns(0);
    for (long thread = 1; thread < threads; thread++)
        pthread_join(others[thread], NULL);
    tool_close();
    double both = (now(CLOCK_PROCESS_CPUTIME_ID) - before) / turns / pairs;

    for (long at = 0; at < turns; at++)
        floor_mean += floors[at] / turns;
    qsort(floors, turns, sizeof *floors, ascending);
    qsort(tools, turns, sizeof *tools, ascending);
    printf("%f %f %f %f\n", floors[turns / 2], tools[turns / 2], floor_mean, both - floor_mean);
    fflush(stdout);
    return 0;
}
