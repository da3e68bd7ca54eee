/* Prints its arguments, and overwrites them before it records anything. */
#include <laggard.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        puts(argv[i]);
        memset(argv[i], 'x', strlen(argv[i]));
    }
    LAGGARD_BEGIN("work");
    LAGGARD_END("work");
}
