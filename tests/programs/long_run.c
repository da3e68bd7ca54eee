/* Steady programs with rare anomalies, regions of known power, and checkpoints of known cost. */
#include <laggard.h>
#include <pthread.h>
#ifdef _OPENMP
#include <omp.h>
#endif

#include "burn.h"
#include "plant.h"

static void step(int number, double watts, double ms) {
    laggard_set_int("step", number);
    LAGGARD_BEGIN("step");
    LAGGARD_BEGIN("solve");
    burn(watts, ms);
    LAGGARD_END("solve");
    LAGGARD_END("step");
}

static void steady(void) {
    for (int number = 0; number < 1000; number++)
        step(number, 100, 0.3);
}

static void slow(void) {
    for (int number = 0; number < 3000; number++) {
        if (number == 2000)
            laggard_trigger("residual \033[2J grew");
        step(number, 100, number == 1000 ? 400 : 0.2);
    }
}

/* Prints the first step of the spike. */
static void spike(void) {
    double start = seconds(), from = 0;
    for (int number = 0; seconds() < start + 8; number++) {
        if (!from && seconds() > start + 2)
            from = seconds(), printf("%d\n", number);
        step(number, seconds() < from + 0.03 ? 3000 : 100, 0.5);
    }
}

/* One outer region is slow because it has 1,000 steps. */
static void crowded(void) {
    for (int number = 0; number < 50; number++) {
        LAGGARD_BEGIN("outer");
        for (int inner = 0; inner < (number == 40 ? 1000 : 1); inner++)
            step(inner, 0, 0.3);
        LAGGARD_END("outer");
    }
}

static void noisy(void) {
    for (int number = 0; number < 20000; number++) {
        step(number, 0, 0);
        laggard_trigger("again");
    }
}

static void endless(void) {
    for (int number = 0; access("stop", F_OK) != 0 && number < 60000; number++)
        step(number, 0, 1);
}

/* The last of four threads draws 100 W for 2 s. The others end long before it first reports. */
static void *uneven(void *is_last) {
    laggard_begin(is_last ? "long" : "short");
    burn(is_last ? 100 : 0, is_last ? 2000 : 1000);
    laggard_end(is_last ? "long" : "short");
    return NULL;
}

#ifdef _OPENMP
static void late(void) {
    for (int number = 0; number < 1500; number++) {
#pragma omp parallel num_threads(3)
        burn(0, number == 700 && omp_get_thread_num() == 2 ? 400 : 0.1);
    }
}

static void twice(void) {
    for (int number = 0; number < 500; number++) {
        if (number == 100 || number == 400)
            laggard_trigger("now");
#pragma omp parallel num_threads(2)
        burn(0, 1);
    }
}

static void sizes(void) {
    for (int size = 8; size > 0; size -= 7) {
#pragma omp parallel num_threads(size)
        {
            LAGGARD_BEGIN("either");
            burn(omp_get_thread_num() ? 0 : size == 1 ? 100 : 200, 1000);
            LAGGARD_END("either");
        }
    }
}

static void team(void) {
    LAGGARD_BEGIN("outer");
#pragma omp parallel num_threads(4)
    uneven((void *)(long)(omp_get_thread_num() == 3));
    LAGGARD_END("outer");
#pragma omp parallel num_threads(2)
    {
        LAGGARD_BEGIN("pair");
#pragma omp parallel num_threads(3)
        {
            LAGGARD_BEGIN("nested");
            burn(omp_get_thread_num() + omp_get_ancestor_thread_num(1) ? 0 : 100, 1000);
            LAGGARD_END("nested");
        }
        LAGGARD_END("pair");
    }
}
#endif

static void threads(void) {
    pthread_t others[3];
    for (int number = 0; number < 3; number++)
        pthread_create(&others[number], NULL, uneven, NULL);
    uneven(others);
    for (int number = 0; number < 3; number++)
        pthread_join(others[number], NULL);
}

/* A process runs alone, then with a second, which outlives it and draws little by then. */
static void staggered(void) {
    LAGGARD_BEGIN("alone");
    burn(100, 1000);
    LAGGARD_END("alone");
    pid_t parent = getpid();
    if (fork() == 0) {
        LAGGARD_BEGIN("beside");
        work(1000);
        LAGGARD_END("beside");
        while (getppid() == parent)
            work(10);
        LAGGARD_BEGIN("after");
        work(1000);
        LAGGARD_END("after");
        exit(0);
    }
    LAGGARD_BEGIN("together");
    burn(300, 1000);
    LAGGARD_END("together");
}

/* Half a second of CPU before anything is recorded, and hardly any after. */
static void unannounced(void) {
    while (clock() < 0.5 * CLOCKS_PER_SEC) {
    }
    step(0, 100, 1000);
}

static void powers(void) {
    LAGGARD_BEGIN("all");
    burn(50, 200);
    LAGGARD_BEGIN("hot");
    burn(300, 1000);
    LAGGARD_END("hot");
    for (double until = seconds() + 1; seconds() < until;) {
        LAGGARD_BEGIN("cool");
        burn(50, 0.5);
        LAGGARD_END("cool");
    }
    LAGGARD_END("all");
}

/* 0.3 s of CPU, and 5 MB each way. */
static void usage(void) {
    static char block[5000000];
    LAGGARD_BEGIN("use");
    int file = open("data", O_CREAT | O_RDWR, 0600);
    if (write(file, block, sizeof block) < 0 || pread(file, block, sizeof block, 0) < 0)
        abort();
    LAGGARD_END("use");
    while (clock() < 0.3 * CLOCKS_PER_SEC) {
        LAGGARD_BEGIN("spin");
        for (volatile int turn = 0; turn < 100; turn++) {
        }
        LAGGARD_END("spin");
    }
}

static void *copy(void *unused) {
    work(300);
    laggard_checkpoint_durable(2);
    return unused;
}

/* Level 1 takes 100 ms after every 200 ms, and every second one is copied in 300 ms. */
static void marks(void) {
    pthread_t copier;
    laggard_restart_begin(2);
    work(400);
    laggard_restart_end(2, 8000000);
    for (int number = 1; number <= 4; number++) {
        work(200);
        laggard_checkpoint_begin(1);
        work(100);
        laggard_checkpoint_end(1, 8000000);
        if (number % 2 == 0) {
            laggard_checkpoint_begin(2);
            laggard_checkpoint_end(2, 8000000);
            pthread_create(&copier, NULL, copy, NULL);
        }
    }
    pthread_join(copier, NULL);
}

static void *write_part(void *ms) {
    laggard_checkpoint_begin(1);
    work((long)ms);
    laggard_checkpoint_end(1, 1000);
    return NULL;
}

static void once(void) {
    write_part(0);
}

/* One checkpoint is abandoned. Then two threads write each, for 300 ms and for 600 ms. */
static void parts(void) {
    laggard_checkpoint_begin(1);
    for (int number = 0; number < 2; number++) {
        pthread_t other;
        work(500);
        pthread_create(&other, NULL, write_part, (void *)600);
        write_part((void *)300);
        pthread_join(other, NULL);
    }
}

/* Each checkpoint is durable only after the next has ended. */
static void overlapped(void) {
    for (int number = 0; number < 4; number++) {
        if (number < 3)
            write_part(0);
        work(100);
        if (number > 0)
            laggard_checkpoint_durable(1);
        work(300);
    }
}

static void misuse(void) {
    laggard_checkpoint_begin(0);
    laggard_checkpoint_end(1, 0);
    laggard_checkpoint_durable(1);
    laggard_trigger(NULL);
}

static void named(void) {
    for (int number = 0; number < 3; number++) {
        work(300);
        LAGGARD_BEGIN("dump");
        work(150);
        LAGGARD_END("dump");
    }
}

int main(int argc, char **argv) {
    SCENARIO(steady);
    SCENARIO(slow);
    SCENARIO(spike);
    SCENARIO(crowded);
    SCENARIO(noisy);
    SCENARIO(endless);
#ifdef _OPENMP
    SCENARIO(late);
    SCENARIO(twice);
    SCENARIO(sizes);
    SCENARIO(team);
#endif
    SCENARIO(threads);
    SCENARIO(staggered);
    SCENARIO(unannounced);
    SCENARIO(powers);
    SCENARIO(usage);
    SCENARIO(marks);
    SCENARIO(once);
    SCENARIO(parts);
    SCENARIO(overlapped);
    SCENARIO(misuse);
    SCENARIO(named);
    return 2;
}
