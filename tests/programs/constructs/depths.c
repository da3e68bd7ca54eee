/* Constructs within themselves, to a depth beyond any fixed table. This needs a stack of some
 * MiB. */
#include "expect.h"

enum { DEPTH = 1300 };

/* Declares a function that recurs through the directive, and returns the depth that it reached. */
#define RECURSION(name, ...)     \
    static long name(int left) { \
        long below = 0;          \
        if (left == 0)           \
            return 0;            \
        PRAGMA(omp __VA_ARGS__)  \
        below = name(left - 1);  \
        PRAGMA(omp taskwait)     \
        return below + 1;        \
    }

RECURSION(deferred, task shared(below))
RECURSION(undeferred, task shared(below) if (0))
RECURSION(dependent, task shared(below) depend(out : below))
RECURSION(groups, taskgroup)
RECURSION(teams, parallel num_threads(1))

/* No task waits, so each outlives its parent. */
static void chain(int left, long *links) {
    if (left > 0) {
#pragma omp task
        {
            add(links, 1);
            chain(left - 1, links);
        }
    }
}

static int relock(omp_nest_lock_t *lock, int left) {
    int depth = omp_test_nest_lock(lock);
    if (left > 1)
        depth = relock(lock, left - 1);
    omp_unset_nest_lock(lock);
    return depth;
}

int main(void) {
    long links = 0;
    omp_nest_lock_t lock;
    omp_init_nest_lock(&lock);
#pragma omp parallel num_threads(2)
#pragma omp single
    {
        EXPECT(deferred(DEPTH), DEPTH);
        EXPECT(undeferred(DEPTH), DEPTH);
        EXPECT(dependent(DEPTH), DEPTH);
        EXPECT(groups(DEPTH), DEPTH);
        EXPECT(teams(DEPTH), DEPTH);
        EXPECT(relock(&lock, DEPTH), DEPTH);
        chain(DEPTH, &links);
    }
    EXPECT(links, DEPTH);
    EXPECT(deferred(DEPTH), DEPTH);
    long sum = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : sum)
    for (int i = 0; i < 100; i++)
        sum += i;
    EXPECT(sum, triangle(100));
}
