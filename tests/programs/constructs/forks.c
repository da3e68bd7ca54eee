/* `fork` before, between and inside parallel regions. A child of libgomp still counts on its
 * parent's workers, so it can have a team only by the means shown here. */
#include <pthread.h>
#include <sys/wait.h>

#include "expect.h"

static void sum_with(int threads) {
    long sum = 0;
#pragma omp parallel num_threads(threads)
    {
#pragma omp for schedule(dynamic) reduction(+ : sum)
        for (int i = 0; i < 30; i++)
            sum += i;
#pragma omp single
#pragma omp task
#pragma omp critical
        sum += 1000;
    }
    EXPECT(sum, 1000 + triangle(30));
}

/* Returns true in the child, and in the parent false once the child has ended with `status`. */
static int in_child(int status) {
    int result;
    fflush(stdout);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0)
        return limit_time(), 1;
    CHECK(waitpid(child, &result, 0) == child && WIFEXITED(result));
    EXPECT(WEXITSTATUS(result), status);
    return 0;
}

static void *sum_on_a_thread(void *unused) {
    sum_with(2);
    return unused;
}

static void before_any_region(void) {
    if (in_child(11)) {
        sum_with(2);
        exit(11);
    }
}

static void between_regions(void) {
    pthread_t thread;
    sum_with(2);
    if (in_child(12)) {
        sum_with(1);
        exit(12);
    }
    if (in_child(13)) {
        CHECK(pthread_create(&thread, NULL, sum_on_a_thread, NULL) == 0);
        pthread_join(thread, NULL);
        exit(13);
    }
    sum_with(2);
}

/* The child leaves the constructs that its parent entered. */
static void inside_a_region(void) {
    int child = 0;
#pragma omp parallel num_threads(1)
#pragma omp for schedule(dynamic)
    for (int i = 0; i < 1; i++) {
#pragma omp task
#pragma omp critical
        child = in_child(14);
    }
    if (child) {
        sum_with(1);
        exit(14);
    }
}

static void after_a_pause(void) {
    sum_with(3);
    EXPECT(omp_pause_resource_all(omp_pause_soft), 0);
    if (in_child(15)) {
        sum_with(3);
        exit(15);
    }
}

static void commands_from_workers(void) {
    long statuses = 0;
#pragma omp parallel for num_threads(2) reduction(+ : statuses)
    for (int i = 0; i < 2; i++) {
        int result = system("exit 3");
        statuses += WEXITSTATUS(result);
    }
    EXPECT(statuses, 6);
}

int main(void) {
    before_any_region();
    between_regions();
    if (GCC) { /* libomp starts afresh in a child, and forgets the region. */
        inside_a_region();
        after_a_pause();
    }
    commands_from_workers();
}
