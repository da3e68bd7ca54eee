/* Programs that can tell whether a tool is in their process. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <laggard.h>
#include <link.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "plant.h"

static volatile sig_atomic_t handled;

static void count(int signal) {
    (void)signal;
    handled++;
}

static void pair(const char *name) {
    laggard_begin(name);
    laggard_end(name);
}

static void show_status(const char *field) {
    char line[200];
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (strncmp(line, field, strlen(field)) == 0)
            fputs(line, stdout);
    fclose(status);
}

/* Takes SIGTERM only if nobody else has, as a library that writes checkpoints may. */
static void defers_to_others(void) {
    struct sigaction old;
    pair("before");
    sigaction(SIGTERM, NULL, &old);
    if (old.sa_handler == SIG_DFL)
        signal(SIGTERM, count);
    kill(getpid(), SIGTERM);
    printf("%d\n", handled);
}

static void counts_signals(void) {
    signal(SIGUSR1, count);
    signal(SIGRTMIN + 1, count);
    printf("%d\n", getpid());
    fflush(stdout);
    while (getchar() != EOF) {
    }
    printf("%d\n", handled);
}

static void read_a_file(void) {
    char byte;
    int file = open("input", O_RDONLY);
    if (read(file, &byte, 1) != 1 || close(file) != 0)
        exit(1);
}

static void enter(int (*leave_others)(void), long after_ms) {
    read_a_file();
    work(after_ms);
    puts(leave_others() == 0 ? "entered" : strerror(errno));
    read_a_file();
}

static int by_libc(void) {
    return unshare(CLONE_NEWUSER);
}

static int by_number(void) {
    return (int)syscall(SYS_unshare, CLONE_NEWUSER);
}

/* After this the process can start no thread. */
static int with_pids(void) {
    return unshare(CLONE_NEWUSER | CLONE_NEWPID);
}

static void enters_at_once(void) {
    enter(by_libc, 0);
}

static void enters_later(void) {
    enter(by_number, 1200);
}

static void enters_with_pids(void) {
    enter(with_pids, 100);
}

static void enters_and_hangs(void) {
    enter(by_libc, 0);
    fflush(stdout);
    pause();
}

static void in_child(void (*end)(void)) {
    laggard_begin("parent");
    if (fork() == 0) {
        pair("child");
        end();
    }
    wait(NULL);
    laggard_end("parent");
}

static void exit_now(void) {
    _exit(0);
}

static void die(void) {
    raise(SIGKILL);
}

static void become_true(void) {
    execlp("true", "true", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11", "12", (char *)NULL);
    _exit(1);
}

static void end_the_parents_region(void) {
    laggard_end("parent");
    pair("afterwards");
    exit(0);
}

static void child_exits(void) {
    in_child(exit_now);
}

static void child_dies(void) {
    in_child(die);
}

static void child_execs(void) {
    in_child(become_true);
}

static void child_goes_on(void) {
    in_child(end_the_parents_region);
}

/* `input` may be executed, but is no program. */
static void exec_fails(void) {
    char *arguments[] = {"input", NULL};
    read_a_file();
    execv("./input", arguments);
    puts(strerror(errno));
    read_a_file();
}

static void record(int signal) {
    pair("handler");
    count(signal);
}

static void first_record_is_in_a_handler(void) {
    struct itimerval soon = {{0, 200}, {0, 200}};
    /* With a second thread in its past, the allocator takes its lock. */
#pragma omp parallel num_threads(2)
    work(0);
    signal(SIGALRM, record);
    setitimer(ITIMER_REAL, &soon, NULL);
    while (handled < 20) {
        void *volatile block = malloc(5000);
        free(block);
    }
    signal(SIGALRM, SIG_IGN);
    printf("%d\n", handled);
}

static void team_leaves(void (*leave)(int)) {
    pair("before");
#pragma omp parallel num_threads(4)
    leave(7);
}

static void team_exits(void) {
    team_leaves(exit);
}

static void team_exits_abruptly(void) {
    team_leaves(_exit);
}

static int hold_the_loader(struct dl_phdr_info *module, size_t size, void *semaphore) {
    (void)module, (void)size;
    sem_post(semaphore);
    work(500);
    return 1;
}

static void *walk_modules(void *semaphore) {
    dl_iterate_phdr(hold_the_loader, semaphore);
    return NULL;
}

/* The loader's lock stays taken in the child, as it may if another thread is in `dlclose`. */
static void forks_while_the_loader_is_locked(void) {
    pthread_t thread;
    sem_t is_locked;
    sem_init(&is_locked, 0, 0);
    pthread_create(&thread, NULL, walk_modules, &is_locked);
    sem_wait(&is_locked);
    if (fork() == 0) {
        alarm(20);
#pragma omp parallel num_threads(2)
        pair("child");
        _exit(0);
    }
    int status;
    wait(&status);
    printf("%d\n", status);
}

/* Long enough for perf events, and for a flush. */
static void settle(void) {
    for (int round = 0; round < 11; round++) {
#pragma omp parallel
        work(100);
    }
}

static void address_space(void) {
    settle();
    show_status("VmPeak");
}

/* One for each vertex of a graph, and only zeroed, which libgomp allows. */
static void many_locks(void) {
    const long count = 1000000;
    omp_lock_t *locks = calloc(count, sizeof *locks);
#pragma omp parallel for num_threads(2)
    for (long i = 0; i < count; i++) {
        omp_set_lock(locks + i);
        omp_unset_lock(locks + i);
    }
    show_status("VmHWM");
}

static void locked_memory(void) {
    char line[500];
    unsigned long start, end, bytes = 0;
    settle();
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "perf_event") && sscanf(line, "%lx-%lx", &start, &end) == 2)
            bytes += end - start;
    printf("%lu\n", bytes);
}

int main(int argc, char **argv) {
    SCENARIO(defers_to_others);
    SCENARIO(counts_signals);
    SCENARIO(enters_at_once);
    SCENARIO(enters_later);
    SCENARIO(enters_with_pids);
    SCENARIO(enters_and_hangs);
    SCENARIO(child_exits);
    SCENARIO(child_dies);
    SCENARIO(child_execs);
    SCENARIO(child_goes_on);
    SCENARIO(exec_fails);
    SCENARIO(first_record_is_in_a_handler);
    SCENARIO(team_exits);
    SCENARIO(team_exits_abruptly);
    SCENARIO(forks_while_the_loader_is_locked);
    SCENARIO(address_space);
    SCENARIO(many_locks);
    SCENARIO(locked_memory);
    return 2;
}
