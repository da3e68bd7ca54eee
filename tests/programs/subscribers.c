/* Subscribers of every temper. Built as a shared library, it is a plugin that counts rows. */
#include <laggard.h>
#include <laggard/tool.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "plant.h"

struct tally {
    long rows, lost;
    int ends, subscription;
    atomic_int is_held;
};

static void count(void *data, const char *table, struct ArrowSchema *schema, struct ArrowArray *rows, uint64_t lost) {
    (void)table, (void)schema, (void)lost;
    struct tally *tally = data;
    while (tally->is_held)
        work(1);
    tally->rows += rows->length;
}

static void note_end(void *data, uint64_t lost) {
    struct tally *tally = data;
    tally->lost = lost;
    tally->ends++;
}

static void print_end(void *data, uint64_t lost) {
    printf("rows %ld lost %ld\n", ((struct tally *)data)->rows, (long)lost);
    fflush(stdout);
}

static laggard_subscriber counting(struct tally *tally) {
    return (laggard_subscriber){
        .abi = LAGGARD_TOOL_ABI, .tables = "spans", .data = tally, .batch = count, .end = note_end};
}

static void regions(long many) {
    for (long i = 0; i < many; i++) {
        LAGGARD_BEGIN("tick");
        LAGGARD_END("tick");
    }
}

/* The slow one takes nothing until the program is done, and the program would hang if it waited. */
static void slow(void) {
    struct tally quick = {0}, held = {.is_held = 1};
    laggard_subscriber subscribers[] = {counting(&quick), counting(&held)};
    int first = laggard_subscribe(&subscribers[0]), second = laggard_subscribe(&subscribers[1]);
    for (int turn = 0; turn < 50; turn++) {
        regions(10000);
        laggard_flush();
        work(5);
    }
    held.is_held = 0;
    laggard_unsubscribe(first);
    laggard_unsubscribe(second);
    printf("%ld %ld %d %ld %ld %d\n", quick.rows, quick.lost, quick.ends, held.rows, held.lost, held.ends);
}

static void stuck(void) {
    static struct tally held = {.is_held = 1};
    laggard_subscriber subscriber = counting(&held);
    laggard_subscribe(&subscriber);
    regions(1000);
    exit(7);
}

static void say_destroyed(void) {
    puts("destroyed");
}

static void forgetful(void) {
    static struct tally tally;
    atexit(say_destroyed);
    laggard_subscriber subscriber = counting(&tally);
    subscriber.end = print_end;
    laggard_subscribe(&subscriber);
    regions(1000);
}

static void leave(void *data, const char *table, struct ArrowSchema *schema, struct ArrowArray *rows, uint64_t lost) {
    (void)table, (void)lost;
    struct tally *tally = data;
    tally->rows++;
    rows->release(rows);
    schema->release(schema);
    laggard_unsubscribe(tally->subscription);
}

static void leaves(void) {
    static struct tally tally;
    laggard_subscriber subscriber = counting(&tally);
    subscriber.batch = leave;
    subscriber.end = print_end;
    tally.subscription = laggard_subscribe(&subscriber);
    regions(10000);
}

static void mistakes(void) {
    static struct tally tally;
    struct ArrowSchema schema;
    struct ArrowArray rows;
    laggard_subscriber good = counting(&tally), later = good, unknown = good, idle = good;
    later.abi++, unknown.tables = "spans, spams", idle.batch = NULL;
#define SHOW(name, status) printf(name ": %s\n", laggard_status_text(status))
    SHOW("null", laggard_subscribe(NULL));
    SHOW("later", laggard_subscribe(&later));
    SHOW("unknown", laggard_subscribe(&unknown));
    SHOW("idle", laggard_subscribe(&idle));
    SHOW("stranger", laggard_unsubscribe(99));
    SHOW("no summary", laggard_summary("spans", &schema, &rows));
    SHOW("unsampled", laggard_summary("locality", &schema, &rows));
    int last = 0;
    for (int i = 0; i < 8; i++)
        last = laggard_subscribe(&good);
    SHOW("eighth", last);
    SHOW("ninth", laggard_subscribe(&good));
    SHOW("once", laggard_unsubscribe(last));
    SHOW("twice", laggard_unsubscribe(last));
    SHOW("again", laggard_subscribe(&good));
}

/* For the plugin, which serves each process apart. */
static void forks(void) {
    regions(100);
    if (fork() == 0) {
        regions(7);
        exit(0);
    }
    wait(NULL);
}

static void begin(void *data) {
    *(struct tally *)data = (struct tally){0};
}

const laggard_subscriber *laggard_tool(const laggard_host *host) {
    static struct tally tally;
    static laggard_subscriber subscriber;
    subscriber = counting(&tally);
    subscriber.begin = begin, subscriber.end = print_end;
    subscriber.abi = host->abi + (getenv("FROM_THE_FUTURE") != NULL);
    subscriber.tables = getenv("TABLES") ? getenv("TABLES") : "spans";
    return getenv("DECLINE") ? NULL : &subscriber;
}

int main(int argc, char **argv) {
    SCENARIO(slow);
    SCENARIO(stuck);
    SCENARIO(forgetful);
    SCENARIO(leaves);
    SCENARIO(mistakes);
    SCENARIO(forks);
    return 2;
}
