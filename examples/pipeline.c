/* A pipeline of three POSIX threads, described to Laggard through the adapter interface.
 *
 * Each stage is a task, and each item that passes through a queue is an edge. Sleeps stand in for
 * the work. The middle stage takes longer over every tenth item, and the others wait for it. The
 * argument is that delay in milliseconds: try 0. */
#include <laggard.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ITEMS = 40, ROOM = 2, WORK_MS = 5 };

/* From one thread to one other. */
typedef struct {
    sem_t filled, empty;
    int items[ROOM], head, tail;
} Queue;

static void await(sem_t *semaphore, const char *name) {
    laggard_wait_begin(name);
    while (sem_wait(semaphore) != 0) {
    }
    laggard_wait_end();
}

static void put(Queue *queue, int item) {
    await(&queue->empty, "queue full");
    queue->items[queue->tail++ % ROOM] = item;
    laggard_send(queue, item);
    sem_post(&queue->filled);
}

static int take(Queue *queue) {
    await(&queue->filled, "queue empty");
    int item = queue->items[queue->head++ % ROOM];
    laggard_receive(queue, item);
    sem_post(&queue->empty);
    return item;
}

typedef struct {
    const char *name;
    Queue *from, *to;
    long delay_ms;
    uint64_t task;
    pthread_t thread;
} Stage;

static void *run(void *argument) {
    Stage *stage = argument;
    laggard_task_begin(stage->task);
    for (int n = 0; n < ITEMS; n++) {
        int item = stage->from ? take(stage->from) : n;
        laggard_set_int("item", item);
        long ms = WORK_MS + (item % 10 == 5 ? stage->delay_ms : 0);
        nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000}, NULL);
        if (stage->to)
            put(stage->to, item);
    }
    laggard_task_end(stage->task);
    return NULL;
}

int main(int argc, char **argv) {
    static Queue queues[2];
    for (int i = 0; i < 2; i++)
        if (sem_init(&queues[i].filled, 0, 0) != 0 || sem_init(&queues[i].empty, 0, ROOM) != 0)
            return EXIT_FAILURE;
    Stage stages[] = {
        {.name = "read", .to = &queues[0]},
        {.name = "filter", .from = &queues[0], .to = &queues[1], .delay_ms = argc > 1 ? atol(argv[1]) : 100},
        {.name = "write", .from = &queues[1]},
    };
    for (int i = 0; i < 3; i++) {
        stages[i].task = laggard_task_create(stages[i].name);
        if (pthread_create(&stages[i].thread, NULL, run, &stages[i]) != 0)
            return EXIT_FAILURE;
    }
    for (int i = 0; i < 3; i++)
        pthread_join(stages[i].thread, NULL);
    printf("%d items passed\n", ITEMS);
    return EXIT_SUCCESS;
}
