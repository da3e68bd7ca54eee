#include <nvtx3/nvToolsExt.h>

#include "tool.h"

void tool_pairs(long pairs) {
    for (long i = 0; i < pairs; i++) {
        nvtxRangePushA("empty");
        nvtxRangePop();
    }
}

void tool_close(void) {}
