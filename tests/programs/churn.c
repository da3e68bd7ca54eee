/* Arrays that are allocated before, amid and after more allocations than the queue holds. */
#include <stdlib.h>

enum { LENGTH = 1 << 20 };

static void churn(int pairs) {
    while (pairs--) {
        void *volatile block = malloc(70000);
        free(block);
    }
}

int main(int count, char **arguments) {
    const int pairs = count > 1 ? atoi(arguments[1]) : 0;
    volatile double *before = calloc(LENGTH, sizeof *before); /* @before */
    churn(pairs);
    volatile double *amid = calloc(LENGTH, sizeof *amid); /* @amid */
    churn(pairs);
#pragma omp parallel num_threads(1)
    for (int sweep = 0; sweep < 40; sweep++) {
        for (size_t at = 0; at < LENGTH; at++) before[at * 4099 % LENGTH] += 1;
        for (size_t at = 0; at < LENGTH; at++) amid[at * 4099 % LENGTH] += 1;
    }
    return 0;
}
