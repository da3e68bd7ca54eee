#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng_events.h"
#include "tool.h"

void tool_pairs(long pairs) {
    for (long i = 0; i < pairs; i++) {
        lttng_ust_tracepoint(pairs, event, 0);
        lttng_ust_tracepoint(pairs, event, 1);
    }
}

/* The events are in the daemon's memory already. */
void tool_close(void) {}
