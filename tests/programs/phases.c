/* Programs with phases of known lengths. Usage: phases SCENARIO [SIZE] [ROUNDS] */
#include <laggard.h>
#include <omp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "plant.h"

static double size = 1;
static int rounds = 60;

static void rest(double ms) {
    usleep((useconds_t)(ms * 1000));
}

/* Two dense phases close together, and a sparse one. Only the first depends on the size. */
static SEPARATE void uneven(void) {
#pragma omp parallel num_threads(2)
    {
        unsigned seed = 1 + (unsigned)omp_get_thread_num();
        for (int round = 0; round < rounds; round++) {
            rest(5 * size);
#pragma omp barrier /* @first */
            rest(6.5);
#pragma omp barrier /* @second */
            rest(16 + rand_r(&seed) % 1600 / 100.0);
#pragma omp barrier /* @sparse */
        }
    }
}

/* One phase, or with a size, one that is that much longer in the second half of the run. */
static SEPARATE void even(void) {
    for (int round = 0; round < rounds; round++) {
#pragma omp parallel num_threads(2) /* @even */
        rest(2 * round < rounds ? 8 : 8 * size);
    }
}

static double cpu_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

enum { PAGE = 4096, PAGES = 100 };
static volatile long sink;

static SEPARATE void calm(double ms) {
    for (double until = cpu_ms() + ms; cpu_ms() < until;)
        for (int i = 0; i < 20000; i++) sink += i; /* @calm */
}

/* Touches new pages at a steady pace. */
static SEPARATE void touching(char *pages, double ms) {
    double start = cpu_ms();
    for (int page = 0; page < PAGES; page++) {
        pages[page * PAGE] = 1;
        while (cpu_ms() < start + ms * (page + 1) / PAGES)
            for (int i = 0; i < 10000; i++) sink -= i; /* @touching */
    }
}

/* Page faults fill a region's time from `from` of it on. */
static void faults(double from) {
    for (int round = 0; round < rounds; round++) {
        char *pages = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
#pragma omp parallel num_threads(1)
        {
            LAGGARD_BEGIN("step");
            calm(10 * from);
            touching(pages, 10 * (1 - from));
            LAGGARD_END("step");
        }
        munmap(pages, PAGES * PAGE);
    }
}

/* As `changing` in every `size`th round. In the others there is one fault, at the start. */
static void strays(void) {
    for (int round = 0; round < rounds; round++) {
        char *pages = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        LAGGARD_BEGIN("step");
        pages[0] = 1;
        calm(6);
        round % (int)size == 1 ? touching(pages, 4) : calm(4);
        LAGGARD_END("step");
        munmap(pages, PAGES * PAGE);
    }
}

static void changing(void) {
    faults(0.6);
}

static void steady(void) {
    faults(0);
}

int main(int argc, char **argv) {
    size = argc > 2 ? atof(argv[2]) : size;
    rounds = argc > 3 ? atoi(argv[3]) : rounds;
    SCENARIO(uneven);
    SCENARIO(even);
    SCENARIO(changing);
    SCENARIO(steady);
    SCENARIO(strays);
    return 2;
}
