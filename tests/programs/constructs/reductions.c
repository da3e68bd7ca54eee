/* Reductions: each operator, arrays, user-defined ones, and those in which tasks take part. */
#include "expect.h"

enum { N = 40 };

static void operators(void) {
    long sum = 0, product = 1;
    unsigned all = -1, any = 0, odd = 0;
    int every = 1, some = 0;
    double least = 1e9, most = -1e9;
#pragma omp parallel for reduction(+ : sum) reduction(* : product) reduction(& : all) \
    reduction(| : any) reduction(^ : odd) reduction(&& : every) reduction(|| : some)  \
    reduction(min : least) reduction(max : most) schedule(dynamic, 3)
    for (int i = 1; i <= N; i++) {
        sum += i;
        product *= i % 8 ? 1 : 3;
        all &= i | 64, any |= i, odd ^= i;
        every = every && i > 0, some = some || i == 17;
        least = i < least ? i : least, most = i > most ? i : most;
    }
    EXPECT(sum, triangle(N + 1)), EXPECT(product, 243);
    EXPECT(all, 64), EXPECT(any, 63), EXPECT(odd, 40), EXPECT(every, 1), EXPECT(some, 1);
    EXPECT(least, 1), EXPECT(most, N);
}

static void arrays(void) {
    long whole[4] = {0}, part[8] = {0}, *pointer = part, n = unknown(4);
#pragma omp parallel for reduction(+ : whole, pointer[2 : n])
    for (int i = 0; i < N; i++)
        whole[i % 4] += i, pointer[2 + i % 4]++;
    EXPECT(whole[3], 210), EXPECT(part[1], 0), EXPECT(part[5], 10);
}

typedef struct {
    long base, sum, count;
} Tally;

static void begin(Tally *copy, const Tally *original) {
    *copy = (Tally){original->base, 0, 0};
}

static void merge(Tally *into, const Tally *from) {
    into->sum += from->sum;
    into->count += from->count;
}

static void note(Tally *tally, int value) {
    tally->sum += tally->base + value;
    tally->count++;
}

#pragma omp declare reduction(merge : Tally : merge(&omp_out, &omp_in)) \
    initializer(begin(&omp_priv, &omp_orig))

static void user_defined(void) {
    Tally tally = {1000, 0, 0};
#pragma omp parallel for reduction(merge : tally) schedule(guided)
    for (int i = 0; i < N; i++)
        note(&tally, i);
    EXPECT(tally.sum, 1000 * N + triangle(N)), EXPECT(tally.count, N);
#pragma omp parallel
#pragma omp single
#pragma omp taskgroup task_reduction(merge : tally)
    for (int i = 0; i < N; i++) {
#pragma omp task in_reduction(merge : tally)
        note(&tally, i);
    }
    EXPECT(tally.sum, 2 * (1000 * N + triangle(N))), EXPECT(tally.count, 2 * N);
}

/* GCC passes the description of these reductions in the first word of the region's data. */
static void tasks_of_a_region(void) {
    long sum = 0, product = 1, threads = 0, copied = unknown(3);
#pragma omp parallel reduction(task, + : sum) reduction(task, * : product) firstprivate(copied)
    {
        add(&threads, 1);
        sum += 100;
#pragma omp single
        for (int i = 0; i < 5; i++) {
#pragma omp task in_reduction(+ : sum) in_reduction(* : product)
            sum += i, product *= copied;
        }
    }
    EXPECT(sum - 100 * threads, triangle(5)), EXPECT(product, 243);
    sum = 0;
#pragma omp parallel reduction(task, + : sum) if (unknown(0))
    {
#pragma omp task in_reduction(+ : sum)
        sum += 7;
    }
    EXPECT(sum, 7);
}

static long total;

static SEPARATE void contribute(long value) {
#pragma omp task in_reduction(+ : total)
    total += value;
}

#define LOOP(type, ...)                                    \
    PRAGMA(omp for reduction(task, + : total) __VA_ARGS__) \
    for (type i = 0; i < (type)n; i++) {                   \
        total++;                                           \
        PRAGMA(omp task in_reduction(+ : total))           \
        total += i;                                        \
    }

static void tasks_of_worksharing(void) {
    unsigned long long n = unknown(N);
#pragma omp parallel
    {
        LOOP(int, schedule(static))
        LOOP(long, schedule(dynamic, 3))
        LOOP(long, schedule(runtime))
        LOOP(unsigned long long, schedule(guided))
        LOOP(unsigned long long, schedule(nonmonotonic : runtime))
    }
    EXPECT(total, 5 * (N + triangle(N)));
    total = 0;
#pragma omp parallel
#pragma omp sections reduction(task, + : total)
    {
#pragma omp task in_reduction(+ : total)
        total += 1;
#pragma omp section
        total += 10;
    }
    EXPECT(total, 11);
#pragma omp parallel for reduction(task, + : total) schedule(dynamic)
    for (int i = 0; i < N; i++) {
#pragma omp task in_reduction(+ : total)
        total += 2;
    }
    EXPECT(total, 11 + 2 * N);
}

static void groups(void) {
    long array[6] = {0}, inner = 0;
    _Alignas(128) long aligned = 0;
    total = 0;
#pragma omp parallel
#pragma omp single
#pragma omp taskgroup task_reduction(+ : total, array[1 : 4], aligned)
    {
        for (int i = 0; i < N; i++) {
            if (GCC) /* Clang 14 finds the reduction only from the function that declares it. */
                contribute(i);
#pragma omp task in_reduction(+ : array[1 : 4], aligned) if (i % 3)
            {
                array[1 + i % 4]++;
#pragma omp task in_reduction(+ : aligned)
                aligned += i;
            }
        }
#pragma omp taskgroup task_reduction(+ : inner)
        {
#pragma omp task in_reduction(+ : inner, total)
            inner += 5, total += 1000;
        }
        EXPECT(inner, 5);
    }
    EXPECT(total, 1000 + (GCC ? triangle(N) : 0));
    EXPECT(array[0], 0), EXPECT(array[4], 10), EXPECT(aligned, triangle(N));
}

int main(void) {
    operators();
    arrays();
    user_defined();
    tasks_of_a_region();
    tasks_of_worksharing();
    groups();
}
