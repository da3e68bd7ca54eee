/* Preloaded, it stalls the file system under $FROZEN for as long as the file $FREEZE exists. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "plant.h"

static void thaw(const char *path) {
    const char *frozen = getenv("FROZEN"), *flag = getenv("FREEZE");
    while (frozen && strncmp(path, frozen, strlen(frozen)) == 0 && access(flag, F_OK) == 0)
        work(10);
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    thaw(path);
    return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

int mkdir(const char *path, mode_t mode) {
    thaw(path);
    return syscall(SYS_mkdirat, AT_FDCWD, path, mode);
}
