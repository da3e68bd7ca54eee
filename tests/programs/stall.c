/* Preloaded, it makes the first file that Laggard's collector puts in place take over a second. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

#include "plant.h"

static void stall_once(const char *path) {
    static int calls;
    if (strstr(path, ".arrow") && calls++ == 0)
        work(1200);
}

int rename(const char *from, const char *to) {
    stall_once(to);
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

/* Ranks add to their host's files instead. */
int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    if (strstr(path, "@ranks."))
        stall_once(path);
    return openat(AT_FDCWD, path, flags, mode);
}
