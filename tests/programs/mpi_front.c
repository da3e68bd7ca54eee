/* A libmpi as Open MPI 6 lays it out: it has the functions, and the variables are in libopen_mpi beneath. */
#define _GNU_SOURCE
#include <dlfcn.h>

typedef long word;

#define FORWARD(name)                                                                       \
    int PMPI_##name(word a, word b, word c, word d, word e, word f, word g) {               \
        int (*next)(word, word, word, word, word, word, word);                              \
        *(void **)&next = dlsym(RTLD_NEXT, "PMPI_" #name);                                  \
        return next(a, b, c, d, e, f, g);                                                   \
    }                                                                                       \
    int MPI_##name(word, word, word, word, word, word, word) __attribute__((alias("PMPI_" #name)));

FORWARD(Init)
FORWARD(Comm_group)
FORWARD(Irecv)
FORWARD(Isend)
FORWARD(Waitall)
FORWARD(Allreduce)
FORWARD(Finalize)
