/* Runs the suite in loops.c, for suite/policies.py.
 *
 *   explore   asks for a policy at each of the training sizes
 *   judge     times each policy, and asking, at the sizes half-way between those
 *   ask       times the asking alone */
#include <laggard.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "loops.h"

enum { SIZES = 40, PASSES = 8, STREAK = 4, ASKING = POLICIES };

static uint32_t ids[LOOPS];

static long size_at(int loop, double step) {
    return lround(loops[loop].least * pow((double)loops[loop].most / loops[loop].least, step / (SIZES - 1)));
}

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, size_t count) {
    qsort(values, count, sizeof *values, by_value);
    return values[count / 2];
}

static unsigned ask_and_run(int loop, long size) {
    const double features[] = {size};
    const laggard_choice choice = laggard_policy_begin(ids[loop], features);
    loops[loop].run(choice.policy, size);
    laggard_policy_end(choice);
    return choice.policy;
}

/* In passes, so that a bad moment of the machine does not fall on one case alone. */
static void explore(void) {
    for (int pass = 0; pass < PASSES; pass++)
        for (int loop = 0; loop < LOOPS; loop++)
            for (int step = 0; step < SIZES; step++)
                for (int turn = 0; turn < POLICIES * (STREAK + (pass == 0)); turn++)
                    ask_and_run(loop, size_at(loop, step));
}

/* Prints a loop, a size, the choice, each policy's time, and the time with asking. */
static void judge(void) {
    enum { ROUNDS = 45, KEPT = STREAK - 1 };
    static double times[LOOPS][SIZES - 1][POLICIES + 1][ROUNDS * KEPT];
    for (int round = 0; round < ROUNDS; round++)
        for (int loop = 0; loop < LOOPS; loop++)
            for (int step = 0; step < SIZES - 1; step++)
                for (int turn = 0; turn < (POLICIES + 1) * STREAK; turn++) {
                    const long size = size_at(loop, step + 0.5);
                    const int way = (turn / STREAK + round) % (POLICIES + 1);
                    const double start = now_ns();
                    way == ASKING ? (void)ask_and_run(loop, size) : loops[loop].run(way, size);
                    if (turn % STREAK > 0)
                        times[loop][step][way][round * KEPT + turn % STREAK - 1] = now_ns() - start;
                }
    for (int loop = 0; loop < LOOPS; loop++)
        for (int step = 0; step < SIZES - 1; step++) {
            const long size = size_at(loop, step + 0.5);
            /* Small sizes round to ones that were trained on. */
            if (size == size_at(loop, step) || size == size_at(loop, step + 1))
                continue;
            printf("%s %ld %u", loops[loop].name, size, ask_and_run(loop, size));
            for (int way = 0; way <= POLICIES; way++)
                printf(" %.0f", median(times[loop][step][way], ROUNDS * KEPT));
            putchar('\n');
        }
}

/* Loops and sizes come at random, too many for the processor to learn their branches. */
static void ask(void) {
    enum { TURNS = 101, CALLS = 1 << 16 };
    static double sizes[CALLS], times[TURNS];
    static uint32_t asked[CALLS];
    for (int call = 0; call < CALLS; call++) {
        const int loop = lrand48() % LOOPS;
        asked[call] = ids[loop];
        sizes[call] = size_at(loop, drand48() * (SIZES - 1));
    }
    for (int turn = 0; turn < TURNS; turn++) {
        const double start = now_ns();
        for (int call = 0; call < CALLS; call++)
            laggard_policy_end(laggard_policy_begin(asked[call], &sizes[call]));
        times[turn] = (now_ns() - start) / CALLS;
    }
    printf("%.1f\n", median(times, TURNS));
}

int main(int argc, char **argv) {
    static const char *const features[] = {"size", NULL};
    for (int loop = 0; loop < LOOPS; loop++)
        ids[loop] = laggard_policy_declare(loops[loop].name, loops[loop].type, policies, features, (void (*)(void))loops[loop].run);
    fill_arrays();
    const char *mode = argc > 1 ? argv[1] : "";
    (strcmp(mode, "explore") == 0 ? explore : strcmp(mode, "judge") == 0 ? judge : ask)();
}
