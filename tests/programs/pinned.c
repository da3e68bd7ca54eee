/* Two equal threads on the CPUs argv[1] and argv[2]. The collector's first flush takes 400 ms. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <laggard.h>
#include <omp.h>
#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "plant.h"

static atomic_int has_flushed;

static long cpu_ms(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

static void compute(long ms) {
    for (long until = cpu_ms() + ms; cpu_ms() < until;) {
    }
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    if (strstr(path, "/profile/") && !atomic_exchange(&has_flushed, 1))
        compute(400);
    return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    LAGGARD_BEGIN("start");
    LAGGARD_END("start");
#pragma omp parallel num_threads(2)
    {
        cpu_set_t own;
        CPU_ZERO(&own);
        CPU_SET(atoi(argv[1 + omp_get_thread_num()]), &own);
        sched_setaffinity(0, sizeof own, &own);
        /* The second sleeps instead, so that its length does not depend on having a core. */
        (omp_get_thread_num() == 0 ? compute : work)(1600);
    }
    return 0;
}
