/* Every schedule and modifier, in each form for which GCC has other entry points: combined with
 * `parallel`, on its own, with `nowait`, and over unsigned long long. */
#include "expect.h"

enum { N = 103 };
static long visits[N];
static int owners[N];

static SEPARATE void visit(long i) {
    CHECK(i >= 0 && i < N);
    add(&visits[i], 1);
    owners[i] = omp_get_thread_num();
}

/* What is known of which thread ran an iteration. A positive number is the size of a chunk. */
enum { NOTHING = 0, EVERYTHING = -1 };

static SEPARATE void verify(const char *schedule, const char *form, int known) {
    long owner_sum = 0;
    for (int i = 0; i < N; i++) {
        CHECK(visits[i] == 1);
        CHECK(known <= 0 || owners[i] == owners[i - i % known]);
        owner_sum += (long)owners[i] * i * i;
    }
    memset(visits, 0, sizeof visits);
    printf("%s, %s: %ld\n", schedule, form,
           known == EVERYTHING && teams_are_fixed() ? owner_sum : -1);
}

#define SCHEDULE(name, known, ...)                          \
    static void name(void) {                                \
        long n = unknown(N);                                \
        unsigned long long top = 1ULL << 63, end = top + n; \
        PRAGMA(omp parallel for __VA_ARGS__)                \
        for (int i = 0; i < N; i++)                         \
            visit(i);                                       \
        verify(#name, "combined", known);                   \
        PRAGMA(omp parallel) {                              \
            PRAGMA(omp for __VA_ARGS__)                     \
            for (long i = 0; i < n; i++)                    \
                visit(i);                                   \
            PRAGMA(omp single)                              \
            verify(#name, "apart", known);                  \
            PRAGMA(omp for __VA_ARGS__ nowait)              \
            for (unsigned long long i = top; i < end; i++)  \
                visit(i - top);                             \
        }                                                   \
        verify(#name, "unsigned and nowait", known);        \
    }

SCHEDULE(unnamed, EVERYTHING, )
SCHEDULE(blocks, EVERYTHING, schedule(static))
#if GCC
SCHEDULE(cyclic, EVERYTHING, schedule(monotonic : static, 3))
#else /* With that modifier, Clang 14 gives every iteration to every thread. */
SCHEDULE(cyclic, EVERYTHING, schedule(static, 3))
#endif
SCHEDULE(automatic, NOTHING, schedule(auto))
SCHEDULE(dynamic, NOTHING, schedule(dynamic))
SCHEDULE(dynamic_monotonic, 5, schedule(monotonic : dynamic, 5))
SCHEDULE(dynamic_nonmonotonic, 7, schedule(nonmonotonic : dynamic, 7))
SCHEDULE(guided, NOTHING, schedule(guided))
SCHEDULE(guided_monotonic, NOTHING, schedule(monotonic : guided, 4))
SCHEDULE(runtime, NOTHING, schedule(runtime))
SCHEDULE(runtime_monotonic, NOTHING, schedule(monotonic : runtime))
SCHEDULE(runtime_nonmonotonic, NOTHING, schedule(nonmonotonic : runtime))

static void chunk_beyond_the_end(void) {
#pragma omp parallel for schedule(dynamic, unknown(1000))
    for (int i = 0; i < N; i++)
        visit(i);
    verify("one chunk", "combined", N);
}

static void set_by_a_call(omp_sched_t kind, int chunk, int known) {
    omp_set_schedule(kind, chunk);
#pragma omp parallel for schedule(runtime)
    for (int i = 0; i < N; i++)
        visit(i);
    verify("set by a call", "combined", known);
}

static void monotonic_order(void) {
    int previous = -1;
    long sum = 0;
#pragma omp parallel for schedule(monotonic : dynamic) firstprivate(previous) reduction(+ : sum)
    for (int i = 0; i < N; i++) {
        CHECK(i > previous);
        sum += previous = i;
    }
    EXPECT(sum, triangle(N));
}

/* Threads may be many loops apart, and the runtime keeps the state of each loop meanwhile. */
static void running_ahead(void) {
    long sum = 0, finished = 0;
#pragma omp parallel
    {
        if (omp_get_thread_num() == 1)
            await(&finished, GCC ? 1 : 0); /* libomp lets a thread get only a few loops ahead. */
        for (int round = 0; round < 50; round++) {
#pragma omp for schedule(dynamic, 2) nowait
            for (int i = 0; i < 10; i++)
                add(&sum, i + round);
        }
        add(&finished, 1);
    }
    EXPECT(sum, 50 * triangle(10) + 10 * triangle(50));
}

int main(void) {
    unnamed();
    blocks();
    cyclic();
    automatic();
    dynamic();
    dynamic_monotonic();
    dynamic_nonmonotonic();
    guided();
    guided_monotonic();
    runtime();
    runtime_monotonic();
    runtime_nonmonotonic();
    chunk_beyond_the_end();
    monotonic_order();
    running_ahead();
    set_by_a_call(omp_sched_static, 0, EVERYTHING);
    set_by_a_call(omp_sched_static, 4, EVERYTHING);
    set_by_a_call(omp_sched_dynamic, 6, 6);
    set_by_a_call(omp_sched_guided, 2, NOTHING);
    set_by_a_call(omp_sched_auto, 0, NOTHING);
}
