/* A program that is all start-up and exit. */
#ifndef BARE
#include <laggard.h>
#endif

int main(void) {
#ifndef BARE
    LAGGARD_BEGIN("all");
    LAGGARD_END("all");
#endif
    return 0;
}
