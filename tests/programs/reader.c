// reader FILE PATTERN READS BYTES MICROS [cached|advised]: reads a file that is not in memory, and computes after each
// read. PATTERN is strided, backwards, seeking, sequential or random. Prints a digest, and the seconds.
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int count, char **arguments) {
    if (count < 6) return 2;
    const char *pattern = arguments[2];
    long reads = atol(arguments[3]), bytes = atol(arguments[4]), micros = atol(arguments[5]);
    int file = open(arguments[1], O_RDONLY);
    long stride = strcmp(pattern, "sequential") ? lseek(file, 0, SEEK_END) / reads : bytes;
    const char *how = count > 6 ? arguments[6] : "";
    if (strcmp(how, "cached")) posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    if (!strcmp(how, "advised")) posix_fadvise(file, 0, 0, POSIX_FADV_RANDOM);
    unsigned char *data = malloc(bytes);
    uint64_t digest = 0;
    double start = now();
    for (long at = 0; at < reads; at++) {
        long place = !strcmp(pattern, "random") ? random() % reads : at;
        long offset = stride * (strcmp(pattern, "backwards") ? place : reads - 1 - at);
        long got = strcmp(pattern, "seeking") ? pread(file, data, bytes, offset)
                                              : (lseek(file, offset, SEEK_SET), read(file, data, bytes));
        if (got != bytes) return 1;
        digest = digest * 1000003 + data[0] + data[bytes - 1];
        for (double until = micros ? now() + micros / 1e6 : 0; micros && now() < until;) {}
    }
    printf("%lx seconds %f\n", digest, now() - start);
}
