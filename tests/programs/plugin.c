/* A library with a parallel region, named by -DNAME, in which thread 1 is -DLATE_MS late. */
#include <omp.h>

#include "plant.h"

#ifndef NAME
#define NAME plugin
#endif
#ifndef LATE_MS
#define LATE_MS 0
#endif

/* Returns 4953 only if all of its calls reach one runtime. */
int NAME(void) {
    int sum = 0;
#pragma omp parallel num_threads(2) reduction(+ : sum) /* @region */
    {
        sum += omp_get_thread_num() + 1;
        work(2 + omp_get_thread_num() * LATE_MS);
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 100; i++)
            sum += i;
    }
    return sum;
}

/* Shares a loop out among a team that another library has forked. */
#ifdef ORPHAN
void orphan(int *sum) {
#pragma omp for schedule(dynamic)
    for (int i = 0; i < 100; i++) {
#pragma omp atomic
        *sum += 1;
    }
}
#endif

#ifdef PARENT
void orphan(int *sum);

int parent(void) {
    int sum = 0;
#pragma omp parallel num_threads(4)
    orphan(&sum);
    return sum;
}
#endif

/* Tells the copies of a runtime apart, since each has its own setting. */
int set_three(void) {
    omp_set_num_threads(3);
    return 3;
}

#ifdef COUNTS
int count_threads(void) {
    int threads = 0;
#pragma omp parallel reduction(+ : threads)
    threads += omp_get_thread_num() >= 0;
    return threads;
}
#endif

#ifdef AT_LOAD
__attribute__((constructor)) static void at_load(void) {
    NAME();
}
#endif

/* Only libgomp's own versions of these can serve code that GCC has built. */
#ifndef __clang__
int offloads(void) {
    int *sum = omp_alloc(sizeof *sum, omp_default_mem_alloc), all = 0;
#pragma omp target teams distribute parallel for reduction(+ : all) map(tofrom : all)
    for (int i = 0; i < 100; i++)
        all += i;
    *sum = all;
    omp_free(sum, omp_default_mem_alloc);
    return all;
}
#endif
