/* Preloaded, it makes the first file that Laggard's collector puts in place take over a second. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>

#include "plant.h"

int rename(const char *from, const char *to) {
    static int calls;
    if (strstr(to, ".arrow") && calls++ == 0)
        work(1200);
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
