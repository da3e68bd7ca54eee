/* Work that keeps a CPU busy, in the caller's own code, so that samples fall there. */
#include <string.h>
#include <time.h>

#define KERNEL __attribute__((noinline)) void
#define SCENARIO(name)                           \
    if (argc > 1 && strcmp(argv[1], #name) == 0) \
    name()

/* Set by the second argument: the program then runs as its finding advises. */
static int is_mended;
static double turns_a_ms = 1e5;

static inline double cpu_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static inline __attribute__((always_inline)) void turn_for(double ms) {
    double x = 0;
    for (long left = ms * turns_a_ms; left > 0; left--)
        x = x * 0.999 + 1;
    volatile double sink = x;
    (void)sink;
}

/* The CPUs of a virtual machine differ in speed from moment to moment, which is a real imbalance. So
   all but the shortest work goes by the thread's clock. */
static inline __attribute__((always_inline)) void compute(double ms) {
    const double piece_ms = 0.25;
    for (double end_ms = ms > piece_ms ? cpu_ms() + ms : 0; ms > piece_ms; ms = end_ms - cpu_ms())
        turn_for(piece_ms);
    turn_for(ms);
}

static inline void prepare(int argc) {
    double least_ms = 1e9;
    for (int turn = 0; turn < 10; turn++) {
        double start_ms = cpu_ms();
        turn_for(1);
        double took_ms = cpu_ms() - start_ms;
        least_ms = took_ms < least_ms ? took_ms : least_ms;
    }
    turns_a_ms /= least_ms;
    is_mended = argc > 2;
}
