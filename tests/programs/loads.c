/* Loads the library late, and unloads it while a thread is still recording. */
#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>

#include "plant.h"

static void (*begin)(const char *), (*end)(const char *);
static pthread_barrier_t step;

static void *record(void *unused) {
    for (int stage = 0; stage < 2; stage++) {
        pthread_barrier_wait(&step);
        begin("thread");
        end("thread");
        pthread_barrier_wait(&step);
    }
    return unused;
}

int main(int argc, char **argv) {
    pthread_t older;
    pthread_barrier_init(&step, NULL, 2);
    pthread_create(&older, NULL, record, NULL);
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!library)
        return 2;
    *(void **)&begin = dlsym(library, "laggard_begin");
    *(void **)&end = dlsym(library, "laggard_end");
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    dlclose(library);
    work(50);
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    pthread_join(older, NULL);
    return 0;
}
