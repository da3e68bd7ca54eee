/* The wedge-shaped plate of heat.c, in a solver that balances itself.
 *
 * Each thread owns a band of rows. The solver subscribes to Laggard's slices, and moves the bands'
 * edges until all threads work equally long. It knows nothing of the wedge, so it would also make
 * up for a slow core. With LAGGARD unset, the bands stay as they are.
 *
 * usage: rebalance [SWEEPS] */
#include <laggard/tool.h>
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROWS = 1200, MAX_THREADS = 64, SLICES_PER_DECISION = 20 };

typedef double Row[ROWS];

static int threads;
/* Thread t owns the rows from edge[t] up to edge[t + 1]. */
static int edge[MAX_THREADS + 1];

/* What has been seen since the edges last moved. */
static struct {
    pthread_mutex_t lock;
    int64_t since_ns, slices, work_ns[MAX_THREADS];
} seen = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void take_slices(void *data, const char *table, struct ArrowSchema *schema, struct ArrowArray *rows,
                        uint64_t lost) {
    (void)data, (void)table, (void)lost;
    const int32_t *thread = laggard_column(schema, rows, "thread", "i");
    const int64_t *start_ns = laggard_column(schema, rows, "start_ns", "l");
    const int64_t *work_ns = laggard_column(schema, rows, "work_ns", "l");
    pthread_mutex_lock(&seen.lock);
    for (int64_t row = 0; row < rows->length; row++)
        if (start_ns[row] >= seen.since_ns) {
            seen.work_ns[thread[row]] += work_ns[row];
            seen.slices += thread[row] == 0;
        }
    pthread_mutex_unlock(&seen.lock);
}

/* Gives each thread an equal share of the work seen, taking the rows of a band to cost alike. */
static void move_edges(void) {
    double total = 0, before = 0;
    int moved[MAX_THREADS];
    for (int t = 0; t < threads; t++)
        total += seen.work_ns[t];
    for (int t = 1, band = 0; t < threads; t++) {
        double share = total * t / threads;
        while (before + seen.work_ns[band] < share)
            before += seen.work_ns[band++];
        moved[t] = edge[band] + (edge[band + 1] - edge[band]) * (share - before) / seen.work_ns[band];
    }
    /* Only half way, so that one disturbed sweep does little harm. */
    for (int t = 1; t < threads; t++)
        edge[t] = (edge[t] + moved[t]) / 2;
}

static void rebalance(void) {
    /* The subscriber's thread has the lowest priority, so the solver never waits for it. */
    if (pthread_mutex_trylock(&seen.lock) != 0)
        return;
    if (seen.slices >= SLICES_PER_DECISION) {
        move_edges();
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        seen.since_ns = now.tv_sec * 1000000000 + now.tv_nsec;
        seen.slices = 0;
        memset(seen.work_ns, 0, sizeof seen.work_ns);
    }
    pthread_mutex_unlock(&seen.lock);
}

static void relax(Row *restrict next, Row *restrict plate) {
#pragma omp parallel for schedule(static, 1) num_threads(threads)
    for (int t = 0; t < threads; t++)
        for (int i = edge[t]; i < edge[t + 1]; i++)
            for (int j = 1; j < i; j++)
                next[i][j] = (plate[i - 1][j] + plate[i + 1][j] + plate[i][j - 1] + plate[i][j + 1]) / 4;
}

int main(int argc, char **argv) {
    int sweeps = argc > 1 ? atoi(argv[1]) : 300;
    threads = omp_get_max_threads() < MAX_THREADS ? omp_get_max_threads() : MAX_THREADS;
    for (int t = 0; t <= threads; t++)
        edge[t] = 2 + (ROWS - 3) * t / threads;

    static Row plates[2][ROWS];
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j <= i; j++)
            plates[0][i][j] = plates[1][i][j] = i == ROWS - 1 ? 100 : 20;

    laggard_subscriber subscriber = {.abi = LAGGARD_TOOL_ABI, .tables = "slices", .batch = take_slices};
    int subscription = laggard_subscribe(&subscriber);
    if (subscription < 0)
        fprintf(stderr, "not rebalancing: %s\n", laggard_status_text(subscription));

    double start = omp_get_wtime();
    for (int sweep = 0; sweep < sweeps; sweep++) {
        relax(plates[(sweep + 1) % 2], plates[sweep % 2]);
        rebalance();
    }
    printf("seconds: %.3f\n", omp_get_wtime() - start);
    laggard_unsubscribe(subscription);

    printf("degrees near the base: %.9f\nedges:", plates[sweeps % 2][ROWS - 10][ROWS / 2]);
    for (int t = 0; t <= threads; t++)
        printf(" %d", edge[t]);
    printf("\n");
    return EXIT_SUCCESS;
}
