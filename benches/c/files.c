/* Prints the nanoseconds that each call takes straight to libc, and those that liblaggard_io adds,
 * from alternating rounds. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 201, CALLS = 2000 };

struct way {
    ssize_t (*write)(int, const void *, size_t);
    ssize_t (*pread)(int, void *, size_t, off_t);
    size_t (*fwrite)(const void *, size_t, size_t, FILE *);
    int (*fprintf)(FILE *, const char *, ...);
    int (*stat)(const char *, struct stat *);
    int (*open)(const char *, int, ...);
    int (*close)(int);
};

static const char *const NAMES[] = {"write", "pread", "fwrite", "fprintf", "write to a pipe",
                                    "stat", "open and close", "stat, relative", "open, relative"};
static int null, self, ends[2];
static FILE *stream;
static const char *path, *relative;

static struct way find(void *in) {
    return (struct way){dlsym(in, "write"), dlsym(in, "pread"), dlsym(in, "fwrite"), dlsym(in, "fprintf"),
                        dlsym(in, "stat"),  dlsym(in, "open"),  dlsym(in, "close")};
}

static double round_ns(const struct way *way, int call) {
    char data[64] = {0};
    struct stat status;
    struct timespec from, to;
    clock_gettime(CLOCK_MONOTONIC, &from);
    for (int n = 0; n < CALLS; n++) {
        switch (call) {
        case 0: way->write(null, data, sizeof data); break;
        case 1: way->pread(self, data, sizeof data, n); break;
        case 2: way->fwrite(data, 1, 8, stream); break;
        case 3: way->fprintf(stream, "%d\n", n); break;
        case 4: way->write(ends[1], data, 0); break;
        case 5: way->stat(path, &status); break;
        case 6: way->close(way->open(path, O_RDONLY)); break;
        case 7: way->stat(relative, &status); break;
        default: way->close(way->open(relative, O_RDONLY));
        }
    }
    clock_gettime(CLOCK_MONOTONIC, &to);
    /* The collector catches up, so that no record is dropped, which would be cheaper. */
    usleep(500);
    return ((to.tv_sec - from.tv_sec) * 1e9 + (to.tv_nsec - from.tv_nsec)) / CALLS;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values) {
    qsort(values, ROUNDS, sizeof *values, ascending);
    return values[ROUNDS / 2];
}

int main(int count, char **arguments) {
    const struct way bare = find(dlopen("libc.so.6", RTLD_LAZY)), wrapped = find(RTLD_DEFAULT);
    path = realpath(arguments[count - 1], NULL);
    if (!path || chdir("/")) return 1;
    relative = path + 1;
    null = open("/dev/null", O_WRONLY), self = open(path, O_RDONLY), stream = fopen("/dev/null", "w");
    if (pipe(ends) || bare.write == wrapped.write) return 1;
    for (int call = 0; call < 9; call++) {
        double alone[ROUNDS], added[ROUNDS];
        for (int round = 0; round < ROUNDS; round++) {
            alone[round] = round_ns(&bare, call);
            added[round] = round_ns(&wrapped, call) - alone[round];
        }
        printf("%s, bare %f\n%s, added %f\n", NAMES[call], median(alone), NAMES[call], median(added));
    }
    return 0;
}
