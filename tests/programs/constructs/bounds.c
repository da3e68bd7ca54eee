/* Loops with odd types, bounds and steps. Each must visit what it does without OpenMP, under the
 * schedules that the runtime computes and as a taskloop. */
#include <limits.h>
#include <stddef.h>

#include "expect.h"

enum { SERIAL, DYNAMIC, GUIDED, RUNTIME, TASKLOOP, FORMS };
static long counts[FORMS], sums[FORMS];

static SEPARATE void visit(int form, unsigned long long value) {
    add(&counts[form], 1);
    add(&sums[form], (value ^ value >> 29) * 0x9e3779b97f4a7c15 >> 24);
}

static SEPARATE void verify(const char *name, long count) {
    printf("%s: %ld iterations, checksum %ld\n", name, counts[DYNAMIC], sums[DYNAMIC]);
    for (int form = 0; form < FORMS; form++)
        CHECK(counts[form] == count && sums[form] == sums[SERIAL]);
    memset(counts, 0, sizeof counts);
    memset(sums, 0, sizeof sums);
}

/* `i` runs from `first` while `i compare limit`. The bounds are volatile to keep them unknown. */
#define LOOP(name, count, type, first, compare, limit, step, value) \
    static void name(void) {                                        \
        type volatile hidden[] = {first, limit};                    \
        type from = hidden[0];                                      \
        type to = hidden[1];                                        \
        for (type i = from; i compare to; step)                     \
            visit(SERIAL, value);                                   \
        PRAGMA(omp parallel) {                                      \
            PRAGMA(omp for schedule(dynamic, 3) nowait)             \
            for (type i = from; i compare to; step)                 \
                visit(DYNAMIC, value);                              \
            PRAGMA(omp for schedule(guided))                        \
            for (type i = from; i compare to; step)                 \
                visit(GUIDED, value);                               \
            PRAGMA(omp for schedule(runtime) nowait)                \
            for (type i = from; i compare to; step)                 \
                visit(RUNTIME, value);                              \
            PRAGMA(omp single)                                      \
            PRAGMA(omp taskloop num_tasks(4))                       \
            for (type i = from; i compare to; step)                 \
                visit(TASKLOOP, value);                             \
        }                                                           \
        verify(#name, count);                                       \
    }

typedef unsigned long long ull;
static int array[101];

LOOP(size_down, 100, size_t, 100, >, 0, i--, i)
LOOP(size_down_by_7, 14, size_t, 100, >=, 7, i -= 7, i)
LOOP(pointer_up, 34, int *, array, <, array + 100, i += 3, i - array)
LOOP(pointer_down, 100, int *, array + 100, >, array, i--, i - array)
LOOP(near_the_top, 100, ull, ULLONG_MAX - 101, <, ULLONG_MAX - 1, i++, i)
LOOP(down_from_the_top, 20, ull, ULLONG_MAX, >, ULLONG_MAX - 100, i -= 5, i)
LOOP(across_the_sign_bit, 41, ull, (1ULL << 63) - 20, <=, (1ULL << 63) + 20, i++, i)
LOOP(huge_steps, 12, ull, 0, <, 12ULL << 59, i += 1ULL << 59, i)
LOOP(long_extremes, 50, long, LONG_MIN, <, LONG_MIN + 50, i++, i)
LOOP(down_from_long_max, 25, long, LONG_MAX, >, LONG_MAX - 50, i -= 2, i)
LOOP(up_to_int_max, 30, int, INT_MAX - 30, <, INT_MAX, i++, i)
LOOP(down_to_int_min, 30, int, INT_MIN + 30, >, INT_MIN, i--, i)
LOOP(negative_step, 15, int, 50, >=, -50, i += -7, i)
LOOP(up_to_uint_max, 10, unsigned, UINT_MAX - 30, <, UINT_MAX, i += 3, i)
LOOP(characters, 120, signed char, -60, <, 60, i++, i)
LOOP(bytes, 255, unsigned char, 0, <, 255, i++, i)
LOOP(unequal, 40, short, 20, !=, -20, i--, i)
LOOP(once, 1, long, 5, <=, 5, i += 1000, i)
LOOP(empty, 0, int, 0, <, 0, i++, i)
LOOP(empty_reversed, 0, long, 10, <, -10, i++, i)
LOOP(empty_unsigned, 0, size_t, 0, >, 0, i--, i)

int main(void) {
    size_down();
    size_down_by_7();
    pointer_up();
    pointer_down();
    near_the_top();
    down_from_the_top();
    across_the_sign_bit();
    huge_steps();
    long_extremes();
    down_from_long_max();
    up_to_int_max();
    down_to_int_min();
    negative_step();
    up_to_uint_max();
    characters();
    bytes();
    unequal();
    once();
    empty();
    empty_reversed();
    empty_unsigned();
}
