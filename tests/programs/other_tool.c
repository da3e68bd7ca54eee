/* Somebody else's Kokkos tool, which does not decline fences, and another program's getPlugin. */
#include <stdint.h>
#include <stdio.h>

#ifdef HOST
const char *getPlugin(const char *name);
int main(void) { return puts(getPlugin("its own")) < 0; }
#else
const char *getPlugin(const char *name) { return name; }

void kokkosp_begin_parallel_for(const char *name, uint32_t device, uint64_t *id) {
    *id = device;
    fprintf(stderr, "other tool: %s\n", name);
}

/* A call by name, which a preloaded library would catch. */
void kokkosp_begin_parallel_scan(const char *name, uint32_t device, uint64_t *id) {
    kokkosp_begin_parallel_for(name, device, id);
}
#endif
