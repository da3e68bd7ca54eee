/* Workers with little stack, as OMP_STACKSIZE gives them. A library's thread-local data comes out
 * of that stack too. The argument is the number of KiB that each thread uses for itself. */
#include "expect.h"

static SEPARATE long use_stack(size_t bytes) {
    volatile char array[bytes];
    for (size_t at = bytes; at > 0; at -= 256)
        array[at - 1] = 1;
    return array[bytes - 1];
}

int main(int argc, char **argv) {
    size_t bytes = 1024 * (argc > 1 ? atoi(argv[1]) : 1);
    long count = 0;
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel num_threads(3)
    {
#pragma omp for schedule(static, 1) ordered
        for (int i = 0; i < 6; i++) {
#pragma omp task if (0)
            {
#pragma omp critical
                add(&count, use_stack(bytes));
                omp_set_lock(&lock);
                add(&count, use_stack(bytes));
                omp_unset_lock(&lock);
            }
#pragma omp task depend(inout : count)
            add(&count, use_stack(bytes));
#pragma omp ordered
            add(&count, use_stack(bytes));
        }
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 6; i++)
            add(&count, use_stack(bytes));
    }
    EXPECT(count, 30);
}
