/* pairs ROUNDS PAIRS OTF2_DIRECTORY VARIANT...
 *
 * Times empty regions across shared libraries. The variants take turns, PAIRS at a time, so that
 * they meet the same machine. Prints a line for each: its name, the median nanoseconds for a pair
 * on this thread, and the mean CPU nanoseconds for a pair over all threads. Ends with the peak
 * memory in KiB. */
#include <laggard.h>
#include <otf2/otf2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "floor.h"

enum { MAX_VARIANTS = 4 };

static OTF2_Archive *archive;
static OTF2_EvtWriter *writer;

static double now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static OTF2_FlushType always_flush(void *user, OTF2_FileType type, OTF2_LocationRef where, void *caller, bool last) {
    (void)user, (void)type, (void)where, (void)caller, (void)last;
    return OTF2_FLUSH;
}

static void open_otf2(const char *directory) {
    static const OTF2_FlushCallbacks callbacks = {.otf2_pre_flush = always_flush};
    archive = OTF2_Archive_Open(directory, "trace", OTF2_FILEMODE_WRITE, 1 << 20, 4 << 20,
                                OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(archive, &callbacks, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_Archive_OpenEvtFiles(archive);
    writer = OTF2_Archive_GetEvtWriter(archive, 0);
}

static void run(const char *variant, long pairs) {
    if (strcmp(variant, "floor") == 0)
        for (long i = 0; i < pairs; i++) {
            floor_event(0);
            floor_event(1);
        }
    else if (strcmp(variant, "literal") == 0)
        for (long i = 0; i < pairs; i++) {
            LAGGARD_BEGIN("empty");
            /* As a region's body would, this keeps the compiler from testing the flag only once. */
            __asm__ volatile("" ::: "memory");
            LAGGARD_END("empty");
        }
    else if (strcmp(variant, "string") == 0)
        for (long i = 0; i < pairs; i++) {
            laggard_begin("empty");
            laggard_end("empty");
        }
    else
        for (long i = 0; i < pairs; i++) {
            OTF2_EvtWriter_Enter(writer, NULL, ticks(), 0);
            OTF2_EvtWriter_Leave(writer, NULL, ticks(), 0);
        }
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static long peak_kib(void) {
    char line[256];
    long peak = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        sscanf(line, "VmHWM: %ld", &peak);
    return peak;
}

int main(int argc, char **argv) {
    int variants = argc - 4;
    if (variants < 1 || variants > MAX_VARIANTS)
        return 2;
    long rounds = atol(argv[1]), pairs = atol(argv[2]);
    char **names = argv + 4;
    double cpu[MAX_VARIANTS] = {0}, *wall = calloc(variants * rounds, sizeof *wall);

    for (long round = 0; round < rounds; round++)
        for (int v = 0; v < variants; v++) {
            double cpu_before = now(CLOCK_THREAD_CPUTIME_ID), before = now(CLOCK_MONOTONIC);
            int is_otf2 = strcmp(names[v], "otf2") == 0;
            if (is_otf2 && !writer)
                open_otf2(argv[3]);
            run(names[v], pairs);
            wall[v * rounds + round] = (now(CLOCK_MONOTONIC) - before) / pairs;
            if (round == rounds - 1 && is_otf2) {
                OTF2_Archive_CloseEvtWriter(archive, writer);
                OTF2_Archive_CloseEvtFiles(archive);
                OTF2_Archive_Close(archive);
            }
            cpu[v] += now(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
        }
    laggard_flush();
    double collector = laggard_enabled ? now(CLOCK_PROCESS_CPUTIME_ID) - now(CLOCK_THREAD_CPUTIME_ID) : 0;

    for (int v = 0; v < variants; v++) {
        int is_laggard = strcmp(names[v], "literal") == 0 || strcmp(names[v], "string") == 0;
        qsort(wall + v * rounds, rounds, sizeof *wall, ascending);
        printf("%s %f %f\n", names[v], wall[v * rounds + rounds / 2],
               (cpu[v] + (is_laggard ? collector : 0)) / rounds / pairs);
    }
    printf("peak %ld 0\n", peak_kib());
    return 0;
}
