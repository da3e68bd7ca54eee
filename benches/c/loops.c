#include "loops.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>

enum { LENGTH = 1 << 19, BINS = 64, SIDE = 1536 };

/* Not static: nothing reads it, and the compiler would drop the loops that fill it. */
double a[LENGTH + 2];
static double b[LENGTH + 2], c[LENGTH + 2], keys[LENGTH], matrix[SIDE * SIDE / 2 + SIDE];
static int places[LENGTH];
static long bins[BINS];
static volatile double result;

const char *const policies[] = {"sequential", "static", "static,64", "dynamic,16", "dynamic,256", "half the threads", NULL};

#define PRAGMA(words) _Pragma(#words)
#define PARALLEL(clauses, body)                          \
    PRAGMA(omp parallel for clauses)                     \
    for (long i = 0; i < n; i++)                         \
        body;                                            \
    break

/* Defines a function that runs `body` for each i below n, by any policy. */
#define LOOP(name, clauses, body)                                                              \
    static void name(unsigned policy, long n) {                                                \
        double sum = 0;                                                                        \
        switch (policy) {                                                                      \
        case 1: PARALLEL(clauses schedule(static), body);                                      \
        case 2: PARALLEL(clauses schedule(static, 64), body);                                  \
        case 3: PARALLEL(clauses schedule(dynamic, 16), body);                                 \
        case 4: PARALLEL(clauses schedule(dynamic, 256), body);                                \
        case 5: PARALLEL(clauses num_threads((omp_get_max_threads() + 1) / 2), body);          \
        default:                                                                               \
            for (long i = 0; i < n; i++)                                                       \
                body;                                                                          \
        }                                                                                      \
        result = sum;                                                                          \
    }

static inline void count(long i) {
#pragma omp atomic
    bins[places[i] % BINS]++;
}

static inline double call_price(double spot, double strike) {
    const double d = (log(spot / strike) + 0.07) / 0.3;
    return (spot * erfc(-d * M_SQRT1_2) - strike * exp(-0.025) * erfc((0.3 - d) * M_SQRT1_2)) / 2;
}

static inline long position(double key) {
    long low = 0;
    for (long step = LENGTH / 32; step > 0; step /= 2)
        low += keys[low + step] <= key ? step : 0;
    return low;
}

/* The last eighth of the rows are sixteen times as long. */
static inline double sparse_row(long i, long n) {
    const long length = i >= n - n / 8 ? 64 : 4;
    double sum = 0;
    for (long k = 4 * i; k < 4 * i + length; k++)
        sum += c[k] * b[places[k] % 4096];
    return sum;
}

static inline double lower_row(long i) {
    double sum = 0;
    for (long k = 0; k <= i; k++)
        sum += matrix[i * (i + 1) / 2 + k] * b[k];
    return sum;
}

/* Along a line that ends inside the Mandelbrot set. */
static inline long escape_time(double along) {
    double x = 0, y = 0;
    long steps = 0;
    for (; steps < 200 && x * x + y * y < 4; steps++) {
        const double next = x * x - y * y - 1.9 + 1.9 * along;
        y = 2 * x * y + 0.3;
        x = next;
    }
    return steps;
}

static inline double force(long i, long n) {
    double sum = 0;
    for (long k = 0; k < n; k++) {
        const double dx = b[k] - b[i], dy = c[k] - c[i], square = dx * dx + dy * dy + 1e-3;
        sum += dx / (square * sqrt(square));
    }
    return sum;
}

LOOP(triad, , a[i] = b[i] + 3 * c[i])
LOOP(dot, reduction(+ : sum), sum += b[i] * c[i])
LOOP(stencil, , a[i + 1] = (b[i] + 2 * b[i + 1] + b[i + 2]) / 4)
LOOP(options, , a[i] = call_price(1 + b[i], 1 + c[i]))
LOOP(mandelbrot, , a[i] = escape_time((double)i / n))
LOOP(triangle, , a[i] = lower_row(i))
LOOP(bodies, , a[i] = force(i, n))
LOOP(gather, , a[i] = b[places[i] % 65536])
LOOP(histogram, , count(i))
LOOP(search, , a[i] = position(b[i]))
LOOP(sparse, , a[i] = sparse_row(i, n))

const struct loop loops[] = {
    {"triad", "range", 64, LENGTH, triad},
    {"dot", "range", 64, LENGTH, dot},
    {"stencil", "range", 64, LENGTH, stencil},
    {"options", "range", 4, 16384, options},
    {"mandelbrot", "range", 4, 4096, mandelbrot},
    {"triangle", "range", 8, SIDE, triangle},
    {"bodies", "range", 4, 512, bodies},
    {"gather", "list", 64, LENGTH, gather},
    {"histogram", "list", 16, 32768, histogram},
    {"search", "list", 8, 16384, search},
    {"sparse", "list", 16, 65536, sparse},
};

void fill_arrays(void) {
    for (long i = 0; i < LENGTH; i++) {
        a[i] = b[i] = drand48();
        c[i] = drand48();
        keys[i] = 16.0 * i / LENGTH;
        places[i] = lrand48() % LENGTH;
    }
    for (size_t i = 0; i < sizeof matrix / sizeof *matrix; i++)
        matrix[i] = drand48();
}
