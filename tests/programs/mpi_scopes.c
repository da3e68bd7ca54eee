/* Libraries that each want their own MPI, or none, and the program that opens them.
 *   -DSTUB    a serial stand-in for MPI, as solvers ship
 *   -DSERIAL  its user          -DREAL  a real MPI's user          -DOPTIONAL  uses one if there is one
 * The program takes steps: "now:FILE", "lazy:FILE", "global:FILE", "run", "close" and "find:NAME". */
#define _GNU_SOURCE
#include <stdio.h>

#if defined(STUB)
static int calls;
int MPI_Init(void *argc, void *argv) { return calls++, argc || argv; }
int MPI_Barrier(int comm) { return calls += comm, 0; }
int MPI_Finalize(void) { return printf("stub %d\n", calls), 0; }
#endif

#if defined(SERIAL)
int MPI_Init(void *, void *), MPI_Barrier(int), MPI_Finalize(void);
static int (*volatile barrier)(int) = MPI_Barrier;

/* The last call is a jump, which leaves no return address here. */
int run(void) {
    MPI_Init(NULL, NULL);
    barrier(10);
    return MPI_Finalize();
}
#elif defined(REAL)
#include <mpi.h>

int run(void) {
    int one = 1, sum = 0;
    MPI_Init(NULL, NULL);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    printf("sum %d\n", sum);
    return MPI_Finalize();
}
#elif defined(OPTIONAL)
extern int MPI_Init(void *, void *) __attribute__((weak));
static int (*volatile init)(void *, void *) = MPI_Init;

__attribute__((constructor)) static void start(void) { printf("at first %d\n", MPI_Init != NULL); }

int run(void) { return printf("has %d %d\n", MPI_Init != NULL, init != NULL), 0; }
#elif !defined(STUB)
#include <assert.h>
#include <dlfcn.h>
#include <string.h>

int main(int count, char **steps) {
    void *opened[8];
    int depth = 0;
    for (int at = 1; at < count; at++) {
        const char *step = steps[at], *rest = step + strcspn(step, ":") + 1;
        if (step[0] == 'f') {
            printf("%s %d\n", rest, dlsym(RTLD_DEFAULT, rest) != NULL);
        } else if (step[0] == 'r') {
            assert(((int (*)(void))dlsym(opened[--depth], "run"))() == 0);
        } else if (step[0] == 'c') {
            assert(dlclose(opened[depth]) == 0);
        } else {
            const int how = step[0] == 'l' ? RTLD_LAZY : RTLD_NOW;
            assert((opened[depth++] = dlopen(rest, how | (step[0] == 'g' ? RTLD_GLOBAL : 0))));
        }
    }
    return 0;
}
#endif
