/* A helper whose last instruction is a call, so that its line lingers after it is inlined. */
#include <unistd.h>

static inline void pause_for(unsigned ms) {
    usleep(ms * 1000);
}
