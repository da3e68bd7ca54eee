/* The clauses and relatives of the loop construct: collapse, lastprivate, linear, scan, simd, loop,
 * order, and the transformations. */
#include "expect.h"

enum { N = 60 };

static void collapsed(void) {
    long sum = 0, n = unknown(6);
    int i, j, k;
#pragma omp parallel for collapse(3) schedule(guided, 4) reduction(+ : sum) lastprivate(i, j, k)
    for (i = 0; i < n; i++)
        for (j = 5; j > 0; j--)
            for (k = 0; k < 8; k += 2)
                sum += i * 20 + (5 - j) * 4 + k / 2;
    EXPECT(sum, triangle(120)), EXPECT(i, 6), EXPECT(j, 0), EXPECT(k, 8);
    long none = 0;
#pragma omp parallel for collapse(2) schedule(guided) reduction(+ : none)
    for (size_t a = n; a > 0; a--)
        for (long b = n; b < 6; b++)
            none++;
    EXPECT(none, 0);
}

static void not_rectangular(void) {
    long cells = 0, n = unknown(12);
#pragma omp parallel for collapse(2) reduction(+ : cells)
    for (int i = 0; i < n; i++)
        for (int j = 0; j < i; j++)
            cells++;
    EXPECT(cells, triangle(12));
}

static void last_values(void) {
    int last = -1, both = 3;
#pragma omp parallel for schedule(guided) lastprivate(last, both) firstprivate(both)
    for (int i = 0; i < N; i++) {
        last = i * 2;
        if (i == N - 1)
            both *= 5;
    }
    EXPECT(last, 2 * (N - 1)), EXPECT(both, 15);
}

/* Orphaned, so that the runtime has to provide the memory that the threads share. */
static long found;

#define CONDITIONAL(name, type, ...)                                 \
    static SEPARATE void name(type n) {                              \
        PRAGMA(omp for lastprivate(conditional : found) __VA_ARGS__) \
        for (type i = 0; i < n; i++)                                 \
            if (i % 17 == 3)                                         \
                found = i;                                           \
        CHECK(found == 54);                                          \
        PRAGMA(omp barrier)                                          \
        PRAGMA(omp single)                                           \
        found = 0;                                                   \
    }

CONDITIONAL(last_static, int, schedule(static))
CONDITIONAL(last_dynamic, long, schedule(dynamic, 2))
CONDITIONAL(last_unsigned, size_t, schedule(guided))
CONDITIONAL(last_runtime, size_t, schedule(runtime))

static void conditional(void) {
    int multiple = -1;
#pragma omp parallel for lastprivate(conditional : multiple) schedule(dynamic)
    for (int i = 0; i < N; i++)
        if (i % 25 == 0)
            multiple = i;
    EXPECT(multiple, 50);
#pragma omp parallel
    {
        last_static(unknown(N));
        last_dynamic(unknown(N));
        last_unsigned(unknown(N));
        last_runtime(unknown(N));
    }
}

static void linear(void) {
    int array[3 * N] = {0}, *at = array, step = 10;
#pragma omp parallel for linear(at : 3) linear(step : 2) schedule(monotonic : dynamic, 7)
    for (int i = 0; i < N; i++) {
        *at = step;
        at += 3;
        step += 2;
    }
    for (int i = 0; i < N; i++)
        CHECK(array[3 * i] == 10 + 2 * i);
    EXPECT(at - array, 3 * N), EXPECT(step, 10 + 2 * N);
}

static void scans(void) {
    long inclusive[N], sum = 0;
#pragma omp parallel for reduction(inscan, + : sum)
    for (int i = 0; i < N; i++) {
        sum += i;
#pragma omp scan inclusive(sum)
        inclusive[i] = sum;
    }
    for (int i = 0; i < N; i++)
        CHECK(inclusive[i] == triangle(i + 1));
    EXPECT(inclusive[N - 1], triangle(N));
#if GCC /* Clang 14 gets these sums wrong. */
    long exclusive[N];
    sum = 0;
#pragma omp parallel
#pragma omp for simd reduction(inscan, + : sum)
    for (int i = 0; i < N; i++) {
        exclusive[i] = sum;
#pragma omp scan exclusive(sum)
        sum += i;
    }
    for (int i = 0; i < N; i++)
        CHECK(exclusive[i] == triangle(i));
    EXPECT(exclusive[N - 1], triangle(N - 1));
#endif
}

#pragma omp declare simd uniform(factor) linear(i) notinbranch
static int scaled(int i, int factor) {
    return i * factor;
}

static void simd(void) {
    _Alignas(32) int array[N];
    int *values = array, sum = 0;
#pragma omp simd aligned(values : 32) safelen(8) simdlen(4) nontemporal(values) if (simd : sum == 0)
    for (int i = 0; i < N; i++)
        values[i] = scaled(i, 3);
#pragma omp parallel for simd schedule(simd : dynamic, 5) reduction(+ : sum)
    for (int i = 0; i < N; i++)
        sum += values[i];
    EXPECT(sum, 3 * triangle(N));
}

static void concurrent(void) {
    long sum = 0;
#pragma omp parallel for order(concurrent) schedule(dynamic) reduction(+ : sum)
    for (int i = 0; i < N; i++)
        sum += i;
    EXPECT(sum, triangle(N));
#if GCC
#pragma omp parallel
    {
#pragma omp for order(reproducible : concurrent) reduction(+ : sum)
        for (int i = 0; i < N; i++)
            sum += i;
#pragma omp loop bind(parallel) order(unconstrained : concurrent) reduction(+ : sum)
        for (int i = 0; i < N; i++)
            sum += i;
    }
#pragma omp parallel loop collapse(2) reduction(+ : sum)
    for (int i = 0; i < 6; i++)
        for (int j = 0; j < 10; j++)
            sum += i * 10 + j;
#pragma omp loop bind(thread) reduction(+ : sum)
    for (int i = 0; i < N; i++)
        sum += i;
    EXPECT(sum, 5 * triangle(N));
#endif
}

static void transformed(void) {
#if GCC >= 15
    long sum = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : sum)
#pragma omp tile sizes(4, 3)
    for (int i = 0; i < 6; i++)
        for (int j = 0; j < 10; j++)
            sum += i * 10 + j;
#pragma omp parallel for schedule(guided) reduction(+ : sum)
#pragma omp unroll partial(7)
    for (int i = 0; i < N; i++)
        sum += i;
    EXPECT(sum, 2 * triangle(N));
#endif
}

/* Directives that the compiler resolves by itself, around ones that it does not. */
int in_a_team(void) {
    return 2;
}

#pragma omp declare variant(in_a_team) match(construct = {parallel})
int anywhere(void) {
    return 1;
}

static void chosen(void) {
    long sum = 0;
#pragma omp parallel num_threads(1)
    sum += anywhere();
    EXPECT(anywhere(), 1), SHOW(sum);
#if GCC >= 15
    sum = 0;
#pragma omp assume holds(sum == 0)
    {
#pragma omp metadirective when(user = {condition(unknown(1))} : parallel for reduction(+ : sum))
        for (int i = 0; i < N; i++)
            sum += i;
    }
#pragma omp nothing
    EXPECT(sum, triangle(N));
#endif
}

int main(void) {
    collapsed();
    not_rectangular();
    last_values();
    if (GCC) /* Clang 14 loses the value. */
        conditional();
    linear();
    scans();
    simd();
    concurrent();
    transformed();
    chosen();
}
