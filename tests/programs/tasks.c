/* OpenMP task graphs of known shape. The team's size comes from the environment. */
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "plant.h"

#define TEAM _Pragma("omp parallel") _Pragma("omp single")

static int a, b, c, sum;
static long amount;

/* With a seed in `amount`, tasks take random times, and so run in another order. */
static void jitter(void) {
    if (amount)
        usleep(random() % 1500);
}

/* Work 700 ms, of which 500 are on the critical path. */
SEPARATE void diamond(void) {
    TEAM {
#pragma omp task depend(out : a) /* @top */
        work(100);
#pragma omp task depend(in : a) depend(out : b) /* @left */
        work(300);
#pragma omp task depend(in : a) depend(out : c) /* @right */
        work(200);
#pragma omp task depend(in : b, c) /* @bottom */
        work(100);
        work(0);
    }
}

/* Six rounds of four tasks. In two of them, one takes `amount` longer. */
SEPARATE void rounds(void) {
    TEAM for (int round = 0; round < 6; round++) {
        for (volatile int i = 0; i < 4; i++) {
            long ms = 30 + (round % 3 == 1 && i == 2 ? amount : 0);
#pragma omp task /* @round */
            work(ms);
        }
#pragma omp taskwait
    }
}

/* A long task beside many short ones, which keep the other thread busy for longer. */
SEPARATE void hidden(void) {
    static int begun;
#pragma omp parallel num_threads(2)
#pragma omp single
    for (int i = 0; i < 61; i++) {
#pragma omp task
        {
            __atomic_store_n(&begun, 1, __ATOMIC_RELAXED);
            work(i == 0 ? 300 : 10);
        }
        for (int ms = 0; i == 0 && ms < 1000 && !__atomic_load_n(&begun, __ATOMIC_RELAXED); ms++)
            work(1);
    }
}

SEPARATE void in_barrier(void) {
    TEAM for (int i = 0; i < 4; i++) {
#pragma omp task
        work(200);
    }
}

SEPARATE void forking(void) {
    TEAM for (int i = 0; i < 2; i++) {
#pragma omp task
#pragma omp parallel
        work(200);
    }
}

SEPARATE void own_code(void) {
#pragma omp parallel
    for (int step = 0; step < 3; step++) {
#pragma omp task
        work(20);
#pragma omp taskwait
        work(omp_get_thread_num() == 2 ? 110 : 10);
#pragma omp barrier
    }
}

SEPARATE void chain(void) {
    TEAM for (int i = 0; i < 10; i++) {
#pragma omp task depend(inout : a) /* @link */
        work(30);
    }
}

SEPARATE void looped(void) {
    TEAM {
#pragma omp taskloop num_tasks(4) /* @taskloop */
        for (int i = 0; i < 4; i++) /* @taskloop-for */
            work(i == 1 ? 230 : 30);
        work(0);
    }
}

/* A taskwait awaits a child, and a taskgroup its descendants too. */
SEPARATE void family(void) {
    TEAM {
#pragma omp taskgroup
        {
#pragma omp task
            {
#pragma omp task
                work(200);
                work(0);
            }
#pragma omp taskwait
            work(100);
        }
        work(100);
    }
}

static void *fulfil(void *event) {
    work(100);
    omp_fulfill_event(*(omp_event_handle_t *)event);
    return NULL;
}

SEPARATE void detached(void) {
    pthread_t thread;
    omp_event_handle_t event = 0;
    TEAM {
#pragma omp task detach(event) depend(out : a)
        work(1);
        pthread_create(&thread, NULL, fulfil, &event);
#pragma omp task depend(in : a)
        work(1);
#pragma omp taskwait
        pthread_join(thread, NULL);
    }
}

SEPARATE void fulfilled_early(void) {
    omp_event_handle_t event = 0;
    TEAM {
#pragma omp task detach(event) depend(out : a)
        work(100);
        omp_fulfill_event(event);
#pragma omp task depend(in : a)
        work(100);
    }
}

SEPARATE void throttled(void) {
    TEAM {
#pragma omp task depend(out : a)
        work(400);
        /* By now the other thread has taken that one. */
        work(10);
        for (int i = 0; i < 200; i++) {
#pragma omp task depend(inout : a)
            a++;
        }
    }
}

static void descend(long levels) {
    if (levels > 0) {
#pragma omp task
        descend(levels - 1);
#pragma omp taskwait
    }
}

SEPARATE void abyss(void) {
    TEAM descend(amount);
}

SEPARATE void grains(void) {
    TEAM {
#pragma omp taskloop grainsize(amount)
        for (size_t i = 3000; i > 0; i -= 3)
            work(0);
    }
}

SEPARATE void cancelled(void) {
    TEAM {
#pragma omp taskgroup
        for (int i = 0; i < 200; i++) {
#pragma omp task
            {
                work(1);
#pragma omp cancel taskgroup if (i == 3)
            }
        }
        work(0);
    }
}

static void tree(int depth) {
    jitter();
    if (depth == 0)
        return;
#pragma omp task
    tree(depth - 1);
#pragma omp task final(depth == 2)
    tree(depth - 1);
#pragma omp taskwait
    jitter();
}

static void wander(int depth) {
    for (int i = 0; i < 2 && depth > 0; i++) {
#pragma omp task untied
        {
            jitter();
#pragma omp taskyield
            wander(depth - 1);
#pragma omp taskwait
        }
    }
}

/* One of everything. */
SEPARATE void medley(void) {
    static int grid[6][6];
    srandom(amount);
    TEAM {
        for (int i = 1; i < 6; i++)
            for (int j = 1; j < 6; j++) {
#pragma omp task depend(in : grid[i - 1][j], grid[i][j - 1]) depend(out : grid[i][j])
                grid[i][j] = (jitter(), grid[i - 1][j] + grid[i][j - 1]);
                jitter();
            }
#pragma omp task if (0) depend(in : grid[2][2])
        jitter();
#pragma omp taskwait
#pragma omp taskgroup
        {
#pragma omp task
            tree(4);
#pragma omp task
            wander(3);
        }
#pragma omp taskloop num_tasks(100)
        for (int i = 0; i < 100; i++)
            jitter();
#pragma omp task depend(out : a)
        jitter();
        for (int i = 0; i < 3; i++) {
#pragma omp task depend(mutexinoutset : a)
            jitter();
        }
#pragma omp task depend(in : a) depend(out : b)
        jitter();
#pragma omp taskwait depend(in : b)
#pragma omp task
        jitter();
        jitter();
    }
}

static void count(void) {
#pragma omp atomic
    sum++;
}

/* `amount` tasks in one graph, with no wait. */
SEPARATE void flood(void) {
    TEAM for (long i = 0; i < amount; i++) {
#pragma omp task
        count();
    }
}

/* `amount` tasks that are all pending at once. */
SEPARATE void backlog(void) {
    static _Atomic int is_released;
    TEAM {
#pragma omp task depend(out : a)
        while (!is_released)
            work(1);
        for (long i = 0; i < amount; i++) {
#pragma omp task depend(inout : a)
            count();
        }
        is_released = 1;
    }
}

/* Work 800 ms, in tasks that take turns at a lock. */
SEPARATE void locked(void) {
    TEAM for (int i = 0; i < 4; i++) {
#pragma omp task
#pragma omp critical
        work(200);
    }
}

/* Every thread works for 400 ms, and then one creates four tasks of 100 ms. */
SEPARATE void after_loop(void) {
#pragma omp parallel
    {
        work(400);
#pragma omp single
        for (int i = 0; i < 4; i++) {
#pragma omp task
            work(100);
        }
    }
}

/* Five even tasks, which take four threads two turns. */
SEPARATE void ragged(void) {
    TEAM for (int i = 0; i < 5; i++) {
#pragma omp task
        work(400);
    }
}

static int run(int argc, char **argv) {
    SCENARIO(diamond);
    SCENARIO(rounds);
    SCENARIO(hidden);
    SCENARIO(in_barrier);
    SCENARIO(forking);
    SCENARIO(own_code);
    SCENARIO(chain);
    SCENARIO(locked);
    SCENARIO(after_loop);
    SCENARIO(ragged);
    SCENARIO(looped);
    SCENARIO(family);
    SCENARIO(detached);
    SCENARIO(fulfilled_early);
    SCENARIO(throttled);
    SCENARIO(abyss);
    SCENARIO(grains);
    SCENARIO(cancelled);
    SCENARIO(medley);
    SCENARIO(flood);
    SCENARIO(backlog);
    return 2;
}

int main(int argc, char **argv) {
    amount = argc > 2 ? atol(argv[2]) : 0;
    int status = run(argc, argv);
    char line[256];
    for (FILE *file = fopen("/proc/self/status", "r"); file && fgets(line, sizeof line, file);)
        if (strncmp(line, "VmHWM:", 6) == 0)
            printf("%d %ld\n", sum + a + b + c, atol(line + 6));
    return status;
}
