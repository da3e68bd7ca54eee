/* The parallel construct: each clause, nested teams, and threadprivate data. */
#include "expect.h"

static int own = 7;
static long own_array[40];
#pragma omp threadprivate(own, own_array)

/* The size of a team whose threads each saw that size, and a number of their own. */
#define TEAM_SIZE(...)                            \
    ({                                            \
        long threads = 0, numbers = 0, sizes = 0; \
        PRAGMA(omp parallel __VA_ARGS__) {        \
            add(&threads, 1);                     \
            add(&numbers, omp_get_thread_num());  \
            add(&sizes, omp_get_num_threads());   \
        }                                         \
        CHECK(numbers == triangle(threads));      \
        CHECK(sizes == threads * threads);        \
        threads;                                  \
    })

static void sizes(void) {
    long by_default = TEAM_SIZE(), four = TEAM_SIZE(num_threads(4));
    long two = TEAM_SIZE(if (unknown(1)) num_threads(unknown(2)));
    CHECK(by_default <= omp_get_max_threads() && four <= 4 && two <= 2);
    if (teams_are_fixed())
        SHOW(by_default), SHOW(four), SHOW(two);
    long one = TEAM_SIZE(num_threads(1)), never = TEAM_SIZE(if (0));
    long not_now = TEAM_SIZE(if (parallel : unknown(0)) num_threads(3));
    EXPECT(one, 1), EXPECT(never, 1), EXPECT(not_now, 1);
}

/* The runtime ends, starts and reuses its threads as the size changes. */
static void growing_and_shrinking(void) {
    const int wanted[] = {2, 7, 1, 3, 7, 2, 17, 2};
    for (int i = 0; i < 8; i++) {
        long size = TEAM_SIZE(num_threads(wanted[i]));
        if (teams_are_fixed())
            EXPECT(size, wanted[i] < omp_get_thread_limit() ? wanted[i] : omp_get_thread_limit());
    }
}

static void adjusted(void) {
    int before = omp_get_dynamic();
    omp_set_dynamic(1);
    long size = TEAM_SIZE(num_threads(6));
    EXPECT(size >= 1 && size <= 6, 1);
    omp_set_dynamic(before);
}

static void sharing(void) {
    int together = 0, copied = 5, apart = 9;
    long array[unknown(20)];
    for (int i = 0; i < 20; i++)
        array[i] = i;
#pragma omp parallel default(shared) shared(together) firstprivate(copied, array) private(apart)
    {
        apart = omp_get_thread_num();
        CHECK(copied == 5 && array[19] == 19);
        copied = array[19] = -1;
        if (apart == 0)
            together = copied;
    }
    EXPECT(together, -1), EXPECT(copied, 5), EXPECT(apart, 9), EXPECT(array[19], 19);
#pragma omp parallel default(none) shared(together) num_threads(1)
    together = 3;
    EXPECT(together, 3);
#if GCC
#pragma omp parallel default(firstprivate)
    together++;
#pragma omp parallel default(private)
    add(&own_array[0], together = 0);
    EXPECT(together, 3);
#endif
}

/* With nothing to share, the outlined function is given a null pointer. */
static long entered;

static SEPARATE void no_data(void) {
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0)
        entered++;
}

static void many_regions(void) {
    for (int i = 0; i < 300; i++)
        no_data();
    EXPECT(entered, 300);
}

/* The clause travels in a word of flags, and shows in the places that threads are given. */
static void note_place(long *places) {
    int place = omp_get_place_num() + 2, partition = omp_get_partition_num_places();
    add(places, (place * 1000L + partition) * (omp_get_thread_num() + 1));
}

static void binding(void) {
    long close = 0, spread = 0, primary = 0;
#pragma omp parallel proc_bind(close) num_threads(3)
    note_place(&close);
#pragma omp parallel proc_bind(spread) num_threads(3)
    note_place(&spread);
#if GCC
#pragma omp parallel proc_bind(primary) num_threads(3)
#else
#pragma omp parallel proc_bind(master) num_threads(3)
#endif
    note_place(&primary);
    if (teams_are_fixed())
        SHOW(close), SHOW(spread), SHOW(primary);
}

static void threadprivate(void) {
    int before = omp_get_dynamic();
    omp_set_dynamic(0);
    own = 40;
    own_array[39] = 3;
#pragma omp parallel copyin(own, own_array) num_threads(3)
    {
        CHECK(own == 40 && own_array[39] == 3);
        own += omp_get_thread_num() + 1;
    }
#pragma omp parallel num_threads(3)
    CHECK(own == 41 + omp_get_thread_num());
    EXPECT(own, 41);
    omp_set_dynamic(before);
}

/* Forks a team at each level, and counts the threads of the innermost. */
static void descend(int levels, int threads, long *leaves) {
    int level = omp_get_level(), forker = omp_get_thread_num(), peers = omp_get_num_threads();
    int active = omp_get_active_level();
    if (levels == 0) {
        add(leaves, 1);
        return;
    }
#pragma omp parallel num_threads(threads)
    {
        CHECK(omp_get_level() == level + 1);
        CHECK(omp_get_active_level() == active + (omp_get_num_threads() > 1));
        CHECK(omp_get_ancestor_thread_num(level) == forker && omp_get_team_size(level) == peers);
        descend(levels - 1, threads, leaves);
#pragma omp barrier
    }
    CHECK(omp_get_level() == level && omp_get_thread_num() == forker);
}

static void nested(void) {
    int before = omp_get_max_active_levels();
    int unlimited = teams_are_fixed() && omp_get_thread_limit() >= 64;
    long by_default = 0;
#pragma omp parallel
    if (omp_get_thread_num() == 0)
        by_default = TEAM_SIZE();
    if (unlimited)
        SHOW(by_default);
    for (int allowed = 1; allowed <= 3; allowed++) {
        long leaves = 0;
        omp_set_max_active_levels(allowed);
        descend(3, 2, &leaves);
        if (unlimited)
            EXPECT(leaves, 1 << allowed);
    }
    omp_set_max_active_levels(before);
    long innermost = 0;
    descend(40, 1, &innermost);
    EXPECT(innermost, 1);
}

static void inside_other_constructs(void) {
    long leaves = 0;
#pragma omp parallel num_threads(2)
    {
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 5; i++)
            descend(1, 1, &leaves);
#pragma omp single
        {
#pragma omp critical
            descend(1, 1, &leaves);
#pragma omp task
            descend(2, 1, &leaves);
        }
    }
    EXPECT(leaves, 7);
}

int main(void) {
    sizes();
    growing_and_shrinking();
    adjusted();
    sharing();
    many_regions();
    binding();
    threadprivate();
    nested();
    inside_other_constructs();
}
