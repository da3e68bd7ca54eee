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
