// 2,000 threads with one region each, of which four run at a time.
#include <laggard.h>
#include <pthread.h>

static void *brief(void *unused) {
    laggard_begin("brief");
    laggard_end("brief");
    return unused;
}

int main(void) {
    for (int round = 0; round < 500; round++) {
        pthread_t threads[4];
        for (int at = 0; at < 4; at++) pthread_create(&threads[at], NULL, brief, NULL);
        for (int at = 0; at < 4; at++) pthread_join(threads[at], NULL);
    }
}
