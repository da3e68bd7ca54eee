/* Cancellation of each kind of construct. Without OMP_CANCELLATION the same code runs to its
 * end. */
#include "expect.h"

static int enabled;

/* The other threads leave from a barrier, which they may reach before or after the request. */
static void parallel_at_a_barrier(void) {
    long passed = 0;
#pragma omp parallel
    {
        if (omp_get_thread_num() == 0) {
            work(1);
#pragma omp cancel parallel
        }
#pragma omp barrier
        add(&passed, 1);
    }
    EXPECT(passed > 0, !enabled);
}

static void parallel_at_a_point(void) {
    long passed = 0;
#pragma omp parallel
    {
#pragma omp cancel parallel if (omp_get_thread_num() == 0)
        while (enabled) {
#pragma omp cancellation point parallel
            usleep(50);
        }
        add(&passed, 1);
    }
    EXPECT(passed > 0, !enabled);
}

/* In a region that may be cancelled, constructs end in barriers that say whether it was. */
static void never_requested(void) {
    long sum = 0;
#pragma omp parallel
    {
#pragma omp cancel parallel if (unknown(0))
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 20; i++)
            add(&sum, i);
#pragma omp sections
        {
            add(&sum, 1000);
#pragma omp section
            add(&sum, 2000);
        }
#pragma omp single
        add(&sum, 4000);
        CHECK(load(&sum) == 7000 + triangle(20));
    }
    EXPECT(sum, 7000 + triangle(20));
}

static void parallel_at_the_end_of_a_loop(void) {
    long passed = 0, arrived = 0;
#pragma omp parallel
    {
        if (omp_get_thread_num() == 0) {
            await(&arrived, omp_get_num_threads() > 1);
#pragma omp cancel parallel
        }
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 4; i++)
            add(&arrived, 1);
        add(&passed, 1);
    }
    EXPECT(passed > 0, !enabled);
}

#define CANCEL_LOOP(name, ...)                         \
    static void name(void) {                           \
        long finished = 0, after = 0;                  \
        PRAGMA(omp parallel) {                         \
            PRAGMA(omp for __VA_ARGS__)                \
            for (int i = 0; i < 50; i++) {             \
                PRAGMA(omp cancel for if (i == 0))     \
                while (enabled) {                      \
                    PRAGMA(omp cancellation point for) \
                    usleep(50);                        \
                }                                      \
                add(&finished, 1);                     \
            }                                          \
            PRAGMA(omp for schedule(dynamic))          \
            for (int i = 0; i < 50; i++)               \
                add(&after, 1);                        \
        }                                              \
        EXPECT(finished, enabled ? 0 : 50);            \
        EXPECT(after, 50);                             \
    }

CANCEL_LOOP(static_loop, schedule(static))
CANCEL_LOOP(dynamic_loop, schedule(monotonic : dynamic, 2))

static void sections(void) {
    long finished = 0, after = 0;
#pragma omp parallel
    {
#pragma omp sections
        {
            {
#pragma omp cancel sections
                add(&finished, 1);
            }
#pragma omp section
            {
                while (enabled) {
#pragma omp cancellation point sections
                    usleep(50);
                }
                add(&finished, 1);
            }
        }
#pragma omp single
        after++;
    }
    EXPECT(finished, enabled ? 0 : 2), EXPECT(after, 1);
}

/* Tasks that wait behind the one that cancels, and those created later, never start. */
static void taskgroup(void) {
    long queued = 0, later = 0, outside = 0;
    int array[VARIABLE(5)];
    array[0] = 1;
#pragma omp parallel
#pragma omp single
    {
#pragma omp taskgroup
        {
#pragma omp task depend(out : queued)
            {
#pragma omp cancel taskgroup
            }
            for (int i = 0; i < 20; i++) {
#pragma omp task depend(in : queued)
                {
#pragma omp cancellation point taskgroup
                    add(&queued, 1);
                }
            }
#pragma omp taskwait
#pragma omp task firstprivate(array)
            {
#pragma omp cancellation point taskgroup
                add(&later, array[0]);
            }
        }
#pragma omp task
        add(&outside, 1);
    }
    EXPECT(queued, enabled ? 0 : 20), EXPECT(later, !enabled), EXPECT(outside, 1);
}

static void taskloop(void) {
    long finished = 0;
#pragma omp parallel
#pragma omp single
#pragma omp taskloop grainsize(2)
    for (int i = 0; i < 30; i++) {
#pragma omp cancel taskgroup
        add(&finished, 1);
    }
    EXPECT(finished, enabled ? 0 : 30);
}

/* How many of the tasks run before the region is cancelled is left to chance. */
static void parallel_with_tasks(void) {
    long ran = 0;
#pragma omp parallel
    if (omp_get_thread_num() == 0) {
        for (int i = 0; i < 30; i++) {
#pragma omp task
            add(&ran, 1);
        }
#pragma omp cancel parallel
    }
    EXPECT(enabled ? ran <= 30 : ran == 30, 1);
}

int main(void) {
    SHOW(enabled = omp_get_cancellation());
    parallel_at_a_barrier();
    parallel_at_a_point();
    never_requested();
    static_loop();
    dynamic_loop();
    sections();
    taskgroup();
    taskloop();
    if (GCC) { /* libomp 14 may hang in or after these. */
        parallel_at_the_end_of_a_loop();
        parallel_with_tasks();
    }
    never_requested();
}
