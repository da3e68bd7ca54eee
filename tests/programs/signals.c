/* Programs that own their signals, and programs that are ended by one. */
#define _GNU_SOURCE
#include <laggard.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "plant.h"

static volatile sig_atomic_t handled;
static struct sigaction earlier;

static void pairs(const char *name, long count) {
    for (long i = 0; i < count; i++) {
        laggard_begin(name);
        laggard_end(name);
    }
}

static void tell(const char *line) {
    puts(line);
    fflush(stdout);
}

/* Spends its time with the allocator locked. */
static void allocate_until(int count) {
    while (handled < count) {
        void *volatile block = malloc(5000);
        free(block);
    }
}

static void sleeps(void) {
    pairs("before", 1000);
    laggard_begin("open");
    tell("ready");
    poll(NULL, 0, -1);
    tell("woke");
}

static void allocates(void) {
    pairs("before", 1000);
    laggard_begin("open");
    tell("ready");
    allocate_until(1);
}

static void raises(void) {
    pairs("before", 1000);
    raise(SIGTERM);
    tell("survived");
}

static void ignores(void) {
    signal(SIGTERM, SIG_IGN);
    raises();
}

static void child_is_terminated(void) {
    int status;
    pairs("before", 1000);
    if (fork() == 0) {
        raise(SIGTERM);
        _exit(0);
    }
    wait(&status);
    printf("%d\n", WIFSIGNALED(status) ? WTERMSIG(status) : -1);
}

static void count(int signal) {
    (void)signal;
    pairs("handler", 1);
    handled++;
}

static void pass_on(int signal, siginfo_t *info, void *context) {
    if (earlier.sa_handler != SIG_DFL && earlier.sa_handler != SIG_IGN)
        earlier.sa_sigaction(signal, info, context);
    count(signal);
}

static void chains(void) {
    struct sigaction action = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO};
    pairs("before", 1);
    sigaction(SIGTERM, &action, &earlier);
    raises();
}

/* Each signal is blocked when it is sent to the process, so any thread of a tool could take it. */
static void owns(void) {
    int signals[] = {SIGTERM, SIGUSR1, SIGPROF};
    sigset_t set;
    sigemptyset(&set);
    for (int i = 0; i < 3; i++)
        signal(signals[i], count), sigaddset(&set, signals[i]);
    pairs("before", 100000);
    sigprocmask(SIG_BLOCK, &set, NULL);
    for (int i = 0; i < 3; i++)
        kill(getpid(), signals[i]);
    int polled = poll(NULL, 0, 1500);
    printf("%d %d", polled, handled);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    printf(" %d\n", handled);
}

static void use_new_name(int signal) {
    char name[] = {'a' + handled % 26, 'a' + handled / 26 % 26, 'a' + handled / 676 % 26, 0};
    (void)signal;
    pairs(name, 1);
    handled++;
}

static void every_100_us(void (*handler)(int)) {
    pairs("before", 1);
    signal(SIGALRM, handler);
    ualarm(100, 100);
}

static void interrupts_malloc(void) {
    every_100_us(use_new_name);
    allocate_until(3000);
    signal(SIGALRM, SIG_IGN);
    printf("%d\n", handled + 1);
}

static long use_names(int until) {
    long made = 0;
    for (; handled < until; made++) {
        char name[32];
        snprintf(name, sizeof name, "name %ld", made % 10000);
        pairs(name, 1);
    }
    return made;
}

static void interrupts_laggard(void) {
    every_100_us(use_new_name);
    long made = use_names(3000);
    signal(SIGALRM, SIG_IGN);
    printf("%ld\n", made + handled + 1);
}

static void fork_then_exit(int signal) {
    (void)signal;
    if (++handled == 200)
        laggard_flush(), exit(4);
    if (handled % 20 == 0 && fork() == 0)
        _exit(0);
}

static void exits_in_handler(void) {
    every_100_us(fork_then_exit);
    use_names(1000);
}

static void tells_of_sigpipe(void) {
    pairs("before", 1);
    printf("%d\n", signal(SIGPIPE, SIG_DFL) == SIG_IGN);
}

int main(int argc, char **argv) {
    SCENARIO(sleeps);
    SCENARIO(allocates);
    SCENARIO(raises);
    SCENARIO(ignores);
    SCENARIO(child_is_terminated);
    SCENARIO(chains);
    SCENARIO(owns);
    SCENARIO(interrupts_malloc);
    SCENARIO(interrupts_laggard);
    SCENARIO(exits_in_handler);
    SCENARIO(tells_of_sigpipe);
    return 2;
}
