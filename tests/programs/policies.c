/* Loops whose fastest policy is planted: any other sleeps. Each scenario prints its choices. */
#include <laggard.h>
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "plant.h"

static const char *const SIZE[] = {"size", NULL};
static const char *const TWO[] = {"small", "large", NULL};
static char **arguments;

static unsigned run(uint32_t loop, double size, unsigned fastest) {
    errno = EDOM;
    const laggard_choice choice = laggard_policy_begin(loop, &size);
    if (errno != EDOM)
        abort();
    work(choice.policy == fastest ? 0 : 1);
    laggard_policy_end(choice);
    return choice.policy;
}

/* Policy i is fastest for the value i. */
static void four(void) {
    static const char *const policies[] = {"a", "b", "c", "d", NULL};
    errno = EDOM;
    const uint32_t loop = laggard_policy_declare("four", "range", policies, SIZE, NULL);
    if (errno != EDOM)
        abort();
    for (int turn = 0; turn < (arguments[2] ? atoi(arguments[2]) : 64); turn++)
        printf("%u", run(loop, turn % 4, turn % 4));
}

SEPARATE void divides(double *x, long n) {
    for (long i = 1; i < n; i++)
        x[i] /= x[i - 1];
}

SEPARATE void counts(long *bins, long n) {
#pragma omp parallel for
    for (long i = 0; i < n; i++) {
#pragma omp atomic
        bins[i % 7]++;
    }
}

/* "large" wins from 1,000 in one loop and from 100,000 in the other. The argument is the first size. */
static void sizes(void) {
    const uint32_t early = laggard_policy_declare("early", "range", TWO, SIZE, (void (*)(void))divides);
    const uint32_t late = laggard_policy_declare(arguments[3] ? arguments[3] : "late", "range", TWO, SIZE, (void (*)(void))counts);
    for (double size = atof(arguments[2]); size < 1e7; size *= 2) {
        unsigned first = 0, second = 0;
        for (int turn = 0; turn < (laggard_enabled ? 10 : 1); turn++)
            first = run(early, size, size >= 1e3), second = run(late, size, size >= 1e5);
        printf("%.0f %u %u\n", size, first, second);
    }
}

static void *share(void *unused) {
    const uint32_t loop = laggard_policy_declare("shared", "range", TWO, SIZE, NULL);
    for (int turn = 0; turn < 5000; turn++) {
        const double size = turn % 100;
        laggard_policy_end(laggard_policy_begin(loop, &size));
    }
    return unused;
}

/* Four threads and then a child each make 5,000 trials, of the same 100 cases. */
static void together(void) {
    pthread_t threads[4];
    for (int at = 0; at < 4; at++)
        pthread_create(&threads[at], NULL, share, NULL);
    for (int at = 0; at < 4; at++)
        pthread_join(threads[at], NULL);
    if (fork() == 0)
        exit(share(NULL) != NULL);
    wait(NULL);
}

/* Whatever is wrong, the answer is the first policy. */
static void misuse(void) {
    const char *many[70] = {0};
    for (int at = 0; at < 65; at++)
        many[at] = "same";
    const uint32_t good = laggard_policy_declare(NULL, NULL, TWO, SIZE, (void (*)(void))1);
    const uint32_t loops[] = {
        laggard_policy_declare("none", "", NULL, NULL, NULL),
        laggard_policy_declare("many", "", many, NULL, NULL),
        laggard_policy_declare("wide", "", TWO, many, NULL),
        0, 99, UINT32_MAX,
    };
    for (int turn = 0; turn < 2; turn++) {
        for (size_t at = 0; at < sizeof loops / sizeof *loops; at++)
            printf("%u", run(loops[at], 1, 0));
        printf("%u%u", run(good, __builtin_nan(""), 0), laggard_policy_begin(good, NULL).policy);
        laggard_policy_end((laggard_choice){7, UINT32_MAX, 1});
    }
    run(good, 1, 0);
}

static void endless(void) {
    const char *const features[] = {"rows", "columns", NULL};
    const uint32_t loop = laggard_policy_declare("endless", "range", TWO, features, NULL);
    for (int turn = 0; turn < 2 * 100 * 100; turn++) {
        const double values[] = {turn / 200, turn / 2 % 100};
        laggard_policy_end(laggard_policy_begin(loop, values));
    }
}

static void team(void) {
    const uint32_t loop = laggard_policy_declare("team", "range", TWO, NULL, NULL);
    for (int turn = 0; turn < 10; turn++) {
        const laggard_choice choice = laggard_policy_begin(loop, NULL);
#pragma omp parallel num_threads(2)
        work(choice.policy == 1 ? 0 : 5);
        laggard_policy_end(choice);
    }
}

int main(int argc, char **argv) {
    arguments = argv;
    SCENARIO(four);
    SCENARIO(sizes);
    SCENARIO(together);
    SCENARIO(misuse);
    SCENARIO(endless);
    SCENARIO(team);
    return 2;
}
