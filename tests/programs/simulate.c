// Writes a simulated MPI job as an OTF2 trace, with the real writer. Link with libotf2.
//
//   simulate DIRECTORY PATTERN [NAME=VALUE...]     gives DIRECTORY/traces.otf2
//
// Patterns, in which each iteration begins with computation:
//   ring       a send to the next rank, and a receive from the previous
//   halo       Irecv, Isend and Waitall with four neighbours on a torus, then Allreduce
//   tree       a binomial broadcast by messages, then Allreduce
//   master     rank 0 sends to every other, and then receives from each
//   source     rank 0 only sends, to the others in turn
//   pipeline   a ring in which every rank always has an Isend outstanding
//   overlap    a ring in which each rank tests for its message between blocks of work, then Allreduce
//   wrappers   ten reductions through one function; the first, which follows the computation, has its own caller
//   farm       rank 0 deals out uneven jobs on demand; a delay comes after a worker's last
//   strides, delay   two small examples with fixed times
//   serial, inter    a trace without MPI, and one in which all send to rank 0 over an intercommunicator
// The settings are below. Times are in nanoseconds, and there is no noise unless asked for.
#include <otf2/otf2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static long ranks = 4, iterations = 10, per_node = 1 << 30, work = 10000, jitter = 0;
// Rank `late` computes `delay` longer in iteration `when`, or in all if that is -1.
static long late = -1, when = -1, delay = 0;
// The same for a second rank, and the seed of the noise.
static long late2 = -1, when2 = -1, delay2 = 0, seed = 1;
// The clock of one node, or of one rank, is `offset` ahead and gains `ppm`.
static long skew_node = -1, skew_rank = -1, offset = 0, ppm = 0;
// Rank `dead` is recorded only for its first `lifetime` iterations.
static long dead = -1, lifetime = 0;
// With 1, each iteration's communication is inside a function, and everything inside `main`.
static long functions = 0;

#define SETTING(name) {#name "=", &name}
static const struct { const char *prefix; long *value; } settings[] = {
    SETTING(ranks), SETTING(iterations), SETTING(per_node), SETTING(work), SETTING(jitter),
    SETTING(late), SETTING(when), SETTING(delay), SETTING(skew_node), SETTING(skew_rank),
    SETTING(offset), SETTING(ppm), SETTING(dead), SETTING(lifetime), SETTING(functions),
    SETTING(late2), SETTING(when2), SETTING(delay2), SETTING(seed)};

enum { CALL = 100, LATENCY = 1000, BYTES = 8, WORLD = 0, INTER = 1 };
enum { SEND, RECV, ISEND, IRECV, WAIT, WAITALL, TEST, ALLREDUCE, MAIN, EXCHANGE, SUM, FORCES, SOLVE,
       REGIONS };
static const char *names[] = {"MPI_Send", "MPI_Recv", "MPI_Isend", "MPI_Irecv", "MPI_Wait",
                              "MPI_Waitall", "MPI_Test", "MPI_Allreduce", "main", "exchange",
                              "global_sum", "forces", "solve"};
// Ticks at time 0, so that a clock may be behind.
static const long EPOCH = 1L << 50;

static struct rank { OTF2_EvtWriter *writer; long now, sent[4]; } *job;
static long iteration;

#define EACH(r) for (long r = 0; r < ranks; r++)
enum { BLOCK = 4096 };
#define IN_BLOCK(r, first) for (long r = first; r < ranks && r < first + BLOCK; r++)
#define RECORD(kind, r, ...) \
    (!job[r].writer || (r == dead && iteration >= lifetime) ? 0 : \
     OTF2_EvtWriter_##kind(job[r].writer, NULL, clock_of(r), ##__VA_ARGS__))

static long later(long one, long other) { return one > other ? one : other; }

static uint64_t clock_of(long r) {
    int is_skewed = r == skew_rank || r / per_node == skew_node;
    return EPOCH + job[r].now + (is_skewed ? offset + job[r].now * ppm / 1000000 : 0);
}

static void leave(long r, int region, long no_sooner) {
    job[r].now = later(job[r].now, no_sooner);
    RECORD(Leave, r, region);
}

// These return when the message arrives.
static long send(long r, long to, long takes) {
    long start = job[r].now;
    RECORD(Enter, r, SEND);
    RECORD(MpiSend, r, to, WORLD, 0, BYTES);
    leave(r, SEND, start + takes);
    return start + LATENCY;
}

static long isend(long r, long to, int tag, long request) {
    long start = job[r].now;
    RECORD(Enter, r, ISEND);
    RECORD(MpiIsend, r, to, WORLD, tag, BYTES, request);
    leave(r, ISEND, start + CALL);
    return start + LATENCY;
}

static void receive_until(long r, long from, long end) {
    RECORD(Enter, r, RECV);
    job[r].now = end;
    RECORD(MpiRecv, r, from, WORLD, 0, BYTES);
    RECORD(Leave, r, RECV);
}

static void receive(long r, long from, long arrival) {
    receive_until(r, from, later(job[r].now + CALL, arrival));
}

static void allreduce(long takes) {
    long last = 0;
    EACH(r) last = later(last, job[r].now);
    EACH(r) {
        RECORD(Enter, r, ALLREDUCE);
        RECORD(MpiCollectiveBegin, r);
        job[r].now = last + takes;
        RECORD(MpiCollectiveEnd, r, OTF2_COLLECTIVE_OP_ALLREDUCE, WORLD, OTF2_UNDEFINED_UINT32,
               BYTES, BYTES);
        RECORD(Leave, r, ALLREDUCE);
    }
}

static void ring(void) {
    EACH(r) job[r].sent[0] = send(r, (r + 1) % ranks, CALL);
    EACH(r) receive((r + 1) % ranks, r, job[r].sent[0]);
}

// Opposite sides differ in their lowest bit.
static long neighbour(long r, int side) {
    long width = 1;
    for (long n = 1; n * n <= ranks; n++) width = ranks % n ? width : n;
    if (side < 2) return r - r % width + (r + (side ? 1 : width - 1)) % width;
    return (r + (side == 3 ? width : ranks - width)) % ranks;
}

static void halo(void) {
    EACH(r) {
        for (int side = 0; side < 4; side++) {
            RECORD(Enter, r, IRECV);
            RECORD(MpiIrecvRequest, r, 1 + side);
            leave(r, IRECV, job[r].now + CALL);
        }
        for (int side = 0; side < 4; side++)
            job[r].sent[side] = isend(r, neighbour(r, side), side, 5 + side);
    }
    EACH(r) {
        RECORD(Enter, r, WAITALL);
        job[r].now += CALL;
        for (int side = 0; side < 4; side++) {
            long from = neighbour(r, side);
            job[r].now = later(job[r].now, job[from].sent[side ^ 1]);
            RECORD(MpiIrecv, r, from, WORLD, side ^ 1, BYTES, 1 + side);
            RECORD(MpiIsendComplete, r, 5 + side);
        }
        RECORD(Leave, r, WAITALL);
    }
}

static void tree(void) {
    for (long reach = 1; reach < ranks; reach *= 2)
        for (long r = 0; r < reach && r + reach < ranks; r++)
            receive(r + reach, r, send(r, r + reach, CALL));
}

static void master(void) {
    EACH(r) if (r) receive(r, 0, send(0, r, CALL));
    EACH(r) if (r) receive(0, r, send(r, 0, CALL));
}

static void source(void) {
    long to = 1 + iteration % (ranks - 1);
    receive(to, 0, send(0, to, CALL));
}

static void pipeline(void) {
    EACH(r) job[r].sent[0] = isend(r, (r + 1) % ranks, 0, 1 + iteration);
    EACH(r) receive((r + 1) % ranks, r, job[r].sent[0]);
    EACH(r) if (iteration > 0) {
        RECORD(Enter, r, WAIT);
        RECORD(MpiIsendComplete, r, iteration);
        leave(r, WAIT, job[r].now + CALL);
    }
}

static long noise(void) { return jitter ? random() % jitter : 0; }

static void overlap(void) {
    EACH(r) {
        RECORD(Enter, r, IRECV);
        RECORD(MpiIrecvRequest, r, 1);
        leave(r, IRECV, job[r].now + CALL);
        job[r].sent[0] = send(r, (r + 1) % ranks, CALL);
    }
    EACH(r) {
        long from = (r + ranks - 1) % ranks, blocks = 8, is_done = 0;
        while (!is_done) {
            // Once its work is over, it waits.
            int region = blocks-- > 0 ? TEST : WAIT;
            job[r].now += region == TEST ? work / 8 : 0;
            RECORD(Enter, r, region);
            job[r].now = later(job[r].now + CALL, region == WAIT ? job[from].sent[0] : 0);
            is_done = job[r].now >= job[from].sent[0];
            is_done ? RECORD(MpiIrecv, r, from, WORLD, 0, BYTES, 1) : RECORD(MpiRequestTest, r, 1);
            RECORD(Leave, r, region);
        }
        job[r].now += later(blocks, 0) * work / 8;
    }
}

static void farm(void) {
    long jobs = iterations * (ranks - 1);
    EACH(r) if (r) job[r].sent[0] = send(r, 0, CALL);
    for (long dealt = 0; dealt < jobs + ranks - 1; dealt++) {
        long next = 0;
        EACH(r) if (r && job[r].sent[0] >= 0 && (!next || job[r].sent[0] < job[next].sent[0])) next = r;
        receive(0, next, job[next].sent[0]);
        receive(next, 0, send(0, next, CALL));
        job[next].sent[0] = -1;
        if (dealt < jobs) {
            job[next].now += work * (dealt < jobs * 3 / 4 && random() % 4 == 0 ? 8 : 1) + noise();
            job[next].sent[0] = send(next, 0, CALL);
        } else {
            job[next].now += (next == late ? delay : 0) + (next == late2 ? delay2 : 0);
        }
    }
    allreduce(LATENCY);
}

static void wrappers(void) {
    for (int call = 0; call < 10; call++) {
        int caller = call ? SOLVE : FORCES;
        EACH(r) {
            job[r].now += call ? (work + noise()) / 10 : 0;
            RECORD(Enter, r, caller);
            RECORD(Enter, r, SUM);
        }
        allreduce(LATENCY);
        EACH(r) {
            RECORD(Leave, r, SUM);
            RECORD(Leave, r, caller);
        }
    }
}

static void serial(void) {}

static void inter(void) {
    for (long r = 1; r < ranks; r++) {
        RECORD(Enter, r, SEND);
        RECORD(MpiSend, r, 0, INTER, 0, BYTES);
        leave(r, SEND, job[r].now + CALL);
        RECORD(Enter, 0, RECV);
        job[0].now = later(job[0].now, job[r].now + LATENCY);
        RECORD(MpiRecv, 0, r - 1, INTER, 0, BYTES);
        RECORD(Leave, 0, RECV);
    }
}

static void example_strides(void) {
    static const long messages[3][4] = {{0, 1, 100, 120}, {0, 2, 120, 140}, {1, 3, 130, 150}};
    EACH(r) RECORD(Enter, r, EXCHANGE);
    for (int at = 0; at < 3; at++) {
        long from = messages[at][0], to = messages[at][1];
        job[from].now = messages[at][2], job[to].now = 100;
        send(from, to, 10);
        receive_until(to, from, messages[at][3]);
    }
    EACH(r) {
        RECORD(Leave, r, EXCHANGE);
        job[r].now += 10;
    }
    allreduce(10);
}

static void example_delay(void) {
    // When each send begins and each receive ends.
    static const long times[3][2][2] = {
        {{100, 130}, {230, 290}}, {{150, 180}, {280, 310}}, {{100, 170}, {270, 300}}};
    EACH(r) for (int round = 0; round < 2; round++) {
        job[r].now = times[r][round][0];
        send(r, (r + 1) % 3, 10);
        job[r].now += 10;
        receive_until(r, (r + 2) % 3, times[r][round][1]);
    }
}

static const struct pattern { const char *name; void (*step)(void); int reduces, ranks; } patterns[] = {
    {"ring", ring, 0, 0}, {"halo", halo, 1, 0}, {"tree", tree, 1, 0}, {"master", master, 0, 0},
    {"source", source, 0, 0}, {"pipeline", pipeline, 0, 0}, {"serial", serial, 0, 0},
    {"overlap", overlap, 1, 0}, {"farm", farm, 0, 0}, {"inter", inter, 0, 0},
    {"wrappers", wrappers, 0, 0},
    {"strides", example_strides, 0, 4}, {"delay", example_delay, 0, 3}};

static void iterate(const struct pattern *pattern) {
    if (functions) EACH(r) RECORD(Enter, r, MAIN);
    for (iteration = 0; iteration < iterations; iteration++) {
        EACH(r) {
            job[r].now += work + noise();
            job[r].now += r == late && (when < 0 || when == iteration) ? delay : 0;
            job[r].now += r == late2 && (when2 < 0 || when2 == iteration) ? delay2 : 0;
            if (functions) RECORD(Enter, r, EXCHANGE);
        }
        pattern->step();
        if (functions) EACH(r) RECORD(Leave, r, EXCHANGE);
        if (pattern->reduces) allreduce(LATENCY);
    }
    if (functions) EACH(r) RECORD(Leave, r, MAIN);
}

#include "simulate_archive.h"

#define FIND(item, list, test) \
    for (item = list; item < list + sizeof list / sizeof *list && !(test);) item++; \
    if (item == list + sizeof list / sizeof *list) return fprintf(stderr, "unknown: %s\n", *word), 2

int main(int count, char **words) {
    if (count < 3) return fputs("usage: simulate DIRECTORY PATTERN [NAME=VALUE...]\n", stderr), 2;
    char **word = words + 2;
    const struct pattern *pattern;
    FIND(pattern, patterns, !strcmp(*word, pattern->name));
    while (*++word) {
        __typeof__(*settings) *setting;
        FIND(setting, settings, !strncmp(*word, setting->prefix, strlen(setting->prefix)));
        *setting->value = atol(*word + strlen(setting->prefix));
    }
    ranks = pattern->ranks ? pattern->ranks : ranks;
    job = calloc(ranks, sizeof *job);
    OTF2_Archive *archive = open_archive(words[1]);
    if (!archive) return 1;
    uint64_t *records = calloc(ranks, sizeof *records);
    // An open writer takes 256 KiB or more, so a large job is simulated again for each block of ranks.
    for (long first = 0; first < ranks; first += BLOCK) {
        memset(job, 0, ranks * sizeof *job);
        IN_BLOCK(r, first) job[r].writer = OTF2_Archive_GetEvtWriter(archive, r);
        srandom(seed), iteration = 0;
        pattern->ranks || pattern->step == farm ? pattern->step() : iterate(pattern);
        IN_BLOCK(r, first) {
            OTF2_EvtWriter_GetNumberOfEvents(job[r].writer, &records[r]);
            OTF2_Archive_CloseEvtWriter(archive, job[r].writer);
        }
    }
    return close_archive(archive, records, pattern->step != serial, pattern->step == inter) != 0;
}
