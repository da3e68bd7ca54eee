/* What real programs do to a tool that lives inside them. Each prints what it recorded, if that varies. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <laggard.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "plant.h"

static long amount = 1;
static atomic_int is_over;

static void pairs(const char *name, long count) {
    for (long i = 0; i < count; i++) {
        laggard_begin(name);
        laggard_end(name);
    }
}

static void new_name(long number) {
    char name[32];
    snprintf(name, sizeof name, "name %ld", number);
    pairs(name, 1);
}

/* Takes Laggard's locks as often as it can. */
static void *use_names(void *unused) {
    for (long i = 0; !is_over; i++)
        new_name(i % 20000);
    return unused;
}

static void descriptors(void) {
    DIR *all = opendir("/proc/self/fd");
    for (struct dirent *entry; (entry = readdir(all));)
        printf("%s ", entry->d_name);
    puts("");
    closedir(all);
}

static void forks(void) {
    pthread_t other;
    pthread_create(&other, NULL, use_names, NULL);
    laggard_begin("around");
    for (int i = 0; i < amount; i++) {
        int status;
        pid_t child = fork();
        if (child == 0 && i % 3 == 0) {
            pairs("child", 5);
            laggard_end("around");
            exit(7);
        }
        if (child == 0 && i % 3 == 1)
            execl("/proc/self/exe", "faults", "descriptors", NULL);
        if (child == 0)
            _exit(0);
        if (waitpid(child, &status, 0) != child || WEXITSTATUS(status) != (i % 3 ? 0 : 7))
            exit(1);
    }
    laggard_end("around");
    is_over = 1;
    pthread_join(other, NULL);
}

static void in_fork_handler(void) {
    new_name(amount++);
}

/* Its handlers are older than Laggard's, so they run while Laggard's locks are held. */
static void register_early(int argc, char **argv, char **environment) {
    (void)environment;
    if (argc > 1 && strcmp(argv[1], "fork_handlers") == 0)
        pthread_atfork(in_fork_handler, in_fork_handler, in_fork_handler);
}
__attribute__((section(".preinit_array"), used)) static void (*early)(int, char **, char **) = register_early;

static void fork_handlers(void) {
    pairs("parent", 1);
    if (fork() == 0)
        _exit(0);
    wait(NULL);
}

/* Each child has the same thing to complain of. */
static void workers(void) {
    for (int i = 0; i < amount; i++) {
        if (fork() == 0) {
            pairs("child", 1);
            laggard_end("extra");
            exit(0);
        }
        if (i >= 8)
            wait(NULL);
    }
    while (wait(NULL) > 0) {
    }
}

static void *flush_often(void *unused) {
    while (!is_over) {
        pairs("busy", 1);
        laggard_flush();
    }
    return unused;
}

/* Closes every descriptor again and again, and gets the numbers back for files of its own. */
static void daemonic(void) {
    pthread_t other;
    int count = 0;
    pthread_create(&other, NULL, flush_often, NULL);
    mkdir("elsewhere", 0777);
    if (chdir("elsewhere") != 0)
        exit(1);
    for (; count < amount; count++) {
        close_range(0, ~0u, 0);
        for (int number = 0; number < 8; number++)
            if (open("data", O_WRONLY | O_CREAT | O_APPEND, 0666) != number || write(number, "x", 1) != 1)
                exit(1);
    }
    laggard_end("extra");
    is_over = 1;
    pthread_join(other, NULL);
}

/* Whoever reads its output must see the end of it, although the program goes on. */
static void detaches(void) {
    pairs("early", 1);
    laggard_flush();
    close_range(0, ~0u, 0);
    work(60000);
}

static void *spin(void *unused) {
    for (;; pthread_testcancel())
        pairs("spin", 1000000);
    return unused;
}

static void cancels(void) {
    for (int i = 0; i < 5; i++) {
        pthread_t victim;
        pthread_create(&victim, NULL, spin, NULL);
        work(5);
        pthread_cancel(victim);
        pthread_join(victim, NULL);
    }
    pairs("after", 1);
}

static void starves(void) {
    struct rlimit none = {0, 0};
    pairs("before", 10);
    laggard_flush();
    puts("started");
    setrlimit(RLIMIT_AS, &none);
    for (long i = 0; i < 30000; i++)
        new_name(i);
    puts("survived");
}

static pthread_barrier_t together;

static void *meet(void *unused) {
    pairs("met", 10);
    pthread_barrier_wait(&together);
    pairs("met", 1000);
    return unused;
}

static void crowd(void) {
    pthread_t *threads = calloc(amount, sizeof *threads);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    pthread_barrier_init(&together, NULL, amount);
    for (long i = 0; i < amount; i++)
        if (pthread_create(&threads[i], &small, meet, NULL) != 0)
            exit(1);
    for (long i = 0; i < amount; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

static void *visit(void *unused) {
    pairs("visit", 10);
    return unused;
}

/* Obeys a line at a time, and answers each with the KiB that are resident. */
static void obeys(void) {
    char verb[32], line[256];
    while (scanf("%31s %ld", verb, &amount) == 2) {
        for (long i = 0; strcmp(verb, "threads") == 0 && i < amount; i++) {
            pthread_t thread;
            pthread_create(&thread, NULL, visit, NULL);
            pthread_join(thread, NULL);
        }
        for (long i = 0; strcmp(verb, "flood") == 0 && i < amount; i++) {
            LAGGARD_BEGIN("flood");
            LAGGARD_END("flood");
        }
        for (long i = 0; strcmp(verb, "flush") == 0 && i < amount; i++)
            laggard_flush();
        if (strcmp(verb, "early") == 0 || strcmp(verb, "late") == 0)
            pairs(verb, amount);
        FILE *status = fopen("/proc/self/status", "r");
        while (fgets(line, sizeof line, status))
            if (strncmp(line, "RssAnon:", 8) == 0)
                printf("%ld\n", atol(line + 8));
        fclose(status);
        fflush(stdout);
    }
}

static void awkward_names(void) {
    char *huge = memset(calloc(100001, 1), 'x', 100000);
    const char *odd[] = {"pad", "pad   ", "<b>&amp;</b>", "caf\xe9", "caf\\xe9", "=1+1", huge};
    for (int i = 0; i < 7; i++)
        pairs(odd[i], 1);
    huge[99999] = 'y';
    pairs(huge, 1);
    free(huge);
}

static void *end_it(void *unused) {
    laggard_end("mine");
    laggard_end("mine");
    return unused;
}

static void crossed(void) {
    pthread_t other;
    laggard_begin("mine");
    pthread_create(&other, NULL, end_it, NULL);
    pthread_join(other, NULL);
    laggard_begin("a");
    laggard_begin("b");
    laggard_end("a");
    laggard_end("b");
    pairs("after", 3);
    laggard_end("mine");
}

static void privileged(void) {
    pairs("secret", 1);
    printf("%d %d\n", geteuid() != getuid(), laggard_enabled);
}

int main(int argc, char **argv) {
    amount = argc > 2 ? atol(argv[2]) : 1;
    SCENARIO(descriptors);
    SCENARIO(forks);
    SCENARIO(fork_handlers);
    SCENARIO(workers);
    SCENARIO(daemonic);
    SCENARIO(detaches);
    SCENARIO(cancels);
    SCENARIO(starves);
    SCENARIO(crowd);
    SCENARIO(obeys);
    SCENARIO(awkward_names);
    SCENARIO(crossed);
    SCENARIO(privileged);
    return 2;
}
