/* Work of a known length. It sleeps, so its length does not depend on having a core. */
#include <errno.h>
#include <string.h>
#include <time.h>

static inline void work(long ms) {
    struct timespec left = {ms / 1000, ms % 1000 * 1000000};
    while (ms > 0 && nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}

/* Calls the function whose name is the program's first argument. */
#define SCENARIO(name)                           \
    if (argc > 1 && strcmp(argv[1], #name) == 0) \
    return name(), 0

#define SEPARATE __attribute__((noinline))
