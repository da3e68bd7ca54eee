/* Ordered sections and doacross loops, under each schedule, signed and unsigned. */
#include "expect.h"

enum { N = 24, ROWS = 4, COLUMNS = 5 };
typedef unsigned long long ull;
static long next, total;

static SEPARATE void take_turn(long i) {
    CHECK(i == next);
    next += 1 + (i % 4 == 2); /* Every fourth iteration has no ordered section. */
}

#define ORDERED(type, ...)                                 \
    PRAGMA(omp for ordered __VA_ARGS__)                    \
    for (type i = n; i > 0; i--)                           \
        if ((n - i) % 4 != 3) {                            \
            PRAGMA(omp ordered)                            \
            take_turn(n - i);                              \
        }                                                  \
    PRAGMA(omp single) {                                   \
        printf("%s %s: %ld\n", #type, #__VA_ARGS__, next); \
        CHECK(next == N);                                  \
        next = 0;                                          \
    }

static void sections(void) {
    long n = unknown(N);
#pragma omp parallel
    {
        ORDERED(long, schedule(static))
        ORDERED(long, schedule(static, 2))
        ORDERED(long, schedule(dynamic))
        ORDERED(long, schedule(guided, 2))
        ORDERED(long, schedule(runtime))
        ORDERED(ull, schedule(static, 3))
        ORDERED(ull, schedule(dynamic, 2))
        ORDERED(ull, schedule(guided))
        ORDERED(ull, schedule(runtime))
#if GCC
        ORDERED(long, schedule(dynamic) reduction(task, + : total))
        ORDERED(ull, schedule(static) reduction(task, + : total))
#endif
    }
    EXPECT(total, 0);
}

static void combined(void) {
    unsigned long digits = 0;
#pragma omp parallel for ordered schedule(dynamic) collapse(2)
    for (int i = 0; i < 3; i++)
        for (int j = 1; j <= 3; j++) {
#pragma omp ordered threads
            digits = digits * 10 + i * 3 + j;
        }
    EXPECT(digits, 123456789);
#if GCC /* Clang 14 leaves the threads unordered. */
    digits = 0;
#pragma omp parallel for simd ordered
    for (int i = 1; i <= 9; i++) {
#pragma omp ordered threads simd
        digits = digits * 10 + i;
    }
    EXPECT(digits, 123456789);
#endif
}

/* Each cell counts the paths to it. The grid is small, since a doacross wait spins. */
static long grid[ROWS + 1][COLUMNS + 1];

static SEPARATE void fill(long i, long j) {
    grid[i][j] = i == 1 && j == 1 ? 1 : grid[i - 1][j] + grid[i][j - 1];
}

static SEPARATE void verify(const char *form) {
    printf("%s: %ld paths\n", form, grid[ROWS][COLUMNS]);
    CHECK(grid[ROWS][COLUMNS] == 35);
    memset(grid, 0, sizeof grid);
}

/* GCC 16 deprecates the older spelling, which all these compilers accept. */
#if GCC >= 16
#pragma GCC diagnostic ignored "-Wdeprecated-openmp"
#endif

#define DOACROSS(type, ...)                                                     \
    PRAGMA(omp for ordered(2) __VA_ARGS__)                                      \
    for (type i = 1; i <= (type)rows; i++)                                      \
        for (type j = 1; j <= (type)columns; j++) {                             \
            PRAGMA(omp ordered depend(sink : i - 1, j) depend(sink : i, j - 1)) \
            fill(i, j);                                                         \
            PRAGMA(omp ordered depend(source))                                  \
        }                                                                       \
    PRAGMA(omp single)                                                          \
    verify(#type " " #__VA_ARGS__);

static void wavefronts(void) {
    ull rows = unknown(ROWS), columns = unknown(COLUMNS);
#pragma omp parallel num_threads(2)
    {
        DOACROSS(long, schedule(static, 1))
        DOACROSS(long, schedule(dynamic))
        DOACROSS(long, schedule(guided))
        DOACROSS(long, schedule(runtime))
        DOACROSS(int, collapse(2))
        DOACROSS(ull, schedule(static))
        DOACROSS(ull, schedule(dynamic))
        DOACROSS(ull, schedule(guided))
        DOACROSS(ull, schedule(runtime))
#if GCC
        DOACROSS(long, schedule(static, 1) reduction(task, + : total))
        DOACROSS(ull, schedule(dynamic) reduction(task, + : total))
#endif
    }
}

/* The wait is variadic, with an argument for each loop: here more than fit in registers. */
#define EIGHT_DEEP(name, type)                                                   \
    static void name(void) {                                                     \
        long values[2][128] = {{0}}, sum = 0;                                    \
        type two = unknown(2);                                                   \
        PRAGMA(omp parallel for ordered(8) schedule(static, 1) num_threads(2))   \
        for (type a = 1; a <= two; a++)                                          \
        for (type b = 0; b < two; b++)                                           \
        for (type c = 0; c < two; c++)                                           \
        for (type d = 0; d < two; d++)                                           \
        for (type e = 0; e < two; e++)                                           \
        for (type f = 0; f < two; f++)                                           \
        for (type g = 0; g < two; g++)                                           \
        for (type h = 0; h < two; h++) {                                         \
            int at = b * 64 + c * 32 + d * 16 + e * 8 + f * 4 + g * 2 + h;       \
            PRAGMA(omp ordered depend(sink : a - 1, b, c, d, e, f, g, h))        \
            if (a == 1 && at < 4)                                                \
                work(1); /* A wait for the wrong iteration now ends too soon. */ \
            values[a - 1][at] = a == 1 ? at + 1 : 2 * values[0][at];             \
            PRAGMA(omp ordered depend(source))                                   \
        }                                                                        \
        for (int at = 0; at < 128; at++)                                         \
            sum += values[1][at];                                                \
        EXPECT(sum, 2 * triangle(129));                                          \
    }

EIGHT_DEEP(deep_signed, long)
EIGHT_DEEP(deep_unsigned, ull)

static void newer_spelling(void) {
#if GCC >= 13
#pragma omp parallel for ordered(2) schedule(dynamic) num_threads(2)
    for (int i = 1; i <= ROWS; i++)
        for (int j = 1; j <= COLUMNS; j++) {
#pragma omp ordered doacross(sink : i - 1, j) doacross(sink : i, j - 1)
            fill(i, j);
#pragma omp ordered doacross(source : omp_cur_iteration)
        }
    verify("doacross clause");
#endif
}

int main(void) {
    sections();
    combined();
    wavefronts();
    deep_signed();
    deep_unsigned();
    newer_spelling();
}
