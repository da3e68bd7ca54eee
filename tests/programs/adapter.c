/* Runtimes of POSIX threads that use the adapter interface, rightly and wrongly. */
#include <assert.h>
#include <laggard.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "plant.h"

static long amount;

static void on_threads(long count, void *(*body)(void *)) {
    pthread_t threads[4];
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, body, (void *)i);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* A pool of three runs twelve jobs. The last takes `amount` longer. */
static uint64_t jobs[12];

static void *serve(void *unused) {
    static atomic_int next;
    for (int at; (at = next++) < 12;) {
        laggard_task_begin(jobs[at]);
        work(30 + (at == 11 ? amount : 0));
        laggard_send(NULL, at);
        laggard_task_end(jobs[at]);
    }
    return unused;
}

static void pool(void) {
    for (int i = 0; i < 12; i++)
        jobs[i] = laggard_task_create("job");
    laggard_wait_begin("results");
    on_threads(3, serve);
    for (int i = 0; i < 12; i++)
        laggard_receive(NULL, i);
    laggard_wait_end();
}

/* Three threads share a loop. Member 1 takes `amount` longer. */
static uint64_t crew;
static pthread_barrier_t meeting;

static void *member(void *number) {
    laggard_team_enter(crew, (int)(long)number, 3);
    for (int step = 0; step < 5; step++) {
        laggard_loop_begin("rows", 300);
        work(20 + ((long)number == 1 ? amount : 0));
        laggard_loop_end();
        laggard_barrier_begin("sweep");
        pthread_barrier_wait(&meeting);
        laggard_barrier_end();
    }
    laggard_team_leave();
    return NULL;
}

static void team(void) {
    crew = laggard_team_create("crew");
    pthread_barrier_init(&meeting, NULL, 3);
    on_threads(3, member);
}

static void meet(void) {
    laggard_barrier_begin("sweep");
    pthread_barrier_wait(&meeting);
    laggard_barrier_end();
}

/* Three threads go to and fro between two teams. Member 1 is late in one round. */
static uint64_t other_crew;

static void *commute(void *number) {
    for (int round = 0; round < 10; round++) {
        laggard_team_enter(round % 2 ? other_crew : crew, (int)(long)number, 3);
        work((long)number == 1 && round == 4 ? 300 : 0);
        meet();
        laggard_team_leave();
    }
    return NULL;
}

/* Twice, with new threads. */
static void two_teams(void) {
    crew = laggard_team_create("crew"), other_crew = laggard_team_create("other crew");
    pthread_barrier_init(&meeting, NULL, 3);
    on_threads(3, commute);
    on_threads(3, commute);
}

/* Three threads run a task each before a barrier, three times. Member 1's is 200 ms longer. */
static void *work_in_tasks(void *number) {
    laggard_team_enter(crew, (int)(long)number, 3);
    for (int step = 0; step < 3; step++) {
        uint64_t task = laggard_task_create("job");
        laggard_task_begin(task);
        work((long)number == 1 ? 300 : 100);
        laggard_task_end(task);
        meet();
    }
    laggard_team_leave();
    return NULL;
}

static void team_of_tasks(void) {
    crew = laggard_team_create("crew");
    pthread_barrier_init(&meeting, NULL, 3);
    on_threads(3, work_in_tasks);
}

/* Two coroutines take turns, and one ends on another thread. A third reads what they write. */
static void *finish(void *unused) {
    laggard_task_switch(jobs[0]);
    work(100);
    laggard_task_end(jobs[0]);
    return unused;
}

static void fibres(void) {
    const char *names[] = {"ping", "pong", "sum"};
    for (int i = 0; i < 3; i++)
        jobs[i] = laggard_task_create(names[i]);
    for (int i = 0; i < 2; i++) {
        laggard_task_depend(jobs[i], &jobs[i], 1);
        laggard_task_depend(jobs[2], &jobs[i], 0);
    }
    for (int turn = 0; turn < 4; turn++) {
        laggard_task_switch(jobs[turn % 2]);
        work(50);
    }
    laggard_task_end(jobs[1]);
    on_threads(1, finish);
    laggard_task_begin(jobs[2]);
    work(100);
    laggard_task_end(jobs[2]);
}

/* Each mistake once, and then a region that must still be recorded. */
static void mistakes(void) {
    uint64_t task = laggard_task_create("once"), other = laggard_task_create("never");
    laggard_task_begin(0xdeadbeefcafe);
    laggard_task_begin(task);
    laggard_task_end(other);
    laggard_task_end(task);
    laggard_task_begin(task);
    laggard_task_end(task);
    laggard_receive(&task, 1);
    laggard_send(&task, 2);
    laggard_wait_end();
    laggard_loop_end();
    laggard_team_leave();
    laggard_barrier_end();
    laggard_team_enter(task, 0, 1);
    laggard_team_enter(laggard_team_create("crew"), 2, 2);
    LAGGARD_BEGIN("after");
    LAGGARD_END("after");
}

/* Calls at random, with handles that are right, stale, another thread's or made up. */
static void *babble(void *number) {
    static _Atomic uint64_t handles[8];
    unsigned seed = (unsigned)(amount * 4 + (long)number);
    for (int call = 0; call < 30000; call++) {
        int dice = rand_r(&seed), at = rand_r(&seed) % 8, small = rand_r(&seed) % 5 - 1;
        uint64_t handle = dice % 101 ? handles[at] : (uint64_t)dice * 0x9e3779b97f4a7c15;
        const char *name = (const char *[]){"a", "b", "", NULL}[at % 4];
        errno = EDOM;
        switch (dice % 18) {
        case 0: handles[at] = laggard_task_create(name); break;
        case 1: handles[at] = laggard_team_create(name); break;
        case 2: laggard_task_depend(handle, (void *)(long)small, at % 2); break;
        case 3: laggard_task_begin(handle); break;
        case 4: laggard_task_switch(small ? handle : 0); break;
        case 5: laggard_task_end(handle); break;
        case 6: laggard_send(NULL, small); break;
        case 7: laggard_receive(NULL, small); break;
        case 8: laggard_wait_begin(name); break;
        case 9: laggard_wait_end(); break;
        case 10: laggard_team_enter(handle, small, at % 4); break;
        case 11: laggard_team_leave(); break;
        case 12: laggard_barrier_begin(name); break;
        case 13: laggard_barrier_end(); break;
        case 14: laggard_loop_begin(name, handle); break;
        case 15: laggard_loop_end(); break;
        case 16: laggard_begin(name); break;
        default: laggard_end(name);
        }
        assert(errno == EDOM);
    }
    return NULL;
}

static void nonsense(void) {
    on_threads(4, babble);
    LAGGARD_BEGIN("after");
    LAGGARD_END("after");
}

/* `amount` of everything that is begun and never ended. */
static void leaks(void) {
    for (long i = 0; i < amount; i++) {
        uint64_t task = laggard_task_create("lost");
        laggard_task_depend(task, (void *)i, 1);
        laggard_send(NULL, i);
        if (i % 2)
            laggard_task_switch(task);
    }
    laggard_flush();
    char line[256];
    for (FILE *file = fopen("/proc/self/status", "r"); file && fgets(line, sizeof line, file);)
        if (strncmp(line, "VmHWM:", 6) == 0)
            printf("%ld\n", atol(line + 6));
}

int main(int argc, char **argv) {
    amount = argc > 2 ? atol(argv[2]) : 0;
    SCENARIO(pool);
    SCENARIO(team);
    SCENARIO(two_teams);
    SCENARIO(team_of_tasks);
    SCENARIO(fibres);
    SCENARIO(mistakes);
    SCENARIO(nonsense);
    SCENARIO(leaks);
    return 2;
}
