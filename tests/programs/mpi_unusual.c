/* Built three ways: as an MPI of nobody's ABI, as its user, and as a user of a real one that
 * tests for a newer function. */
#include <stdio.h>

#if defined(LIBRARY)
int MPI_Init(void *argc, void *argv) {
    return argc || argv;
}

int MPI_Sendrecv(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j,
                 long k, long l) {
    return (int)(a + b + c + d + e + f + g + h + i + j + k + l * 100);
}
#elif defined(WEAK)
extern int MPI_Init(void *, void *) __attribute__((weak));
extern int MPI_Send_c(void) __attribute__((weak));

int main(void) {
    printf("%d %d\n", MPI_Init != NULL, MPI_Send_c != NULL);
    return 0;
}
#else
int MPI_Init(void *, void *);
int MPI_Sendrecv(long, long, long, long, long, long, long, long, long, long, long, long);

int main(void) {
    int status = MPI_Init(NULL, NULL);
    printf("%d\n", MPI_Sendrecv(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12));
    return status;
}
#endif
