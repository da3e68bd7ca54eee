/* Sleeps for 5 ms, and for 40 more if told --cache=cold. Its other arguments do nothing. */
#include <laggard.h>

#include "plant.h"

int main(int argc, char **argv) {
    LAGGARD_BEGIN("work");
    laggard_set_int("seed", argv[argc - 1][0] % 4);
    work(5);
    for (int at = 1; at < argc; at++)
        work(strcmp(argv[at], "--cache=cold") == 0 ? 40 : 0);
    LAGGARD_END("work");
}
