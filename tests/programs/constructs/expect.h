/* How these programs tell their results. All that they print is the same in every run. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../plant.h"

/* The major version of GCC. Clang defines __GNUC__ too, but is 0 here. */
#ifdef __clang__
#define GCC 0
#pragma clang diagnostic ignored "-Wsign-compare" /* About its own code for a taskloop. */
#pragma clang diagnostic ignored "-Wpass-failed"  /* About a simd loop that it cannot vectorise. */
#else
#define GCC __GNUC__
#endif

#define PRAGMA(...) _Pragma(#__VA_ARGS__)

/* Prints a value that is the runtime's own choice. Only the comparison of two runs checks it. */
#define SHOW(value) printf("%s: %s = %lld\n", __func__, #value, (long long)(value))

/* Prints a value that the specification fixes, and ends the program if it is wrong. */
#define EXPECT(value, wanted) \
    expect(__func__, __LINE__, #value, (long long)(value), (long long)(wanted))

/* Ends the program unless the condition holds. It prints nothing else, so any thread may use it. */
#define CHECK(condition) ((condition) ? (void)0 : fail(__func__, __LINE__, #condition))

static SEPARATE void fail(const char *function, int line, const char *what) {
    fflush(stdout);
    fprintf(stderr, "wrong in %s, line %d: %s\n", function, line, what);
    _exit(1);
}

static inline void expect(const char *function, int line, const char *what, long long value,
                          long long wanted) {
    printf("%s: %s = %lld\n", function, what, value);
    if (value != wanted)
        fail(function, line, what);
}

/* A deadlock ends in SIGALRM, and leaves no process behind. */
__attribute__((constructor)) static void limit_time(void) {
    alarm(30);
}

/* Hides a constant from the compiler, which would choose another entry point for it. */
static inline long unknown(long value) {
    volatile long hidden = value;
    return hidden;
}

/* The length of an array: variable, except for Clang, which refuses that in several clauses. */
#if GCC
#define VARIABLE(length) unknown(length)
#else
#define VARIABLE(length) (length)
#endif

/* Atomic without OpenMP, so that counting adds no construct to the one being tried. */
static inline long add(long *counter, long amount) {
    return __atomic_add_fetch(counter, amount, __ATOMIC_SEQ_CST);
}

static inline long load(const long *counter) {
    return __atomic_load_n(counter, __ATOMIC_SEQ_CST);
}

/* Waits for another thread, leaving it the core. */
static inline void await(const long *counter, long least) {
    while (load(counter) < least)
        usleep(50);
}

/* 0 + 1 + ... + (n - 1). */
static inline long triangle(long n) {
    return n * (n - 1) / 2;
}

/* False where the size of a team follows the machine's load, and so must not be printed. */
static inline int teams_are_fixed(void) {
    return !omp_get_dynamic();
}
