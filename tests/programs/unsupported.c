/* Needs an entry point of libgomp that libomp lacks: the one behind `#pragma omp error`. */
#include <stddef.h>
#include <stdio.h>

void GOMP_warning(const char *message, size_t length);

int main(int argc, char **argv) {
    int threads = 0;
#pragma omp parallel num_threads(2) reduction(+ : threads)
    threads++;
    GOMP_warning("planted", 7);
    printf("%d threads, %s\n", threads, argv[argc - 1]);
}
