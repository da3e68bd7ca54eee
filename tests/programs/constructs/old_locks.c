/* The lock routines of OpenMP 2.5, which libgomp keeps under the same names and an older symbol
 * version. The old nestable lock is half the size, and belongs to a thread, not a task. GCC
 * only. */
#include "expect.h"

typedef struct {
    int words[2], after[2];
} OldNestLock;

#define OLD(result, name, type) \
    result old_##name(type *);  \
    __asm__(".symver old_" #name ", omp_" #name "@OMP_1.0");

OLD(void, init_lock, int)
OLD(void, set_lock, int)
OLD(int, test_lock, int)
OLD(void, unset_lock, int)
OLD(void, destroy_lock, int)
OLD(void, init_nest_lock, OldNestLock)
OLD(void, set_nest_lock, OldNestLock)
OLD(int, test_nest_lock, OldNestLock)
OLD(void, unset_nest_lock, OldNestLock)
OLD(void, destroy_nest_lock, OldNestLock)

int main(void) {
    OldNestLock nestable = {.after = {-1, -1}};
    int simple, depth = 0;
    long under_simple = 0, under_nestable = 0;
    old_init_lock(&simple);
    old_init_nest_lock(&nestable);
#pragma omp parallel for
    for (int i = 0; i < 200; i++) {
        if (!old_test_lock(&simple))
            old_set_lock(&simple);
        under_simple++;
        old_unset_lock(&simple);
        old_set_nest_lock(&nestable);
        CHECK(old_test_nest_lock(&nestable) == 2);
        under_nestable++;
        old_unset_nest_lock(&nestable);
        old_unset_nest_lock(&nestable);
    }
    EXPECT(under_simple, 200), EXPECT(under_nestable, 200);
    old_set_nest_lock(&nestable);
#pragma omp task shared(depth, nestable) if (0)
    depth = old_test_nest_lock(&nestable);
    EXPECT(depth, 2);
    old_unset_nest_lock(&nestable);
    old_unset_nest_lock(&nestable);
    old_destroy_nest_lock(&nestable);
    old_destroy_lock(&simple);
    EXPECT(nestable.after[0] & nestable.after[1], -1);
}
