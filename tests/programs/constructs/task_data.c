/* What a task carries: nothing, every small size, over-aligned, variable and very large data. Each
 * goes to a deferred task, an undeferred one and a taskloop, in a team and outside one. */
#include <stdint.h>

#include "expect.h"

static long ran;

static SEPARATE void fill(void *data, size_t size) {
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)data)[i] = i * 7 + size;
}

static SEPARATE void intact(const void *data, size_t size) {
    for (size_t i = 0; i < size; i++)
        CHECK(((const unsigned char *)data)[i] == (unsigned char)(i * 7 + size));
}

/* A task's use of its copy. It spoils the copy, which no other task may then see. */
static SEPARATE void consume(void *data, size_t size, size_t alignment) {
    /* Clang 14 does not align a task's copies beyond a word. */
    CHECK(!GCC || (uintptr_t)data % alignment == 0);
    intact(data, size);
    memset(data, 0xee, size);
    add(&ran, 1);
}

/* The original is spoiled too, while deferred tasks may not yet have started. */
#define CARRY(name, alignment, ...)                                                    \
    static SEPARATE void name(void) {                                                  \
        __VA_ARGS__;                                                                   \
        for (int deferred = 0; deferred < 2; deferred++) {                             \
            fill(&data, sizeof data);                                                  \
            PRAGMA(omp task firstprivate(data) if (deferred))                          \
            consume(&data, sizeof data, alignment);                                    \
            PRAGMA(omp taskloop firstprivate(data) if (deferred) grainsize(1) nogroup) \
            for (int i = 0; i < 3; i++)                                                \
                consume(&data, sizeof data, alignment);                                \
            intact(&data, sizeof data);                                                \
            memset(&data, 0, sizeof data);                                             \
        }                                                                              \
        PRAGMA(omp taskwait)                                                           \
        EXPECT(ran, 8);                                                                \
        ran = 0;                                                                       \
    }

CARRY(one_byte, 1, char data)
CARRY(odd_bytes, 1, char data[13])
CARRY(one_word, 8, long data)
CARRY(two_words, 16, __int128 data)
CARRY(structure, 8, struct { double a; char b[91]; } data)
CARRY(line_aligned, 64, struct { _Alignas(64) char bytes[70]; } data)
CARRY(page_aligned, 4096, struct { _Alignas(4096) char bytes[10]; } data)
CARRY(large, 1, char data[100000])
CARRY(variable, 4, int data[VARIABLE(37)])
CARRY(variable_matrix, 8, double data[VARIABLE(30)][VARIABLE(101)])
CARRY(variable_aligned, 64, struct { _Alignas(64) char bytes[64]; } data[VARIABLE(3)])

static void nothing(void) {
    for (int deferred = 0; deferred < 2; deferred++) {
#pragma omp task if (deferred)
        add(&ran, 1);
    }
#pragma omp taskwait
    EXPECT(ran, 2);
    ran = 0;
}

/* Scalars are copied with no copy function, so the runtime's own copy must keep their alignment. */
static void vector(void) {
    typedef long Vector __attribute__((vector_size(16)));
    Vector pair = {unknown(3), 4};
    long double extended = unknown(5);
    char small = unknown(6);
    long result = 0;
#pragma omp task shared(result)
    result = (pair + pair)[0] + pair[1] * 10 + extended * 100 + small * 1000;
    pair[0] = extended = small = 0;
#pragma omp taskwait
    EXPECT(result, 6546);
}

static void every_size(void) {
#if GCC
    for (int size = 1; size <= 300; size++) {
        char data[size];
        fill(data, sizeof data);
#pragma omp task firstprivate(data) if (size % 5)
        consume(data, sizeof data, 1);
        intact(data, sizeof data);
    }
#pragma omp taskwait
    EXPECT(ran, 300);
    ran = 0;
#endif
}

static void defaults(void) {
    int copied = 1, together = 2, apart = 3;
#pragma omp task shared(together) private(apart)
    {
        apart = 30;
        together = apart + ++copied;
    }
#pragma omp taskwait
    EXPECT(copied, 1), EXPECT(together, 32), EXPECT(apart, 3);
#pragma omp task default(shared)
    copied = 10;
#pragma omp taskwait
    EXPECT(copied, 10);
}

static void everything(void) {
    nothing();
    one_byte();
    odd_bytes();
    one_word();
    two_words();
    structure();
    line_aligned();
    page_aligned();
    large();
    variable();
    variable_matrix();
    variable_aligned();
    vector();
    every_size();
    defaults();
}

int main(void) {
    everything();
#pragma omp parallel num_threads(1)
    everything();
#pragma omp parallel
#pragma omp single
    everything();
}
