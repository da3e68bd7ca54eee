/* Somebody else's OpenMP tool, which only says that it has started. */
#include <stdio.h>

static int initialize(void) {
    return puts("the other tool runs"), 1;
}

static void finalize(void) {
}

void *ompt_start_tool(void) {
    static struct {
        int (*initialize)(void);
        void (*finalize)(void);
        unsigned long data;
    } tool = {initialize, finalize, 0};
    return &tool;
}
