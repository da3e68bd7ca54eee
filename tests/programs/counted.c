/* Known numbers of page faults and known CPU time, in known places. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <laggard.h>
#include <omp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "plant.h"

static void fault(long pages) {
    long page = sysconf(_SC_PAGESIZE);
    char *map = mmap(0, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(map, pages * page, MADV_NOHUGEPAGE);
    for (long at = 0; at < pages; at++) ((volatile char *)map)[at * page] = 1;
    munmap(map, pages * page);
}

static void regions(void) {
    LAGGARD_BEGIN("outer");
    fault(500);
    for (int round = 0; round < 100; round++) {
        LAGGARD_BEGIN("touch");
        fault(20);
        LAGGARD_END("touch");
        LAGGARD_BEGIN("idle");
        LAGGARD_END("idle");
    }
    LAGGARD_END("outer");
}

static void bursts(void) {
    LAGGARD_BEGIN("solve");
#pragma omp parallel num_threads(2)
    for (int round = 0; round < 5; round++) {
        fault(omp_get_thread_num() ? 900 : 300);
#pragma omp barrier
    }
    LAGGARD_END("solve");
}

/* Like a daemon, it closes everything. Its own file then takes every number. */
static void daemon_like(void) {
    LAGGARD_BEGIN("before");
    fault(300);
    LAGGARD_END("before");
    laggard_flush();
    int file = open("/proc/self/exe", O_RDONLY);
    for (int number = 64; number < 600; number++) dup2(file, number);
    LAGGARD_BEGIN("after");
    fault(300);
    LAGGARD_END("after");
    if (lseek(file, 0, SEEK_CUR) != 0) exit(3);
    for (int number = 64; number < 600; number++)
        if (fcntl(number, F_GETFD) < 0) exit(4);
}

static long long cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Regions much shorter than the time for which counters may go unread. Prints each one's CPU time. */
static void brief(void) {
    long long busy = 0, napping = 0;
    for (int round = 0; round < 200; round++) {
        for (int turn = 0; turn < 3; turn++) {
            LAGGARD_BEGIN("busy");
            long long start = cpu_ns(), now;
            while ((now = cpu_ns()) < start + 100000) {}
            busy += now - start;
            LAGGARD_END("busy");
        }
        long long start = cpu_ns();
        LAGGARD_BEGIN("nap");
        usleep(300);
        LAGGARD_END("nap");
        napping += cpu_ns() - start;
    }
    printf("%lld %lld\n", busy, napping);
}

/* This child runs no fork handler, and has none of its parent's rings. */
static void raw_forking(void) {
    int status;
    LAGGARD_BEGIN("parent");
    /* Some of these come while the collector, which is starting, holds a lock. */
    for (int child = 0; child < 200; child++) {
        if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
            LAGGARD_BEGIN("child");
            LAGGARD_END("child");
            LAGGARD_END("parent");
            _exit(0);
        }
        if (wait(&status) < 0 || status != 0) exit(3);
    }
    LAGGARD_END("parent");
}

static void forking(void) {
    LAGGARD_BEGIN("parent");
    fault(300);
    LAGGARD_END("parent");
    if (fork() == 0) {
        LAGGARD_BEGIN("child");
        fault(700);
        LAGGARD_END("child");
        exit(0);
    }
    wait(0);
}

SEPARATE static void spin(long ms) {
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (volatile int turn = 0; turn < 500000; turn++) {
        }
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < ms);
}

SEPARATE static void heavy(void) {
    LAGGARD_BEGIN("long");
    spin(600);
    LAGGARD_END("long");
}

SEPARATE static void light(void) {
    LAGGARD_BEGIN("short");
    spin(200);
    LAGGARD_END("short");
    LAGGARD_BEGIN("asleep");
    work(200);
    LAGGARD_END("asleep");
}

static void stacks(void) {
    heavy();
    light();
}

int main(int argc, char **argv) {
    SCENARIO(regions);
    SCENARIO(bursts);
    SCENARIO(daemon_like);
    SCENARIO(brief);
    SCENARIO(raw_forking);
    SCENARIO(forking);
    SCENARIO(stacks);
    return 2;
}
