/* What a thread has besides its variables: errno, the floating-point mode, the signal mask, and a
 * stack that can be unwound. */
#define _GNU_SOURCE
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>

#include "expect.h"

/* Behind calls, since the compiler takes the address of errno to be the same in every thread. */
static SEPARATE void mark(void) {
    *(volatile int *)&errno = EDOM;
}

static SEPARATE int marked(void) {
    int error = *(volatile int *)&errno;
    mark();
    return error == EDOM;
}

/* Counts the points at which errno has changed. The runtime may set it whenever it blocks or starts
 * a thread, so this is for a team of one. */
static long errno_changes(void) {
    long changes = 0;
    omp_lock_t lock;
    omp_nest_lock_t nestable;
#define LOOK() add(&changes, !marked())
    mark();
#pragma omp parallel num_threads(1)
    {
        LOOK();
#pragma omp for schedule(dynamic) ordered
        for (int i = 0; i < 3; i++) {
            LOOK();
#pragma omp ordered
            LOOK();
        }
        LOOK();
#pragma omp sections
        {
            LOOK();
#pragma omp section
            LOOK();
        }
#pragma omp single
        LOOK();
#pragma omp critical
        LOOK();
#pragma omp critical(named)
        LOOK();
#pragma omp barrier
        LOOK();
        omp_init_lock(&lock), omp_set_lock(&lock), omp_unset_lock(&lock), omp_destroy_lock(&lock);
        LOOK();
        omp_init_nest_lock(&nestable), omp_test_nest_lock(&nestable);
        omp_unset_nest_lock(&nestable), omp_destroy_nest_lock(&nestable);
        LOOK();
#pragma omp task depend(out : changes)
        LOOK();
#pragma omp taskwait
        LOOK();
#pragma omp taskloop num_tasks(2)
        for (int i = 0; i < 2; i++)
            LOOK();
#pragma omp task
        LOOK();
    }
    LOOK();
    return changes;
}

static void *errno_on_a_new_thread(void *changes) {
    *(long *)changes = errno_changes();
    return NULL;
}

/* Blocking leaves only these two values, so any other is the work of something else. */
static void errno_in_a_team(void) {
    long others = 0;
#pragma omp parallel num_threads(2)
    for (int round = 0; round < 50; round++) {
        mark();
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 4; i++) {
#pragma omp critical
            usleep(1);
        }
        int error = *(volatile int *)&errno;
        add(&others, error != EDOM && error != EAGAIN && error != EINTR);
    }
    SHOW(others);
}

static void errno_is_kept(void) {
    pthread_t thread;
    long changes = -1;
    SHOW(errno_changes());
    SHOW(errno_changes());
    CHECK(pthread_create(&thread, NULL, errno_on_a_new_thread, &changes) == 0);
    pthread_join(thread, NULL);
    SHOW(changes);
    errno_in_a_team();
}

/* A program that tests for inexact results, or traps on invalid ones, must see only its own. */
static void floating_point_state(void) {
#ifdef __x86_64__
    enum { FLAGS = 0x3f, TRAP_MASKS = 0x680, ROUND_UP = 0x4000 };
    unsigned before = __builtin_ia32_stmxcsr();
    unsigned chosen = (before & ~FLAGS & ~TRAP_MASKS) | ROUND_UP, inside = 0;
    __builtin_ia32_ldmxcsr(chosen);
#pragma omp parallel num_threads(1)
    {
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 100; i++) {
#pragma omp task
#pragma omp critical
            inside |= __builtin_ia32_stmxcsr() ^ chosen;
        }
    }
    unsigned after = __builtin_ia32_stmxcsr() ^ chosen;
    __builtin_ia32_ldmxcsr(before);
    SHOW(inside), SHOW(after);
#endif
}

static long blocked_signals(void) {
    sigset_t mask;
    long count = 0;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    for (int signal = 1; signal < 32; signal++)
        count += sigismember(&mask, signal);
    return count;
}

static long ticks;

static void tick(int signal) {
    add(&ticks, signal == SIGUSR1);
}

static void signals(void) {
    long differing = 0, at_first = blocked_signals(), sum = 0;
    struct sigaction action = {.sa_handler = tick};
    sigaction(SIGUSR1, &action, NULL);
#pragma omp parallel num_threads(2)
    {
        static pthread_t primary;
#pragma omp masked
        primary = pthread_self();
#pragma omp barrier
        add(&differing, blocked_signals() != at_first);
        /* Each signal is likely to find the primary thread asleep in the barrier. */
        for (int round = 1; round <= 10; round++) {
            if (omp_get_thread_num() == omp_get_num_threads() - 1) {
                usleep(100);
                pthread_kill(primary, SIGUSR1);
                await(&ticks, round);
                sum += round;
            }
#pragma omp barrier
        }
    }
    EXPECT(differing, 0), EXPECT(ticks, 10), EXPECT(sum, triangle(11));
}

/* Whether the unwinder gets from here to the frame that `caller` returns to. */
static SEPARATE int unwinds_to(void *caller) {
    void *frames[100];
    int count = backtrace(frames, 100);
    for (int i = 0; i < count; i++)
        if (frames[i] == caller)
            return 1;
    return 0;
}

static SEPARATE void backtraces(void) {
    void *caller = __builtin_return_address(0);
    long found = unwinds_to(caller);
#pragma omp parallel num_threads(2)
    {
        int primary = omp_get_thread_num() == 0;
        CHECK(unwinds_to(caller) == primary);
#pragma omp task if (0)
        add(&found, 10 * unwinds_to(caller));
#pragma omp task
        unwinds_to(caller);
    }
#pragma omp parallel num_threads(1)
#pragma omp taskloop num_tasks(2)
    for (int i = 0; i < 2; i++)
        add(&found, 100 * unwinds_to(caller));
    EXPECT(found, 211);
}

static void stack_size(void) {
    size_t size = 0;
    omp_set_dynamic(0);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) {
        pthread_attr_t attributes;
        pthread_getattr_np(pthread_self(), &attributes);
        pthread_attr_getstacksize(&attributes, &size);
        pthread_attr_destroy(&attributes);
    }
    SHOW(size >> 12);
}

int main(void) {
    errno_is_kept();
    floating_point_state();
    signals();
    backtraces();
    stack_size();
}
