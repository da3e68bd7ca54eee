/* A suite of loops, each of which can run with any of the same policies. */
#pragma once

enum { LOOPS = 11, POLICIES = 6 };

struct loop {
    const char *name, *type;
    /* Its sizes. The largest takes about a millisecond. */
    long least, most;
    void (*run)(unsigned policy, long size);
};

extern const struct loop loops[LOOPS];
extern const char *const policies[POLICIES + 1];

void fill_arrays(void);
