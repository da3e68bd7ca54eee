/* libgomp's entry points that current compilers do not emit, called by hand as older ones did.
 * Before GCC 4.9 the caller ran the outlined function itself, between a start and an end. For GCC
 * only. */
#include <stdbool.h>

#include "expect.h"

typedef void Body(void *);
typedef bool Next(long *from, long *to);
typedef unsigned long long ull;
typedef void StartLoop(Body *, void *, unsigned threads, long from, long to, long step, long chunk);

void GOMP_parallel_start(Body *, void *, unsigned threads);
void GOMP_parallel_end(void);
StartLoop GOMP_parallel_loop_static_start, GOMP_parallel_loop_dynamic_start;
StartLoop GOMP_parallel_loop_guided_start;
void GOMP_parallel_loop_runtime_start(Body *, void *, unsigned, long from, long to, long step);
void GOMP_parallel_loop_static(Body *, void *, unsigned, long, long, long, long, unsigned flags);
void GOMP_parallel_sections_start(Body *, void *, unsigned threads, unsigned count);
unsigned GOMP_sections_next(void);
void GOMP_sections_end_nowait(void);
bool GOMP_loop_static_start(long from, long to, long step, long chunk, long *, long *);
Next GOMP_loop_static_next, GOMP_loop_dynamic_next, GOMP_loop_guided_next, GOMP_loop_runtime_next;
bool GOMP_loop_ull_static_start(bool up, ull from, ull to, ull step, ull chunk, ull *, ull *);
bool GOMP_loop_ull_static_next(ull *, ull *);
void GOMP_loop_end(void);
void GOMP_loop_end_nowait(void);
void GOMP_target(int device, Body *, const void *, size_t, void **, size_t *, unsigned char *);
void GOMP_target_data(int device, const void *, size_t, void **, size_t *, unsigned char *);
void GOMP_target_update(int device, const void *, size_t, void **, size_t *, unsigned char *);
void GOMP_target_end_data(void);
void GOMP_teams(unsigned teams, unsigned thread_limit);

/* GOMP_task as it was before dependences, priorities and `detach` each added an argument. Whatever
 * lies where those would be must not be read. */
void first_task(Body *, void *, void (*copy)(void *, void *), long size, long alignment,
                bool deferred, unsigned flags, long junk, long more_junk,
                long yet_more) __asm__("GOMP_task");

static void count(void *threads) {
    add(threads, 1);
#pragma omp barrier
    CHECK(load(threads) == omp_get_num_threads());
}

static void region(Body *body, void *data, unsigned threads) {
    GOMP_parallel_start(body, data, threads);
    body(data);
    GOMP_parallel_end();
}

static void new_inside(void *sum) {
    long threads = 0;
    region(count, &threads, 2);
#pragma omp single
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < 10; i++) {
#pragma omp task
        add(sum, i);
    }
}

static void regions(void) {
    long sum = 0;
    for (unsigned wanted = 0; wanted <= 3; wanted++) {
        long threads = 0;
        region(count, &threads, wanted);
        SHOW(threads);
    }
    region(new_inside, &sum, 2);
    EXPECT(sum, triangle(10));
#pragma omp parallel num_threads(2)
#pragma omp single
#pragma omp task
    region(new_inside, &sum, 2);
    EXPECT(sum, 2 * triangle(10));
}

/* The loops run from FIRST down by STEP. The picture shows where each chunk begins. */
enum { N = 50, FIRST = 70, STEP = -3, END = FIRST + N * STEP };
static char picture[N + 1];

static void draw(long from, long to) {
    for (long i = from; i > to; i += STEP) {
        CHECK(picture[(i - FIRST) / STEP] == 0);
        picture[(i - FIRST) / STEP] = i == from ? '|' : '.';
    }
}

static void verify(const char *name) {
    printf("%s %s\n", picture, name);
    CHECK(strlen(picture) == N);
    memset(picture, 0, N);
}

static void take_chunks(void *next) {
    for (long from, to; (*(Next **)next)(&from, &to);)
        draw(from, to);
    GOMP_loop_end_nowait();
}

static void combined_loop(const char *name, StartLoop *start, Next *next, long chunk) {
    start(take_chunks, &next, 3, FIRST, END, STEP, chunk);
    take_chunks(&next);
    GOMP_parallel_end();
    verify(name);
}

static void start_runtime(Body *body, void *data, unsigned threads, long from, long to, long step,
                          long chunk) {
    omp_set_schedule(omp_sched_dynamic, chunk);
    GOMP_parallel_loop_runtime_start(body, data, threads, from, to, step);
}

static void static_loop(void *chunk) {
    long from, to;
    bool more = GOMP_loop_static_start(FIRST, END, STEP, *(long *)chunk, &from, &to);
    for (; more; more = GOMP_loop_static_next(&from, &to))
        draw(from, to);
    GOMP_loop_end();
}

static void unsigned_static_loop(void *chunk) {
    ull from, to, base = 1ULL << 63;
    long size = *(long *)chunk;
    bool more = GOMP_loop_ull_static_start(false, base + FIRST, base + END, STEP, size, &from, &to);
    for (; more; more = GOMP_loop_ull_static_next(&from, &to))
        draw(from - base, to - base);
    GOMP_loop_end();
}

static void loops(void) {
    combined_loop("static", GOMP_parallel_loop_static_start, GOMP_loop_static_next, 0);
    combined_loop("static, 4", GOMP_parallel_loop_static_start, GOMP_loop_static_next, 4);
    combined_loop("dynamic, 6", GOMP_parallel_loop_dynamic_start, GOMP_loop_dynamic_next, 6);
    combined_loop("guided, 2", GOMP_parallel_loop_guided_start, GOMP_loop_guided_next, 2);
    combined_loop("runtime", start_runtime, GOMP_loop_runtime_next, 9);
    Next *next = GOMP_loop_static_next;
    GOMP_parallel_loop_static(take_chunks, &next, 2, FIRST, END, STEP, 7, 0);
    verify("static, 7, in one call");
    for (long chunk = 0; chunk <= 8; chunk += 8) {
        region(static_loop, &chunk, 3);
        verify("static, apart");
        region(unsigned_static_loop, &chunk, 2);
        verify("static, unsigned");
    }
}

static void take_sections(void *bits) {
    for (unsigned section; (section = GOMP_sections_next()) != 0;)
        add(bits, 1 << section);
    GOMP_sections_end_nowait();
}

static void sections(void) {
    long bits = 0;
    GOMP_parallel_sections_start(take_sections, &bits, 2, 5);
    take_sections(&bits);
    GOMP_parallel_end();
    EXPECT(bits, 62);
}

struct addition {
    long *sum, amount;
};

static void perform(void *data) {
    struct addition *addition = data;
    add(addition->sum, addition->amount);
}

static void create_tasks(void *sum) {
#pragma omp single nowait
    for (int i = 0; i < 10; i++) {
        struct addition addition = {sum, i};
        first_task(perform, &addition, NULL, sizeof addition, 8, i % 3, i % 2, 1, -1, 1);
    }
}

static void tasks(void) {
    long sum = 0;
    region(create_tasks, &sum, 2);
    EXPECT(sum, triangle(10));
}

static void offloaded(void *addresses) {
    omp_set_dynamic(0);
    GOMP_teams(1, 2);
    region(count, *(long **)addresses, 3);
}

static void target(void) {
    enum { DEFAULT_DEVICE = -1, TO_AND_FROM = 3 };
    long threads = 0;
    void *address = &threads;
    size_t size = sizeof threads;
    unsigned char kind = TO_AND_FROM;
    GOMP_target_data(DEFAULT_DEVICE, NULL, 1, &address, &size, &kind);
    GOMP_target(DEFAULT_DEVICE, offloaded, NULL, 1, &address, &size, &kind);
    GOMP_target_update(DEFAULT_DEVICE, NULL, 1, &address, &size, &kind);
    GOMP_target_end_data();
    EXPECT(threads, 2);
}

int main(void) {
    omp_set_dynamic(0);
    regions();
    loops();
    sections();
    tasks();
    target();
}
