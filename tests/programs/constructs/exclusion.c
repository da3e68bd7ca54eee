/* Critical sections, atomics and flushes. */
#include <complex.h>
#include <sched.h>

#include "expect.h"

enum { N = 200 };

/* Loses counts unless the caller excludes other threads, even on one core. */
static SEPARATE void increment(volatile long *counter) {
    long before = *counter;
    if (before % 50 == 0)
        usleep(50);
    *counter = before + 1;
}

static void criticals(void) {
    long unnamed = 0, named = 0, hinted = 0, inner = 0;
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < N; i++) {
#pragma omp critical
        increment(&unnamed);
#pragma omp critical(first)
        increment(&named);
#pragma omp critical(second) hint(omp_sync_hint_contended)
        {
            increment(&hinted);
#pragma omp critical(first)
            {
                increment(&named);
#pragma omp critical
                increment(&inner);
            }
        }
    }
    EXPECT(unnamed, N), EXPECT(named, 2 * N), EXPECT(hinted, N), EXPECT(inner, N);
}

/* Two threads are inside sections of different names at once. */
static void names_are_independent(void) {
    long inside = 0;
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
#pragma omp critical(left)
        {
            add(&inside, 1);
            await(&inside, omp_get_num_threads());
        }
    } else {
#pragma omp critical(right)
        {
            add(&inside, 1);
            await(&inside, 2);
        }
    }
    if (teams_are_fixed())
        SHOW(inside);
}

static void atomics(void) {
    long updated = 0, tickets = 0, ticket_sum = 0, written = 0;
    unsigned char bits = 0;
    double real = 0;
#pragma omp parallel for reduction(+ : ticket_sum)
    for (int i = 0; i < N; i++) {
        long ticket, seen;
#pragma omp atomic
        updated += i;
#pragma omp atomic update relaxed hint(omp_sync_hint_uncontended)
        bits |= 1 << i % 7;
#pragma omp atomic seq_cst
        real += 0.5;
#pragma omp atomic capture acq_rel
        ticket = tickets++;
#pragma omp atomic write release
        written = 9;
#pragma omp atomic read acquire
        seen = written;
        ticket_sum += ticket + seen - 9;
    }
    EXPECT(updated, triangle(N)), EXPECT(bits, 127), EXPECT(real, N / 2);
    EXPECT(ticket_sum, triangle(N));
}

static void comparisons(void) {
#if GCC
    int most = -1, claimed = 0, winners = 0;
#pragma omp parallel for reduction(+ : winners)
    for (int i = 0; i < N; i++) {
        int before;
#pragma omp atomic compare
        most = most < i ? i : most;
#pragma omp atomic compare capture seq_cst fail(relaxed)
        {
            before = claimed;
            claimed = claimed == 0 ? 1 : claimed;
        }
        winners += before == 0;
    }
    EXPECT(most, N - 1), EXPECT(winners, 1);
#endif
}

/* No instruction updates these types, so GCC takes a lock in the runtime. Clang needs libatomic. */
static void wide_atomics(void) {
#if GCC
    long double extended = 0;
    __int128 wide = 0;
#pragma omp parallel for
    for (int i = 0; i < N; i++) {
#pragma omp atomic
        extended += i;
#pragma omp critical
        {
#pragma omp atomic
            wide += (__int128)i << 64;
        }
    }
    EXPECT(extended, triangle(N)), EXPECT(wide >> 64, triangle(N));
    double complex turned = 0;
#pragma omp parallel for reduction(+ : turned)
    for (int i = 0; i < N; i++)
        turned += 1 + 2 * I;
    EXPECT(creal(turned), N), EXPECT(cimag(turned), 2 * N);
#endif
}

static void flushes(void) {
    int message = 0, ready = 0, received = 0;
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 0) {
            message = 42;
#pragma omp flush release
#pragma omp atomic write
            ready = 1;
#pragma omp flush(ready)
        }
        if (omp_get_thread_num() == omp_get_num_threads() - 1) {
            for (int seen = 0; !seen; sched_yield()) {
#pragma omp atomic read
                seen = ready;
            }
#pragma omp flush acquire
            received = message;
        }
#pragma omp flush
    }
    EXPECT(received, 42);
}

int main(void) {
    criticals();
    names_are_independent();
    atomics();
    comparisons();
    wide_atomics();
    flushes();
}
