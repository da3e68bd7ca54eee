/* The taskloop construct. The runtime writes each task's bounds into the first words of its
 * data. */
#include <limits.h>

#include "expect.h"

#if GCC >= 16
#pragma GCC diagnostic ignored "-Wdeprecated-openmp" /* For `master`. */
#endif

enum { N = 47 };
static long visits[N];
static char starts[N + 1];

/* `fresh` is a firstprivate flag, so it marks the iteration with which each task begins. */
static SEPARATE void visit(long i, int *fresh) {
    CHECK(i >= 0 && i < N);
    add(&visits[i], 1);
    starts[i] = *fresh ? '|' : '.';
    *fresh = 0;
}

/* A count of 0 means that the specification leaves the number of tasks open. */
static SEPARATE void verify(const char *clauses, int count) {
    int tasks = 0;
    for (int i = 0; i < N; i++) {
        CHECK(visits[i] == 1);
        tasks += starts[i] == '|';
    }
    printf("%s %s\n", *clauses || teams_are_fixed() ? starts : "", clauses);
    CHECK(count == 0 || tasks == count);
    memset(visits, 0, sizeof visits);
}

#define DIVIDE(count, ...)                                    \
    PRAGMA(omp taskloop firstprivate(fresh) __VA_ARGS__)      \
    for (long i = 0; i < n; i++)                              \
        visit(i, &fresh);                                     \
    PRAGMA(omp taskwait)                                      \
    verify(#__VA_ARGS__, count);                              \
    PRAGMA(omp taskloop firstprivate(fresh) __VA_ARGS__)      \
    for (unsigned long long i = top; i > top - 2 * n; i -= 2) \
        visit((top - i) / 2, &fresh);                         \
    PRAGMA(omp taskwait)                                      \
    verify(#__VA_ARGS__, count);

static void divisions(void) {
    long n = unknown(N);
    unsigned long long top = ULLONG_MAX - unknown(0);
    int fresh = 1;
    DIVIDE(0, )
    DIVIDE(0, grainsize(5))
    DIVIDE(1, grainsize(1000) untied mergeable)
    DIVIDE(6, num_tasks(6) nogroup)
    DIVIDE(N, num_tasks(1000) priority(3))
    DIVIDE(4, num_tasks(4) if (0))
    DIVIDE(3, num_tasks(3) final(1))
#if GCC
    DIVIDE(5, grainsize(strict : 10))
    DIVIDE(7, num_tasks(strict : 7))
#endif
}

static void clauses(void) {
    long sum = 0, finals = 0, n = unknown(N);
    int last = -1, i, j;
#pragma omp taskloop lastprivate(last, i) grainsize(4)
    for (i = n; i > 0; i -= 3)
        last = i * 2;
    EXPECT(last, 4), EXPECT(i, -1);
#pragma omp taskloop collapse(2) lastprivate(i, j) shared(sum) num_tasks(5)
    for (i = 0; i < 6; i++)
        for (j = 0; j < 7; j++)
            add(&sum, i * 7 + j);
    EXPECT(sum, triangle(42)), EXPECT(i, 6), EXPECT(j, 7);
#pragma omp taskloop final(unknown(1)) shared(finals)
    for (int k = 0; k < n; k++)
        add(&finals, omp_in_final());
    SHOW(finals);
}

static void reductions(void) {
    long sum = 0, outer = 0, n = unknown(N);
    int most = 0;
#pragma omp taskloop reduction(+ : sum) reduction(max : most) grainsize(3)
    for (int i = 0; i < n; i++) {
        sum += i;
        most = i * 5 % N > most ? i * 5 % N : most;
    }
    EXPECT(sum, triangle(N)), EXPECT(most, N - 1);
#pragma omp taskloop reduction(+ : sum) if (0) num_tasks(4)
    for (size_t i = n; i > 0; i--) {
#pragma omp task in_reduction(+ : sum)
        sum += i - 1;
    }
    EXPECT(sum, 2 * triangle(N));
#pragma omp taskgroup task_reduction(+ : outer)
    {
#pragma omp taskloop in_reduction(+ : outer) nogroup
        for (int i = 0; i < n; i++)
            outer += i;
/* Clang 23 gets the sum wrong with `simd`. */
#if GCC
#pragma omp taskloop simd in_reduction(+ : outer) reduction(+ : sum)
#else
#pragma omp taskloop in_reduction(+ : outer) reduction(+ : sum)
#endif
        for (int i = 0; i < n; i++)
            outer++, sum++;
    }
    EXPECT(outer, triangle(N) + N), EXPECT(sum, 2 * triangle(N) + N);
}

/* libgomp returns early from an empty loop, and must then tell the caller that nothing is
 * reduced. */
static void empty(void) {
    long sum = 5, n = unknown(0);
#pragma omp taskloop shared(sum)
    for (long i = 0; i < n; i++)
        add(&sum, 1);
#pragma omp taskloop reduction(+ : sum)
    for (long i = 0; i < n; i++)
        sum++;
#pragma omp taskloop reduction(+ : sum)
    for (size_t i = n; i > 0; i--)
        sum++;
    EXPECT(sum, 5);
}

/* More tasks than libgomp will queue, and loops within loops. */
static void many(void) {
    long sum = 0;
#pragma omp taskloop grainsize(1) shared(sum)
    for (int i = 0; i < 1000; i++)
        add(&sum, i);
    EXPECT(sum, triangle(1000));
    sum = 0;
#pragma omp taskloop num_tasks(5) shared(sum)
    for (int i = 0; i < 10; i++)
#pragma omp taskloop num_tasks(3) shared(sum) nogroup
        for (int j = 0; j < 10; j++)
            add(&sum, i * 10 + j);
    EXPECT(sum, triangle(100));
}

static void combined(void) {
    long sum = 0;
#pragma omp parallel master taskloop reduction(+ : sum)
    for (int i = 0; i < N; i++)
        sum += i;
#pragma omp parallel
#pragma omp master taskloop simd reduction(+ : sum)
    for (int i = 0; i < N; i++)
        sum += i;
    EXPECT(sum, 2 * triangle(N));
#if GCC
#pragma omp parallel masked taskloop simd reduction(+ : sum) grainsize(8)
    for (int i = 0; i < N; i++)
        sum += i;
    EXPECT(sum, 3 * triangle(N));
#endif
}

static void everything(void) {
    divisions();
    clauses();
    reductions();
    empty();
    many();
}

int main(void) {
#pragma omp parallel
#pragma omp single
    everything();
    combined();
    /* Last, since after a task reduction outside any team libgomp frees later teams too early. */
    everything();
}
