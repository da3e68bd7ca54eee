/* A file whose every write takes a known time: a named pipe with a reader that dawdles. */
#include <assert.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SLOW_BYTES = 8192, SLOW_MS = 40 };

/* Call it before MPI or OpenMP starts. The reader's calls are raw, so that they are not recorded. */
static int open_slow_file(const char *name) {
    assert(mkfifo(name, 0600) == 0);
    if (fork() == 0) {
        char block[SLOW_BYTES / 2];
        const long fd = syscall(SYS_openat, AT_FDCWD, name, O_RDONLY);
        struct pollfd readable = {(int)fd, POLLIN, 0};
        while (poll(&readable, 1, -1) == 1 && readable.revents & POLLIN) {
            usleep(SLOW_MS * 1000);
            syscall(SYS_read, fd, block, sizeof block);
            syscall(SYS_read, fd, block, sizeof block);
        }
        _exit(0);
    }
    const int fd = open(name, O_WRONLY);
    assert(fcntl(fd, F_SETPIPE_SZ, SLOW_BYTES / 2) > 0);
    return fd;
}
