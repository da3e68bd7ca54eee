/* Two threads that lose time in one way each. With a second argument, the loss is mended. */
#define _GNU_SOURCE
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include "busy.h"

enum { STEPS = 100 };

KERNEL forces(double ms) { compute(ms); }
KERNEL walls(double ms) { compute(ms * 1.001); }
KERNEL rebuild_index(double ms) { compute(ms * 1.002); } /* @rebuild */

static void even(void) {
    for (int step = 0; step < STEPS; step++) {
#pragma omp parallel
        forces(6);
    }
}

static void serial(void) {
    for (int step = 0; step < STEPS; step++) {
#pragma omp parallel if (is_mended)
        rebuild_index(6.0 / omp_get_num_threads());
#pragma omp parallel
        forces(1);
    }
}

static void gaps(void) {
    for (int step = 0; step < STEPS; step++) {
        if (!is_mended)
            rebuild_index(6);
#pragma omp parallel
        forces(is_mended ? 4 : 1);
    }
}

static void extra_function(void) {
    for (int step = 0; step < STEPS; step++) {
#pragma omp parallel
        {
            forces(3);
            walls(is_mended ? 2 : 4 * omp_get_thread_num());
        }
    }
}

static void faults(void) {
    enum { COUNT = 8 << 20 };
    double *scratch = NULL;
    for (int step = 0; step < 30; step++) {
        if (!scratch) {
            scratch = mmap(NULL, COUNT * sizeof *scratch, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            madvise(scratch, COUNT * sizeof *scratch, MADV_NOHUGEPAGE);
        }
#pragma omp parallel for
        for (int at = 0; at < COUNT; at++)
            scratch[at] = at + step; /* @touch */
        if (!is_mended) {
            munmap(scratch, COUNT * sizeof *scratch);
            scratch = NULL;
        }
    }
}

static void locked(void) {
#pragma omp parallel
    for (int step = 0; step < STEPS; step++) {
        if (is_mended) {
            forces(3);
            continue;
        }
#pragma omp critical
        forces(3);
#pragma omp barrier
    }
}

/* Two million iterations, of which the second half is slower. */
static void tiny_iterations(void) {
    enum { COUNT = 1 << 21 };
    omp_set_schedule(omp_sched_static, 0);
    if (is_mended)
        omp_set_schedule(omp_sched_dynamic, atoi(getenv("CHUNK")));
    for (int step = 0; step < 30; step++) {
#pragma omp parallel for schedule(runtime)
        for (int at = 0; at < COUNT; at++)
            compute(at < COUNT / 2 ? 0 : 20e-6);
    }
}

/* Thread 1 does less, but only once thread 0 lets it. */
static void spinning(void) {
    static _Atomic int ready;
    for (int step = 1; step <= 40; step++) {
#pragma omp parallel
        if (omp_get_thread_num() == 0) {
            forces(10);
            ready = step;
        } else {
            while (ready != step) { /* @spin */
            }
            forces(4);
        }
    }
}

/* The threads work in turn, and neither is late. */
static void flushing(void) {
    static int turn;
#pragma omp parallel
    for (int step = omp_get_thread_num(); step < 2 * STEPS; step += 2) {
        while (turn != step) {
#pragma omp flush
        }
        forces(3);
        turn = step + 1;
#pragma omp flush
    }
}

/* Thread 1 alone makes system calls. */
static void late_in_kernel(void) {
    for (int step = 0; step < STEPS; step++) {
#pragma omp parallel
        {
            forces(1);
            for (double end_ms = cpu_ms() + 5 * omp_get_thread_num(); cpu_ms() < end_ms;) {
                char bytes[1 << 16];
                if (getrandom(bytes, sizeof bytes, 0) < 0)
                    abort();
            }
        }
    }
}

/* Thread 1 alone touches new huge pages. */
static void huge_faults(void) {
    enum { BYTES = 64 << 20 };
    for (int step = 0; step < 60; step++) {
        char *pages = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(pages, BYTES, MADV_HUGEPAGE);
#pragma omp parallel
        {
            forces(2);
            for (int at = 0; at < BYTES * omp_get_thread_num(); at += 4096)
                pages[at] = 1;
        }
        munmap(pages, BYTES);
    }
}

/* Both threads read equally many numbers, but those of thread 1 are not in the cache. */
static void scattered(void) {
    enum { COUNT = 1 << 24, USED = 1 << 21 };
    double *values = malloc(COUNT * sizeof *values), sum = 0;
    int *places = malloc(USED * sizeof *places);
    for (int at = 0; at < COUNT; at++)
        values[at] = 1;
    for (int at = 0; at < USED; at++)
        places[at] = at < USED / 2 ? at : rand() % COUNT;
    for (int step = 0; step < 150; step++) {
#pragma omp parallel for schedule(static) reduction(+ : sum)
        for (int at = 0; at < USED; at++)
            sum += values[places[at]];
    }
    exit(sum != 150.0 * USED);
}

static void tiny_regions(void) {
    for (int step = 0; step < 600000; step++) {
#pragma omp parallel
        forces(50e-6);
    }
}

static void setup(void) {
    rebuild_index(600);
#pragma omp parallel
    forces(200);
}

/* As in MPI_Init, the thread first sleeps too often to be sampled. */
static void restless_setup(void) {
    for (double end = omp_get_wtime() + 0.15; omp_get_wtime() < end;)
        usleep(20);
    setup();
}

static void asleep(void) {
    for (int step = 0; step < STEPS; step++) {
        usleep(4000);
#pragma omp parallel
        forces(2);
    }
}

static void small_chunks(void) {
    static double field[1 << 20];
    omp_set_schedule(is_mended ? omp_sched_static : omp_sched_dynamic, 0);
    for (double end_ms = cpu_ms() + 500; cpu_ms() < end_ms;) {
#pragma omp parallel for schedule(runtime) /* @chunks */
        for (int at = 0; at < 1 << 20; at++)
            field[at] = field[at] * 0.5 + at;
    }
}

static void few_iterations(void) {
    for (int step = 0; step < STEPS; step++) {
#pragma omp parallel for schedule(dynamic)
        for (int at = 0; at < 3; at++)
            forces(2);
    }
}

static void system_calls(void) {
#pragma omp parallel
    for (double end_ms = cpu_ms() + 500; cpu_ms() < end_ms;) {
        char bytes[1 << 16];
        if (getrandom(bytes, sizeof bytes, 0) < 0)
            abort();
    }
}

/* Of each step's four tasks, the last has more to do. */
static void late_task(void) {
#pragma omp parallel
#pragma omp single
    for (int step = 0; step < 20; step++) {
        for (int at = 0; at < 4; at++) {
#pragma omp task
            {
                forces(8);
                walls(at == 3 ? 32 : 0);
            }
        }
#pragma omp taskwait
    }
}

static void *brief_worker(void *is_second) {
    forces(is_mended ? 4 : 2);
    walls(is_second && !is_mended ? 4 : 0);
    return NULL;
}

static void *long_worker(void *nothing) {
    forces(200);
    return nothing;
}

static void run_two(void *(*worker)(void *)) {
    pthread_t threads[2];
    for (int at = 0; at < 2; at++)
        pthread_create(&threads[at], NULL, worker, at ? threads : NULL);
    for (int at = 0; at < 2; at++)
        pthread_join(threads[at], NULL);
}

static void plain_brief(void) {
    for (int step = 0; step < STEPS; step++)
        run_two(brief_worker);
}

/* It starts more threads than are recorded, and works beside each. */
static void *helper(void *nothing) {
    forces(0.5);
    return nothing;
}

static void plain_stream(void) {
    for (int step = 0; step < 1500; step++) {
        pthread_t thread;
        pthread_create(&thread, NULL, helper, NULL);
        helper(NULL);
        pthread_join(thread, NULL);
    }
}

static void plain_setup(void) {
    rebuild_index(600);
    run_two(long_worker);
}

static pthread_barrier_t barrier;

static void *plain_worker(void *is_second) {
    for (int step = 0; step < STEPS; step++) {
        forces(1.5);
        walls(is_mended ? 2.25 : is_second ? 4.5 : 0);
        pthread_barrier_wait(&barrier);
    }
    if (is_second)
        pthread_exit(NULL);
    return NULL;
}

static _Atomic int turns[2];

static void *spinning_worker(void *is_second) {
    for (int step = 1; step <= STEPS; step++) {
        forces(is_second ? 6 : 1.5);
        turns[!!is_second] = step;
        while (turns[!is_second] < step) {
        }
    }
    return NULL;
}

static void plain_spinning(void) { run_two(spinning_worker); }

static void plain(void) {
    pthread_t other;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&other, NULL, plain_worker, &barrier);
    plain_worker(NULL);
    pthread_join(other, NULL);
}

int main(int argc, char **argv) {
    prepare(argc);
    SCENARIO(even);
    SCENARIO(serial);
    SCENARIO(gaps);
    SCENARIO(extra_function);
    SCENARIO(faults);
    SCENARIO(locked);
    SCENARIO(tiny_iterations);
    SCENARIO(spinning);
    SCENARIO(flushing);
    SCENARIO(late_in_kernel);
    SCENARIO(huge_faults);
    SCENARIO(scattered);
    SCENARIO(tiny_regions);
    SCENARIO(setup);
    SCENARIO(restless_setup);
    SCENARIO(asleep);
    SCENARIO(small_chunks);
    SCENARIO(few_iterations);
    SCENARIO(system_calls);
    SCENARIO(late_task);
    SCENARIO(plain);
    SCENARIO(plain_brief);
    SCENARIO(plain_stream);
    SCENARIO(plain_setup);
    SCENARIO(plain_spinning);
}
