/* The omp_* routines that ask about or set the runtime's state. */
#include "expect.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* For omp_set_nested. */

/* As the environment left them. */
static void settings(void) {
    omp_sched_t kind;
    int chunk;
    omp_get_schedule(&kind, &chunk);
    SHOW(kind), SHOW(chunk);
    SHOW(omp_get_max_threads()), SHOW(omp_get_num_procs()), SHOW(omp_get_thread_limit());
    SHOW(omp_get_dynamic()), SHOW(omp_get_cancellation()), SHOW(omp_get_proc_bind());
    SHOW(omp_get_max_active_levels()), SHOW(omp_get_supported_active_levels());
    SHOW(omp_get_max_task_priority()), SHOW(omp_get_max_teams());
    SHOW(omp_get_initial_device()), SHOW(omp_get_device_num()), SHOW(omp_is_initial_device());
    EXPECT(omp_in_parallel(), 0), EXPECT(omp_get_level(), 0), EXPECT(omp_get_num_threads(), 1);
    EXPECT(omp_get_ancestor_thread_num(1), -1), EXPECT(omp_get_team_size(0), 1);
}

/* A tool has no need to tell the runtime anything this way. */
static void environment(void) {
    const char *names[] = {"OMP_NUM_THREADS", "OMP_SCHEDULE", "OMP_STACKSIZE", "OMP_PLACES"};
    for (int i = 0; i < 4; i++)
        printf("%s is %s\n", names[i], getenv(names[i]) ? getenv(names[i]) : "unset");
}

static void changes(void) {
    omp_sched_t kind;
    int chunk;
    omp_set_dynamic(0);
    omp_set_num_threads(3);
    omp_set_schedule(omp_sched_guided | omp_sched_monotonic, 9);
#pragma omp parallel
#pragma omp single
    {
        omp_get_schedule(&kind, &chunk);
        SHOW(omp_get_num_threads()), SHOW(omp_get_max_threads()), SHOW(omp_in_parallel());
        omp_set_num_threads(7);
    }
    SHOW(kind), EXPECT(chunk, 9), EXPECT(omp_get_max_threads(), 3);
#if GCC /* libomp prints a notice for these. */
    omp_set_nested(1);
    EXPECT(omp_get_nested(), 1), SHOW(omp_get_max_active_levels());
    omp_set_nested(0);
    EXPECT(omp_get_max_active_levels(), 1);
#endif
}

static void places(void) {
    int count = omp_get_num_places();
    long checksum = 0;
    SHOW(count), SHOW(omp_get_place_num()), SHOW(omp_get_partition_num_places());
    for (int place = 0; place < count; place++) {
        int ids[omp_get_place_num_procs(place) + 1];
        omp_get_place_proc_ids(place, ids);
        for (int i = 0; i < omp_get_place_num_procs(place); i++)
            checksum += (place + 1) * (ids[i] + 1);
    }
    SHOW(checksum);
#pragma omp parallel for ordered schedule(static, 1) num_threads(3)
    for (int i = 0; i < 3; i++) {
        int partition[omp_get_partition_num_places() + 1];
        partition[0] = -1;
        omp_get_partition_place_nums(partition);
#pragma omp ordered
        SHOW(omp_get_place_num()), SHOW(partition[0]);
    }
}

/* %A is the set of CPUs that the thread may use. */
static void affinity_format(void) {
    char text[256];
    SHOW(omp_get_affinity_format(text, sizeof text));
    omp_set_affinity_format("level %L, thread %0.3n of %N, forked by %a, on %A");
#pragma omp parallel for ordered schedule(static, 1) num_threads(2)
    for (int i = 0; i < 2; i++) {
#pragma omp ordered
        {
            omp_capture_affinity(text, sizeof text, NULL);
            puts(text);
        }
    }
    fflush(stdout);
    omp_display_affinity("team %t of %T");
}

/* The clock's origin is the runtime's own: libgomp counts from boot, and libomp from 1970. */
static void clock_origin(void) {
    struct timespec now;
    double before = omp_get_wtime();
    work(2);
    clock_gettime(CLOCK_MONOTONIC, &now);
    double after = omp_get_wtime();
    EXPECT(after - before > 0.001 && after - before < 60, 1);
    EXPECT(omp_get_wtick() > 0 && omp_get_wtick() < 1, 1);
    SHOW(after - now.tv_sec > -60 && after - now.tv_sec < 60);
}

static long sum_in_a_team(void) {
    long sum = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : sum)
    for (int i = 0; i < 50; i++)
        sum += i;
    return sum;
}

static void pauses(void) {
    EXPECT(sum_in_a_team(), triangle(50));
    SHOW(omp_pause_resource(omp_pause_soft, omp_get_initial_device()));
    EXPECT(sum_in_a_team(), triangle(50));
    SHOW(omp_pause_resource_all(omp_pause_soft));
    EXPECT(sum_in_a_team(), triangle(50));
#if GCC
#pragma omp parallel num_threads(1)
    SHOW(omp_pause_resource_all(omp_pause_soft));
#endif
    SHOW(omp_pause_resource_all(omp_pause_hard));
    EXPECT(sum_in_a_team(), triangle(50));
}

static void messages(void) {
#if GCC
#pragma omp parallel
#pragma omp single
    {
#pragma omp error at(execution) severity(warning) message("as the program asked")
    }
    omp_display_env(0);
#endif
}

int main(void) {
    settings();
    environment();
    changes();
    places();
    affinity_format();
    clock_origin();
    messages();
    pauses();
}
