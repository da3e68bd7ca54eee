/* Work that sleeps, and advances the package of the powercap tree as if it drew some power. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* As in the tests' max_energy_range_uj. */
#define RANGE_UJ 500000000LL

static inline double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

/* Only one thread of one process may draw power. The counter starts just before it wraps. */
static inline void burn(double watts, double ms) {
    static double joules = 490, last;
    static int counter = -1;
    const char *root = getenv("LAGGARD_POWERCAP_ROOT");
    char text[4096];
    double until = seconds() + ms / 1000;
    if (watts > 0 && root && counter < 0) {
        snprintf(text, sizeof text, "%s/intel-rapl:0/energy_uj", root);
        counter = open(text, O_WRONLY);
        last = seconds();
    }
    do {
        usleep(ms < 1 ? ms * 1000 : 1000);
        if (watts > 0 && counter >= 0) {
            double now = seconds();
            joules += watts * (now - last);
            last = now;
            int length = sprintf(text, "%09lld\n", (long long)(joules * 1e6) % RANGE_UJ);
            if (pwrite(counter, text, length, 0) != length)
                abort();
        }
    } while (seconds() < until);
}
