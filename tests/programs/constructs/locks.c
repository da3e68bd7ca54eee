/* Simple and nestable locks. */
#include "expect.h"

enum { N = 200, MANY = 5000 };

/* Loses counts unless the caller excludes other threads, even on one core. */
static SEPARATE void increment(volatile long *counter) {
    long before = *counter;
    if (before % 50 == 0)
        usleep(50);
    *counter = before + 1;
}

static long count_under(omp_lock_t *lock) {
    long count = 0;
#pragma omp parallel for
    for (int i = 0; i < N; i++) {
        if (i % 3 || !omp_test_lock(lock))
            omp_set_lock(lock);
        increment(&count);
        omp_unset_lock(lock);
    }
    return count;
}

static long count_under_nested(omp_nest_lock_t *lock) {
    long count = 0;
#pragma omp parallel for
    for (int i = 0; i < N; i++) {
        omp_set_nest_lock(lock);
        CHECK(omp_test_nest_lock(lock) == 2);
        omp_set_nest_lock(lock);
        CHECK(omp_test_nest_lock(lock) == 4);
        for (int depth = 4; depth > 1; depth--)
            omp_unset_nest_lock(lock);
        increment(&count);
        omp_unset_nest_lock(lock);
    }
    return count;
}

/* The bytes on either side show a write beyond the lock. */
static void contended(void) {
    struct {
        int before;
        omp_lock_t simple;
        int between;
        omp_nest_lock_t nestable;
        int after;
    } locks;
    memset(&locks, -1, sizeof locks);
    for (int life = 0; life < 2; life++) {
        omp_init_lock(&locks.simple);
        omp_init_nest_lock(&locks.nestable);
        EXPECT(count_under(&locks.simple), N);
        EXPECT(count_under_nested(&locks.nestable), N);
        omp_destroy_lock(&locks.simple);
        omp_destroy_nest_lock(&locks.nestable);
    }
    EXPECT(locks.before & locks.between & locks.after, -1);
}

/* A lock belongs to a task, so another task on the same thread cannot have it. */
static void owned_by_a_task(void) {
    omp_lock_t simple;
    omp_nest_lock_t nestable;
    long taken = 0;
    omp_init_lock(&simple);
    omp_init_nest_lock(&nestable);
    EXPECT(omp_test_lock(&simple) != 0, 1);
    EXPECT(omp_test_nest_lock(&nestable), 1);
#pragma omp parallel
    {
        add(&taken, omp_test_lock(&simple));
        if (GCC || omp_get_thread_num() != 0) /* libomp gives it to a thread. */
            add(&taken, omp_test_nest_lock(&nestable));
    }
#if GCC
#pragma omp task shared(nestable, taken) if (0)
    taken += omp_test_nest_lock(&nestable);
#endif
    EXPECT(taken, 0);
    EXPECT(omp_test_nest_lock(&nestable), 2);
    omp_unset_nest_lock(&nestable);
    omp_unset_nest_lock(&nestable);
    omp_unset_lock(&simple);
    omp_destroy_lock(&simple);
    omp_destroy_nest_lock(&nestable);
}

/* Locks need not be released in order, nor within the construct in which they were taken. */
static void overlapping(void) {
    omp_lock_t chain[8];
    long visits[8] = {0};
    for (int i = 0; i < 8; i++)
        omp_init_lock(&chain[i]);
#pragma omp parallel
    {
#pragma omp for schedule(dynamic)
        for (int walk = 0; walk < 20; walk++) {
            omp_set_lock(&chain[0]);
            for (int i = 1; i < 8; i++) {
                omp_set_lock(&chain[i]);
                omp_unset_lock(&chain[i - 1]);
                visits[i]++;
            }
            omp_unset_lock(&chain[7]);
        }
        int holder = 0;
#pragma omp single
        omp_set_lock(&chain[0]), holder = 1;
#pragma omp barrier
        if (holder)
            omp_unset_lock(&chain[0]);
    }
    EXPECT(visits[1], 20), EXPECT(visits[7], 20);
    for (int i = 0; i < 8; i++)
        omp_destroy_lock(&chain[i]);
}

static void many(void) {
    omp_lock_t *locks = malloc(MANY * sizeof *locks);
    long refused = 0;
#pragma omp parallel for
    for (int i = 0; i < MANY; i++)
        omp_init_lock(&locks[i]);
    for (int i = 0; i < MANY; i++)
        omp_set_lock(&locks[i]);
#pragma omp parallel for reduction(+ : refused)
    for (int i = 0; i < MANY; i++)
        refused += !omp_test_lock(&locks[i]);
    for (int i = 0; i < MANY; i++) {
        omp_unset_lock(&locks[i]);
        omp_destroy_lock(&locks[i]);
    }
    free(locks);
    EXPECT(refused, MANY);
}

#if GCC
/* Not conforming, but programs do these, and on libgomp they work. */
static void liberties(void) {
    static omp_lock_t zeroed;
    static omp_nest_lock_t zeroed_nestable;
    SHOW(count_under(&zeroed));
    SHOW(count_under_nested(&zeroed_nestable));
    omp_lock_t moved = zeroed;
    SHOW(count_under(&moved));
    omp_set_lock(&moved);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == omp_get_num_threads() - 1)
        omp_unset_lock(&moved);
    SHOW(omp_test_lock(&moved)); /* And it is never released. */
}
#endif

/* libgomp declares these two routines but lacks them, and so they must stay missing. */
#pragma weak omp_init_lock_with_hint
#pragma weak omp_init_nest_lock_with_hint

static void hints(void) {
    omp_lock_t simple;
    omp_nest_lock_t nestable;
    SHOW(omp_init_lock_with_hint != NULL), SHOW(omp_init_nest_lock_with_hint != NULL);
    if (omp_init_lock_with_hint == NULL || omp_init_nest_lock_with_hint == NULL)
        return;
    omp_init_lock_with_hint(&simple, omp_sync_hint_contended);
    omp_init_nest_lock_with_hint(&nestable, omp_sync_hint_uncontended);
    EXPECT(count_under(&simple), N);
    EXPECT(count_under_nested(&nestable), N);
    omp_destroy_lock(&simple);
    omp_destroy_nest_lock(&nestable);
}

int main(void) {
    contended();
    owned_by_a_task();
    overlapping();
    many();
    hints();
#if GCC
    liberties();
#endif
}
