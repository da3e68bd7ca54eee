/* Two threads record in bursts for argv[2] milliseconds, and keep their counts in the file argv[1]. */
#include <fcntl.h>
#include <laggard.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "plant.h"

static long length_ms, burst;

static void *record(void *count) {
    for (long ms = 0; ms < length_ms; ms += 5) {
        for (long i = 0; i < burst; i++) {
            LAGGARD_BEGIN("tick");
            LAGGARD_END("tick");
        }
        atomic_fetch_add((atomic_long *)count, burst);
        work(5);
    }
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t other;
    if (argc != 4)
        return 2;
    length_ms = atol(argv[2]), burst = atol(argv[3]);
    void *count = mmap(NULL, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);
    pthread_create(&other, NULL, record, count);
    record(count);
    return pthread_join(other, NULL);
}
