/* Thread 1, or one task, is late from its own writes; or with "sleep", from sleeping beside a write. */
#define _GNU_SOURCE
#include <laggard.h>
#include <omp.h>
#include <string.h>

#include "slow_file.h"

static char data[SLOW_BYTES];

int main(int count, char **arguments) {
    const char *how = count > 1 ? arguments[1] : "";
    const int slow = open_slow_file("slow.out"), quick = open("quick.out", O_WRONLY | O_CREAT, 0600);
    for (int step = 0; step < 6; step++) {
#pragma omp parallel num_threads(3)
        if (!strcmp(how, "task")) {
#pragma omp single
            for (int task = 0; task < 3; task++) {
#pragma omp task
                {
                    usleep(5000);
                    assert(write(task == 1 ? slow : quick, data, SLOW_BYTES) == SLOW_BYTES);
                }
            }
        } else {
            const int is_late = omp_get_thread_num() == 1, sleeps = !strcmp(how, "sleep");
            LAGGARD_BEGIN("dump");
            usleep(is_late && sleeps ? 5000 + SLOW_MS * 1000 : 5000);
            assert(write(is_late && !sleeps ? slow : quick, data, SLOW_BYTES) == SLOW_BYTES);
            LAGGARD_END("dump");
        }
    }
    return 0;
}
