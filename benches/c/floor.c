/* The least that any tracer can do for an event: read the cycle counter and store into a ring,
 * behind a call into a shared library. Nothing drains the ring. */
#include "floor.h"

enum { SLOTS = 1 << 12 };

static __thread __attribute__((tls_model("initial-exec"))) struct {
    struct {
        uint64_t time, event;
    } slots[SLOTS];
    uint64_t head;
} ring;

void floor_event(uint64_t event) {
    uint64_t head = ring.head;
    ring.slots[head % SLOTS].time = ticks();
    ring.slots[head % SLOTS].event = event;
    __atomic_store_n(&ring.head, head + 1, __ATOMIC_RELEASE);
}

/* Keeps the stores alive. */
const void *floor_ring(void) { return &ring; }
