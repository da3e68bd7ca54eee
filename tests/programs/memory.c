/* Memory used in known ways. usage: memory SCENARIO
 * Loops run for a set CPU time, so that they get as many samples on any machine. */
#define _GNU_SOURCE
#include <errno.h>
#include <laggard.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
enum { N = 2 << 20, SMALL = 1 << 16, HUGE_PAGE = 2 << 20 };

static double table[SMALL];
static volatile long counters[32] __attribute__((aligned(64)));

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

#define FOR_SECONDS(seconds) for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)

KEEP static void init(double *grid, long from, long to) {
    for (long i = from; i < to; i++) grid[i] = i; // @init
}

KEEP static void sweep(volatile double *grid, long from, long to) {
    for (long i = from; i < to; i += 8) grid[i] += 1;
}

/* Each of two threads uses its own half. */
KEEP static void relax(double *grid) {
    LAGGARD_BEGIN("relax");
#pragma omp parallel num_threads(2) // @relax
    {
        long from = omp_get_thread_num() * (N / 2);
        FOR_SECONDS(0.6) sweep(grid, from, from + N / 2);
    }
    LAGGARD_END("relax");
}

static void halves(int is_parallel, int is_tracked) {
    double *grid = aligned_alloc(HUGE_PAGE, N * sizeof *grid); // @grid
    if (is_tracked) laggard_track("grid", grid, sizeof *grid, N);
    LAGGARD_BEGIN("setup");
    if (is_parallel) {
#pragma omp parallel num_threads(2)
        init(grid, omp_get_thread_num() * (N / 2), (omp_get_thread_num() + 1) * (N / 2));
    } else {
        init(grid, 0, N);
    }
    LAGGARD_END("setup");
    relax(grid);
    laggard_flush();
    free(grid);
}

/* Far more faults than are sampled in full, and then a small array. */
static void storm(void) {
    enum { BYTES = 256 << 20 };
    char *pages = mmap(NULL, BYTES + SMALL, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, BYTES + SMALL, MADV_NOHUGEPAGE);
    laggard_track("large", pages, 1, BYTES);
    laggard_track("small", pages + BYTES, 1, SMALL);
    for (long at = 0; at < BYTES + SMALL; at += 4096) {
        if (at % (16 << 20) == 0) laggard_flush();
        if (at == BYTES) usleep(400000), laggard_flush();
        ((volatile char *)pages)[at] = 1;
    }
}

static void lingers(void) {
    LAGGARD_BEGIN("once");
    LAGGARD_END("once");
    laggard_flush();
    puts("ready");
    fflush(stdout);
    sleep(60);
}

/* One address has three owners in turn, and one array is touched but never used. */
static void kinds(void) {
    double local[SMALL / 4] = {0}, *block = calloc(SMALL, sizeof *block); // @block
    double *idle = malloc(N * sizeof *idle);
    laggard_track("idle", idle, sizeof *idle, N);
    for (long i = 0; i < N; i += 512) ((volatile double *)idle)[i] = 1;
    const char *names[] = {"early", "late"};
    for (int turn = 0; turn < 2; turn++) {
        laggard_track(names[turn], block, sizeof *block, SMALL);
        laggard_begin(names[turn]);
        FOR_SECONDS(0.2) sweep(block, 0, SMALL);
        laggard_end(names[turn]);
        laggard_untrack(block);
    }
    FOR_SECONDS(0.2) sweep(block, 0, SMALL);
    FOR_SECONDS(0.2) sweep(table, 0, SMALL);
    FOR_SECONDS(0.2) for (int i = 0; i < 16; i++) sweep(local, 0, SMALL / 4);
}

/* Two threads write `apart` words apart, in turns. */
static void sharing(int apart) {
#pragma omp parallel num_threads(2)
    for (int turn = 0; turn < 400; turn++) {
        volatile long *own = &counters[omp_get_thread_num() * apart];
        FOR_SECONDS(0.001) for (int i = 0; i < 5000; i++) __atomic_fetch_add(own, 1, __ATOMIC_RELAXED);
#pragma omp barrier
    }
}

static void reported(void) {
    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    laggard_track("pages", pages, 1, 8192);
    laggard_track("unused", table, sizeof *table, SMALL);
    laggard_track("absurd", pages + 8192, -1, -1);
    pages[0] = 1;
    for (int i = 0; i < 100; i++) laggard_access(pages + (i < 70 ? 0 : 4096), i < 10);
    laggard_access(NULL, 0);
}

static int forks(void) {
    int status;
    relax(calloc(N, sizeof(double)));
    if (fork() == 0) {
        LAGGARD_BEGIN("child");
        FOR_SECONDS(0.2) sweep(table, 0, SMALL);
        LAGGARD_END("child");
        exit(0);
    }
    return wait(&status) < 0 || status != 0;
}

/* Runs a command as a container's default policy would. */
static int refuse(char **command) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) ||
           execv(command[0], command);
}

int main(int argc, char **argv) {
    const char *scenario = argc > 1 ? argv[1] : "";
    if (!strcmp(scenario, "serial")) halves(0, 1);
    else if (!strcmp(scenario, "parallel")) halves(1, 1);
    else if (!strcmp(scenario, "untracked")) halves(0, 0);
    else if (!strcmp(scenario, "kinds")) kinds();
    else if (!strcmp(scenario, "sharing")) sharing(atoi(argv[2]));
    else if (!strcmp(scenario, "reported")) reported();
    else if (!strcmp(scenario, "lingers")) lingers();
    else if (!strcmp(scenario, "storm")) storm();
    else if (!strcmp(scenario, "forks")) return forks();
    else if (!strcmp(scenario, "refuse")) return refuse(argv + 2);
    else return 2;
    puts("done");
}
