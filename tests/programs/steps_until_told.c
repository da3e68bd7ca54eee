/* Records steps until SIGTERM. It prints their number once that many are flushed, and again at its end. */
#include <laggard.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile sig_atomic_t is_told;

static void tell(int number) { is_told = number; }

int main(void) {
    long steps = 0;
    signal(SIGTERM, tell);
    while (!is_told) {
        laggard_begin("step");
        laggard_end("step");
        if (++steps % 10 == 0)
            usleep(100);
        if (steps == 20000) {
            laggard_flush();
            printf("%ld\n", steps);
            fflush(stdout);
        }
    }
    printf("%ld\n", steps);
}
