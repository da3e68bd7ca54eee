/* Constructs outside any parallel region: before the runtime has made a team, inside one, after it,
 * on a thread that the runtime has never seen, and before and after `main`. */
#include <pthread.h>

#include "expect.h"

static long sum, reduced;
static int last;

static void loops(void) {
    size_t n = unknown(10);
#pragma omp for
    for (int i = 0; i < 10; i++)
        add(&sum, i);
#pragma omp for schedule(dynamic, 3) nowait
    for (int i = 0; i < 10; i++)
        add(&sum, i);
#pragma omp for schedule(runtime) lastprivate(conditional : last)
    for (size_t i = 0; i < n; i++)
        if (i < 5)
            last = i;
#pragma omp for schedule(guided) ordered
    for (int i = 0; i < 10; i++) {
#pragma omp ordered
        add(&sum, i);
    }
    CHECK(last == 4 || !GCC); /* Clang 14 loses the value. */
}

static void blocks(void) {
    int copied = 0;
#pragma omp sections
    {
#pragma omp section
        add(&sum, 100);
#pragma omp section
        add(&sum, 200);
    }
#pragma omp single nowait
    add(&sum, 1000);
#pragma omp single copyprivate(copied)
    copied = 5;
    CHECK(copied == 5);
#pragma omp critical
    add(&sum, 0);
#pragma omp barrier
}

static void tasks(void) {
#pragma omp single
    {
#pragma omp task depend(out : sum)
        add(&sum, 10000);
#pragma omp task depend(in : sum)
        add(&sum, 20000);
#pragma omp taskyield
#pragma omp taskwait depend(in : sum)
#pragma omp taskwait
#pragma omp taskgroup
        {
#pragma omp task untied
            add(&sum, 40000);
        }
#pragma omp taskloop num_tasks(3)
        for (int i = 0; i < 10; i++)
            add(&sum, i);
    }
}

static void task_reductions(void) {
#pragma omp for reduction(task, + : reduced) schedule(dynamic)
    for (int i = 0; i < 10; i++) {
#pragma omp task in_reduction(+ : reduced)
        reduced += i;
    }
#pragma omp single
#pragma omp taskgroup task_reduction(+ : reduced)
    {
#pragma omp task in_reduction(+ : reduced)
        reduced += 100;
    }
}

static void everything(void) {
    loops();
    blocks();
    tasks();
}

static void verify(const char *where) {
    printf("%s: %ld\n", where, sum);
    CHECK(sum == 71300 + 4 * triangle(10));
    sum = 0;
}

static void *alone(void *where) {
    everything();
    verify(where);
    return NULL;
}

/* For a task reduction libgomp makes up a team of one thread, which stays. It would free any later
 * team of that thread too early, so this has a thread to itself. */
static void *alone_with_reductions(void *where) {
    task_reductions();
    return alone(where);
}

static void on_a_new_thread(void *(*function)(void *), char *where) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, where) == 0);
    pthread_join(thread, NULL);
}

static void in_a_team(const char *where) {
#pragma omp parallel
    everything();
    verify(where);
}

__attribute__((constructor)) static void before_main(void) {
    alone("before main");
    in_a_team("in a team before main");
}

__attribute__((destructor)) static void after_main(void) {
    alone("after main");
    in_a_team("in a team after main");
}

int main(void) {
    in_a_team("in a team");
    alone("after a team");
    on_a_new_thread(alone, "on a new thread");
    on_a_new_thread(alone_with_reductions, "after task reductions");
    EXPECT(reduced, 145);
#pragma omp parallel
    task_reductions();
    EXPECT(reduced, 290);
}
