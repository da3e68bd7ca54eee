/* The constructs that share out blocks of code: sections, single, master, masked and scope; and
 * barriers. */
#include "expect.h"

#if GCC >= 16
#pragma GCC diagnostic ignored "-Wdeprecated-openmp" /* For `master`. */
#endif

static void combined_sections(void) {
    long ran = 0;
    int last = 0, first = 4;
#pragma omp parallel sections
    {
        add(&ran, 1);
#pragma omp section
        add(&ran, 10);
#pragma omp section
        add(&ran, 100);
    }
    EXPECT(ran, 111);
#pragma omp parallel sections num_threads(4) firstprivate(first) lastprivate(last) \
    reduction(+ : ran)
    {
#pragma omp section
        ran += last = first;
#pragma omp section
        ran += last = first * 10;
    }
    EXPECT(ran, 155), EXPECT(last, 40);
}

#if GCC
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized" /* About its own copy of `latest`. */
#endif

static int latest;

static SEPARATE void orphaned_sections(int skipped) {
#pragma omp sections lastprivate(conditional : latest)
    {
#pragma omp section
        latest = 1;
#pragma omp section
        if (skipped != 2)
            latest = 2;
#pragma omp section
        if (skipped != 3)
            latest = 3;
    }
}

static void sections(void) {
    long ran = 0, early = 0;
#pragma omp parallel
    {
        for (int round = 0; round < 12; round++) {
#pragma omp sections nowait
            {
#pragma omp section
                add(&early, 1);
#pragma omp section
                add(&early, 100);
            }
        }
#pragma omp sections
        {
#pragma omp section
            add(&ran, 1);
        }
        CHECK(load(&ran) == 1 && load(&early) == 1212);
        orphaned_sections(unknown(3));
    }
    EXPECT(early, 1212);
    if (GCC) /* Clang 14 ignores the modifier here. */
        EXPECT(latest, 2);
}

static void singles(void) {
    long waited = 0, hurried = 0;
    int first = 6;
#pragma omp parallel
    for (int round = 0; round < 20; round++) {
#pragma omp single nowait firstprivate(first)
        add(&hurried, first++);
#pragma omp single
        add(&waited, 1);
        CHECK(load(&waited) > round);
    }
    EXPECT(waited, 20), EXPECT(hurried, 120), EXPECT(first, 6);
}

static int own;
#pragma omp threadprivate(own)

static void broadcast(void) {
    long rounds = 0;
#pragma omp parallel
    for (int round = 0; round < 5; round++) {
        long number = -1, array[VARIABLE(30)];
#pragma omp single copyprivate(number, array, own)
        {
            number = add(&rounds, 1);
            own = round * 3;
            for (int i = 0; i < 30; i++)
                array[i] = i + round;
        }
        CHECK(number == round + 1 && array[29] == 29 + round && own == round * 3);
    }
    EXPECT(rounds, 5), EXPECT(own, 12);
}

static void one_thread(void) {
    long master = 0, masked = 0, filtered = 0, size = 0;
#pragma omp parallel num_threads(3)
    {
#pragma omp master
        add(&master, 1 + omp_get_thread_num()), size = omp_get_num_threads();
#pragma omp masked
        add(&masked, 1 + omp_get_thread_num());
#pragma omp masked filter(2)
        add(&filtered, omp_get_thread_num());
    }
    CHECK(filtered == (size == 3 ? 2 : 0));
#pragma omp parallel master
    add(&master, 10);
#if GCC
#pragma omp parallel masked filter(0)
    add(&masked, 10);
#endif
    EXPECT(master, 11), EXPECT(masked, GCC ? 11 : 1);
}

static void scopes(void) {
#if GCC
    long threads = 0, with_tasks = 0, size = 0;
    int apart = 8;
#pragma omp parallel
    {
#pragma omp scope private(apart) nowait
        {
            apart = 1;
            add(&size, apart);
        }
#pragma omp scope reduction(+ : threads)
        threads++;
        CHECK(threads == omp_get_num_threads());
#pragma omp scope reduction(task, + : with_tasks)
        {
#pragma omp task in_reduction(+ : with_tasks)
            with_tasks += 3;
        }
#if GCC >= 13
#pragma omp scope firstprivate(apart)
        CHECK(apart++ == 8);
#endif
    }
    EXPECT(threads - size, 0), EXPECT(with_tasks - 3 * size, 0), EXPECT(apart, 8);
#endif
}

/* At -O2 the barrier is a tail call. */
static SEPARATE void meet(void) {
#pragma omp barrier
}

static void barriers(void) {
    long arrived = 0, rounds = 0;
#pragma omp parallel
    for (int round = 1; round <= 100; round++) {
        add(&arrived, 1);
#pragma omp barrier
        CHECK(load(&arrived) == (long)round * omp_get_num_threads());
        /* Not conforming, but every runtime counts arrivals whatever their place. */
        if (omp_get_thread_num() == 0) {
            rounds++;
#pragma omp barrier
        } else {
            meet();
        }
    }
    EXPECT(rounds, 100);
}

int main(void) {
    combined_sections();
    sections();
    singles();
    broadcast();
    one_thread();
    scopes();
    barriers();
}
