// Goes on from its checkpoint of 32 MiB with steps of 5 ms, until it is killed. Prints the seconds of its
// restart, and of each checkpoint with its step.
#include <laggard/state.h>
#include <stdio.h>
#include <time.h>

static char data[32 << 20];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(void) {
    double start = now();
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (laggard_state_open("bench") || laggard_state_protect("data", data, sizeof data)) return 1;
    long step = laggard_state_restore();
    if (step < -1) return 1;
    printf("restored %f\n", now() - start);
    for (;;) {
        for (double until = now() + 0.005; now() < until;) {}
        start = now(), step++;
        if (laggard_state_is_due() && !laggard_state_save(step))
            printf("saved %ld %f\n", step, now() - start);
    }
}
