#include "tool.h"

void tracing_pairs(long pairs);

void tool_pairs(long pairs) { tracing_pairs(pairs); }

/* Nothing drains its ring. */
void tool_close(void) {}
