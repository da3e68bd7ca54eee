/* Ways for a program to end other than by returning from `main`. The argument chooses one. */
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

#include "expect.h"

static void team(void) {
    long sum = 0;
#pragma omp parallel for num_threads(2) schedule(dynamic) reduction(+ : sum)
    for (int i = 0; i < 30; i++)
        sum += i;
    EXPECT(sum, triangle(30));
}

static void farewell(void) {
    puts("farewell");
}

/* The other thread is waiting at the barrier by then. */
static void exit_from(int thread) {
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == thread) {
            work(5);
            exit(3);
        }
#pragma omp barrier
        puts("not reached");
    }
}

static void exit_in_primary(void) {
    exit_from(0);
}

static void exit_in_worker(void) {
    exit_from(1);
}

static void exit_in_task(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
#pragma omp taskgroup
    {
#pragma omp task
        {
#pragma omp task if (0)
            exit(4);
        }
    }
}

/* The other thread is waiting for the section by then. */
static void exit_in_critical(void) {
#pragma omp parallel num_threads(2)
#pragma omp critical
    {
        work(5);
        exit(5);
    }
}

/* The other thread is still calling the runtime. */
static void exit_while_busy(void) {
#pragma omp parallel num_threads(2)
    for (;;) {
        if (omp_get_thread_num() == 0) {
            work(5);
            exit(6);
        }
#pragma omp task if (0)
#pragma omp critical
        unknown(0);
    }
}

static void team_at_exit(void) {
    atexit(team);
    exit(7);
}

static void *straggle(void *main_thread) {
    pthread_join(*(pthread_t *)main_thread, NULL);
    team();
    return NULL;
}

static void main_leaves(void) {
    static pthread_t self, thread;
    self = pthread_self();
    CHECK(pthread_create(&thread, NULL, straggle, &self) == 0);
    pthread_exit(NULL);
}

static void abort_in_task(void) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    fflush(stdout);
#pragma omp parallel num_threads(2)
#pragma omp single
#pragma omp task
    abort();
}

static void fatal_error(void) {
#if GCC
#pragma omp parallel num_threads(2)
#pragma omp single
    {
#pragma omp error at(execution) severity(fatal) message("as the program asked")
    }
#endif
}

int main(int argc, char **argv) {
    atexit(farewell);
    team();
    SCENARIO(exit_in_primary);
    SCENARIO(exit_in_worker);
    SCENARIO(exit_in_task);
    SCENARIO(exit_in_critical);
    SCENARIO(exit_while_busy);
    SCENARIO(team_at_exit);
    SCENARIO(main_leaves);
    SCENARIO(abort_in_task);
    SCENARIO(fatal_error);
    return 2;
}
