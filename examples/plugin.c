/* A plugin that reports long waits while a program runs, and its worst origin at the end.
 *
 *   cc -shared -fPIC -IPREFIX/include plugin.c -o plugin.so
 *   LAGGARD_TOOLS=plugin.so laggard run -- ./app */
#include <laggard/tool.h>
#include <stdio.h>

enum { LONG_NS = 20000000 };

static const laggard_host *laggard;

static void take_slices(void *data, const char *table, struct ArrowSchema *schema, struct ArrowArray *rows,
                        uint64_t lost) {
    (void)data, (void)table, (void)lost;
    const int32_t *thread = laggard_column(schema, rows, "thread", "i");
    const int64_t *late_ns = laggard_column(schema, rows, "differential_ns", "l");
    for (int64_t row = 0; row < rows->length; row++)
        if (late_ns[row] >= LONG_NS)
            fprintf(stderr, "plugin: thread %d fell %.0f ms behind\n", thread[row], late_ns[row] / 1e6);
}

static void finish(void *data, uint64_t lost) {
    (void)data, (void)lost;
    struct ArrowSchema schema;
    struct ArrowArray rows;
    if (laggard->summary("origins", &schema, &rows) != 0)
        return;
    const int32_t *thread = laggard_column(&schema, &rows, "thread", "i");
    const int64_t *wait_ns = laggard_column(&schema, &rows, "wait_ns", "l");
    int64_t worst = 0;
    for (int64_t row = 1; row < rows.length; row++)
        worst = wait_ns[row] > wait_ns[worst] ? row : worst;
    if (rows.length > 0)
        fprintf(stderr, "plugin: others waited %.0f ms for thread %d\n", wait_ns[worst] / 1e6, thread[worst]);
    rows.release(&rows);
    schema.release(&schema);
}

const laggard_subscriber *laggard_tool(const laggard_host *host) {
    static const laggard_subscriber subscriber = {
        .abi = LAGGARD_TOOL_ABI, .tables = "slices", .batch = take_slices, .end = finish};
    laggard = host;
    return &subscriber;
}
