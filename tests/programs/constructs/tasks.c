/* The task construct and the waits for tasks. Data, dependences and `detach` have their own
 * files. */
#include "expect.h"

static long fibonacci(int n) {
    long a, b;
    if (n < 2)
        return n;
#pragma omp task shared(a) final(n < 6) mergeable
    a = fibonacci(n - 1);
#pragma omp task shared(b) if (n > 8)
    b = fibonacci(n - 2);
#pragma omp taskwait
    return a + b;
}

static void recursive(void) {
    long result = 0;
#pragma omp parallel
#pragma omp single nowait
    result = fibonacci(15);
    EXPECT(result, 610);
    EXPECT(fibonacci(10), 55);
}

static void undeferred(void) {
    long order = 0;
#pragma omp parallel
#pragma omp single
    {
        int creator = omp_get_thread_num();
        for (int digit = 1; digit <= 5; digit += 2) {
#pragma omp task if (0)
            {
                CHECK(omp_get_thread_num() == creator && !omp_in_final());
                order = order * 10 + digit;
            }
            order = order * 10 + digit + 1;
        }
    }
    EXPECT(order, 123456);
}

static void final(void) {
    long order = 0;
#pragma omp parallel
#pragma omp single
    {
#pragma omp task final(1)
        {
            CHECK(omp_in_final());
#pragma omp task
            {
                CHECK(omp_in_final());
                order = order * 10 + 1;
            }
            order = order * 10 + 2;
        }
#pragma omp task final(unknown(0))
        CHECK(!omp_in_final());
        CHECK(!omp_in_final());
#if GCC >= 13
#pragma omp task
        CHECK(omp_in_explicit_task());
        CHECK(!omp_in_explicit_task());
#endif
    }
    EXPECT(order, 12);
}

/* With one thread, the order shows whether each task was deferred, and with what priority. */
static void priorities(void) {
    long order = 0;
#pragma omp parallel num_threads(1)
    {
        for (int digit = 1; digit <= 7; digit++) {
#pragma omp task priority(digit * 3 % 7)
            order = order * 10 + digit;
        }
        order = order * 10 + 9;
    }
    SHOW(omp_get_max_task_priority()), SHOW(order);
    order = 0;
#pragma omp parallel num_threads(1)
    {
        for (int digit = 1; digit <= 7; digit++) {
#pragma omp task priority(digit * 5 % 7)
            order = order * 10 + digit;
        }
#pragma omp taskwait
        order = order * 10 + 9;
    }
    SHOW(order);
}

static void untied(void) {
    long steps = 0;
    int nearby[4] = {0};
#pragma omp parallel
#pragma omp single
    for (int i = 0; i < 20; i++) {
#pragma omp task untied affinity(nearby[i % 4])
        {
            add(&steps, 1);
#pragma omp taskyield
#pragma omp task affinity(iterator(k = 0 : 4) : nearby[k])
            add(&steps, 10 + nearby[0]);
#pragma omp taskwait
            add(&steps, 100);
        }
    }
    EXPECT(steps, 20 * 111);
}

/* A taskwait waits for children, and a taskgroup for all descendants. */
static void waits(void) {
    long children = 0, descendants = 0;
#pragma omp parallel
    {
#pragma omp single
        {
#pragma omp taskgroup
            {
                for (int i = 0; i < 6; i++) {
#pragma omp task
                    {
#pragma omp task
                        {
#pragma omp taskgroup
                            {
#pragma omp task
                                usleep(100), add(&descendants, 1);
                            }
                            add(&descendants, 1);
                        }
                        add(&children, 1);
                    }
                }
#pragma omp taskwait
                EXPECT(load(&children), 6);
            }
            EXPECT(load(&descendants), 12);
#pragma omp taskgroup
            {
#pragma omp taskwait
            }
        }
#pragma omp task
        add(&children, 1);
#pragma omp barrier
        CHECK(load(&children) == 6 + omp_get_num_threads());
    }
}

/* libgomp runs a task at once when it holds 64 for each thread. One thread shows where that
 * starts. */
static void throttled(void) {
    long ran = 0, before_the_end = 0, sum = 0;
#pragma omp parallel num_threads(1)
    {
        for (int i = 0; i < 200; i++) {
#pragma omp task
            ran++;
        }
        before_the_end = ran;
    }
    EXPECT(ran, 200), SHOW(before_the_end);
#pragma omp parallel
#pragma omp for schedule(static, 1000) nowait
    for (int i = 0; i < 3000; i++) {
#pragma omp task
        add(&sum, i);
    }
    EXPECT(sum, triangle(3000));
}

/* A task starts with its creator's settings, and keeps its changes to itself. */
static void settings(void) {
#pragma omp parallel
#pragma omp single
    {
        omp_set_num_threads(6);
#pragma omp task
        {
            CHECK(omp_get_max_threads() == 6 && omp_get_level() == 1);
            omp_set_num_threads(4);
        }
#pragma omp taskwait
        EXPECT(omp_get_max_threads(), 6);
    }
}

static void teams_inside_tasks(void) {
    long sum = 0;
    int before = omp_get_max_active_levels();
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
#pragma omp single
    for (int i = 0; i < 4; i++) {
#pragma omp task if (i % 2)
#pragma omp parallel for num_threads(2) schedule(dynamic)
        for (int j = 0; j < 5; j++) {
#pragma omp task
#pragma omp critical
            sum += i * 5 + j;
        }
    }
    omp_set_max_active_levels(before);
    EXPECT(sum, triangle(20));
}

int main(void) {
    recursive();
    undeferred();
    final();
    priorities();
    untied();
    waits();
    throttled();
    settings();
    teams_inside_tasks();
}
