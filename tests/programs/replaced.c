/* Runs one library, unloads it, and runs another that is loaded in its place. With -DWORK=NAME, the
 * library: it works in NAME, on NAME_data. */
#include <assert.h>
#include <dlfcn.h>
#include <stddef.h>
#include <time.h>

#ifdef WORK
#define JOIN(a, b) a##b
#define DATA(name) JOIN(name, _data)
volatile long DATA(WORK)[1 << 18];

__attribute__((noinline)) static void WORK(void) {
    for (size_t at = 0; at < 1 << 18; at++) DATA(WORK)[at * 4099 % (1 << 18)] += 1;
}

void run(long ms) {
    struct timespec from, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &from);
    do {
        WORK();
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - from.tv_sec) * 1000 + (now.tv_nsec - from.tv_nsec) / 1000000 < ms);
}
#else
#include <laggard.h>

int main(int count, char **libraries) {
    void *before = NULL;
    LAGGARD_BEGIN("all");
    for (int at = 1; at < count; at++) {
        void *library = dlopen(libraries[at], RTLD_NOW), *run = dlsym(library, "run");
        assert(run && (!before || run == before));
        before = run;
        laggard_begin(at % 2 ? "early" : "later");
        ((void (*)(long))run)(130);
        laggard_end(at % 2 ? "early" : "later");
        if (at + 1 < count) dlclose(library);
    }
    LAGGARD_END("all");
    return 0;
}
#endif
