/* A library that a login script preloads. */
#include <stdio.h>
#include <stdlib.h>

__attribute__((constructor)) static void start(void) {
    if (getenv("OMPI_COMM_WORLD_RANK")) puts("preloaded into a rank");
}
