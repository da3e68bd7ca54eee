/* Detached tasks, whose event the runtime writes into the first word of the task's data. */
#include <pthread.h>

#include "expect.h"

/* libomp 14 fails on a detached task in a team of one, so Clang's teams have two threads. */
#if GCC
#define ONE_OF_A_TEAM PRAGMA(omp parallel) PRAGMA(omp single)
#else
#define ONE_OF_A_TEAM PRAGMA(omp parallel num_threads(2)) PRAGMA(omp single)
#endif

static void by_the_creator(void) {
    long body = 0, fulfilled = 0, successor = 0;
    ONE_OF_A_TEAM {
        omp_event_handle_t event;
#pragma omp task detach(event) depend(out : body)
        add(&body, 1);
#pragma omp task depend(in : body)
        successor = load(&body) + load(&fulfilled);
        work(2);
        add(&fulfilled, 10);
        omp_fulfill_event(event);
    }
    EXPECT(successor, 11);
}

/* The task reads the event from its own copy of the data, beside other values. */
static void fulfil_inside(int deferred, long *sum) {
    omp_event_handle_t event = 0;
    long before = unknown(100), after = unknown(20);
#pragma omp task detach(event) firstprivate(before, after) if (deferred)
    {
        add(sum, before + after);
        omp_fulfill_event(event);
    }
}

static void by_the_task(void) {
    long sum = 0;
    ONE_OF_A_TEAM {
        for (int i = 0; i < 400; i++)
            fulfil_inside(!GCC || i % 4, &sum);
#pragma omp taskwait
        EXPECT(load(&sum), 400 * 120);
    }
#if GCC
    fulfil_inside(1, &sum);
#pragma omp taskwait
    EXPECT(sum, 401 * 120);
#endif
}

/* The array needs a copy function, which must run after the event is written. */
static void with_a_copy_function(void) {
    long sum = 0;
    ONE_OF_A_TEAM {
        int array[VARIABLE(9)];
        omp_event_handle_t event;
        for (int i = 0; i < 3; i++) {
            array[8] = i + 1;
#pragma omp task detach(event) firstprivate(array) if (!GCC || i != 1)
            {
                add(&sum, array[8]);
                omp_fulfill_event(event);
            }
        }
    }
    EXPECT(sum, 6);
}

static void by_another_task(void) {
    long sum = 0;
    ONE_OF_A_TEAM {
#pragma omp taskgroup
        for (int i = 0; i < 10; i++) {
            omp_event_handle_t event;
#pragma omp task detach(event)
            add(&sum, 1);
#pragma omp task firstprivate(event)
            {
                add(&sum, 100);
                omp_fulfill_event(event);
            }
        }
        EXPECT(load(&sum), 1010);
    }
}

struct request {
    pthread_t thread;
    omp_event_handle_t event;
    long done;
};

static void *serve(void *argument) {
    struct request *request = argument;
    work(2);
    add(&request->done, 1);
    omp_fulfill_event(request->event);
    return NULL;
}

static void by_a_foreign_thread(int deferred) {
    struct request request = {0};
    ONE_OF_A_TEAM {
        omp_event_handle_t event;
#pragma omp task detach(event) if (deferred)
        {
            request.event = event;
            CHECK(pthread_create(&request.thread, NULL, serve, &request) == 0);
        }
#pragma omp taskwait
        EXPECT(load(&request.done), 1);
        pthread_join(request.thread, NULL);
    }
}

int main(void) {
    if (!GCC)
        omp_set_dynamic(0);
    by_the_creator();
    by_the_task();
    with_a_copy_function();
    by_another_task();
    by_a_foreign_thread(1);
    if (GCC)
        by_a_foreign_thread(0);
}
