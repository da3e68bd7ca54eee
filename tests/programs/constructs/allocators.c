/* Allocators, and the clause and directive that put variables in their memory. */
#include <stdint.h>

#include "expect.h"

static SEPARATE int aligned(const void *pointer, size_t alignment) {
    return pointer != NULL && (uintptr_t)pointer % alignment == 0;
}

static omp_allocator_handle_t aligning(size_t alignment) {
    omp_alloctrait_t trait = {omp_atk_alignment, alignment};
    return omp_init_allocator(omp_default_mem_space, 1, &trait);
}

static void routines(void) {
    omp_allocator_handle_t allocator = aligning(256);
    char *memory = omp_calloc(10, 10, allocator);
    EXPECT(memory[99], 0);
    memory[0] = 'x';
    memory = omp_realloc(memory, 5000, allocator, allocator);
    EXPECT(memory[0], 'x'), EXPECT(aligned(memory, 256), 1);
    omp_free(memory, allocator);
    memory = omp_aligned_alloc(1024, 1024, omp_default_mem_alloc);
    EXPECT(aligned(memory, 1024), 1);
    omp_free(memory, omp_null_allocator);
    omp_destroy_allocator(allocator);
}

/* The default allocator is the program's: a tool that took from this pool would exhaust it. */
static void small_pool(void) {
    omp_alloctrait_t traits[] = {{omp_atk_pool_size, 1024}, {omp_atk_fallback, omp_atv_null_fb}};
    omp_allocator_handle_t pool = omp_init_allocator(omp_default_mem_space, 2, traits);
    omp_allocator_handle_t before = omp_get_default_allocator();
    omp_set_default_allocator(pool);
#pragma omp parallel
#pragma omp single
    {
        EXPECT(omp_get_default_allocator() == pool, 1);
        void *first = omp_alloc(700, omp_null_allocator);
        void *second = omp_alloc(700, omp_null_allocator);
        EXPECT(first != NULL, 1), SHOW(second != NULL);
        omp_free(first, pool);
        omp_free(second, pool);
    }
    omp_set_default_allocator(before);
    omp_destroy_allocator(pool);
}

#if GCC
static void in_tasks(omp_allocator_handle_t allocator) {
    long sum = 0;
    int copied = 3, array[10] = {[9] = 100};
    for (int deferred = 0; deferred < 2; deferred++) {
#pragma omp task firstprivate(copied) shared(sum) if (deferred) \
    allocate(allocator(allocator), align(512) : copied)
        add(&sum, aligned(&copied, 512) ? copied++ : 0);
#pragma omp task firstprivate(array) shared(sum) if (deferred) allocate(allocator : array)
        add(&sum, aligned(array, 128) ? array[9]++ : 0);
    }
#pragma omp taskloop firstprivate(copied) shared(sum) allocate(allocator : copied) num_tasks(4)
    for (int i = 0; i < 4; i++)
        add(&sum, aligned(&copied, 128) ? 1000 * copied++ : 0);
#pragma omp taskwait
    EXPECT(sum, 12206), EXPECT(copied, 3);
}
#endif

static void clauses(void) {
    /* Clang 14 cuts the handle of any allocator but a predefined one to 32 bits. */
    omp_allocator_handle_t handle = GCC ? aligning(128) : omp_default_mem_alloc;
    long sum = 0;
    int copied = 3, apart = 0, last = 0;
#pragma omp parallel firstprivate(copied) allocate(handle : copied)
    {
        CHECK(aligned(&copied, GCC ? 128 : 4) && copied == 3);
#pragma omp for reduction(+ : sum) lastprivate(last) allocate(sum, last)
        for (int i = 0; i < 20; i++)
            sum += last = i;
#pragma omp single private(apart) allocate(omp_low_lat_mem_alloc : apart)
        CHECK(aligned(&apart, sizeof apart));
    }
    EXPECT(sum, triangle(20)), EXPECT(last, 19);
#if GCC
#pragma omp parallel
#pragma omp single
    in_tasks(handle);
#endif
    omp_destroy_allocator(handle);
}

static void directive(void) {
#if !GCC || GCC >= 14
    long good = 0;
#pragma omp parallel for reduction(+ : good)
    for (int i = 0; i < 10; i++) {
        int array[50];
#pragma omp allocate(array) allocator(omp_default_mem_alloc)
        array[49] = i;
        good += aligned(array, sizeof(int)) && array[49] == i;
    }
    EXPECT(good, 10);
#endif
}

int main(void) {
    routines();
    small_pool();
    clauses();
    directive();
}
