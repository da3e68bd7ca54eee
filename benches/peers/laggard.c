#include <laggard.h>

#include "tool.h"

void tool_pairs(long pairs) {
    for (long i = 0; i < pairs; i++) {
#ifdef BY_NAME
        laggard_begin("empty");
        laggard_end("empty");
#else
        LAGGARD_BEGIN("empty");
        BODY();
        LAGGARD_END("empty");
#endif
    }
}

void tool_close(void) { laggard_flush(); }
