/* Pauses so often that some begin and end while the collector drains. */
#include <laggard.h>

static void region(const char *name) {
    laggard_begin(name);
    laggard_end(name);
}

int main(void) {
    for (int round = 0; round < 20000; round++) {
        region("kept");
        laggard_pause();
        region("left out");
        laggard_resume();
    }
}
