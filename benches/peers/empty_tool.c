/* An OMPT tool that is told of teams, loops and barriers, and does nothing.
 * With -DTASKS it is told of tasks too. */
#include <omp-tools.h>
#include <stddef.h>

static void nothing(void) {}

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *data) {
    (void)device, (void)data;
    const ompt_callbacks_t events[] = {
        ompt_callback_parallel_begin, ompt_callback_parallel_end, ompt_callback_implicit_task,
        ompt_callback_work,           ompt_callback_sync_region_wait,
#ifdef TASKS
        ompt_callback_task_create,    ompt_callback_task_schedule, ompt_callback_dependences,
#endif
    };
    ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
    for (size_t i = 0; i < sizeof events / sizeof *events; i++)
        set(events[i], nothing);
    return 1;
}

static void finalize(ompt_data_t *data) { (void)data; }

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
    (void)version, (void)runtime;
    static ompt_start_tool_result_t tool = {initialize, finalize, {0}};
    return &tool;
}
