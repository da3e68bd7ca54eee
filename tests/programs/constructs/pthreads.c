/* Threads of the program's own, each with its own teams: together, one after another, started from
 * inside a team, and forking a team as they end. */
#include <pthread.h>

#include "expect.h"

static long everyone;

static void *use_openmp(void *result) {
    long sum = 0;
    CHECK(omp_get_level() == 0 && omp_get_thread_num() == 0);
    for (int round = 0; round < 5; round++) {
#pragma omp parallel num_threads(2 + round % 2)
        {
#pragma omp for schedule(dynamic) reduction(+ : sum)
            for (int i = 0; i < 20; i++)
                sum += i;
#pragma omp single
#if GCC /* libomp 14 may crash when a thread ends whose team had tasks. */
#pragma omp task
#endif
#pragma omp critical
            everyone++;
        }
    }
    *(long *)result = sum;
    return NULL;
}

static pthread_t start(void *(*function)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

static void together(void) {
    pthread_t threads[3];
    long sums[4];
    for (int i = 0; i < 3; i++)
        threads[i] = start(use_openmp, &sums[i]);
    use_openmp(&sums[3]);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 4; i++)
        EXPECT(sums[i], 5 * triangle(20));
}

/* Each takes its workers with it, and the next is given the same stack and thread-local memory. */
static void in_turn(void) {
    long total = 0;
    for (int i = 0; i < 10; i++) {
        long sum;
        pthread_join(start(use_openmp, &sum), NULL);
        total += sum;
    }
    EXPECT(total, 50 * triangle(20));
}

static void from_a_team(void) {
    long sums[2];
#pragma omp parallel for num_threads(2)
    for (int i = 0; i < 2; i++)
        pthread_join(start(use_openmp, &sums[i]), NULL);
    EXPECT(sums[0] + sums[1], 10 * triangle(20));
}

#if GCC
static pthread_key_t key;

/* Runs among the thread's destructors, after that of any key which was made earlier. */
static void farewell(void *result) {
#pragma omp critical
    everyone++;
#pragma omp parallel for num_threads(1) schedule(dynamic)
    for (int i = 0; i < 10; i++)
        *(long *)result += i;
}

static void *leave_early(void *result) {
    use_openmp(result);
    pthread_setspecific(key, result);
    pthread_exit(NULL);
}

static void while_ending(void) {
    long sum;
    pthread_key_create(&key, farewell);
    pthread_join(start(leave_early, &sum), NULL);
    EXPECT(sum, 5 * triangle(20) + triangle(10));
}
#endif

static void *use_openmp_first(void *step) {
    long sum;
    use_openmp(&sum);
    add(step, 1);
    await(step, 2);
    return NULL;
}

/* The thread that started the runtime ends, while another goes on using it. */
static void first_user_ends(void) {
    long step = 0, sum;
    pthread_t first = start(use_openmp_first, &step);
    await(&step, 1);
    use_openmp(&sum);
    add(&step, 1);
    pthread_join(first, NULL);
    use_openmp(&sum);
    EXPECT(everyone, 3 * 5);
}

int main(int argc, char **argv) {
    SCENARIO(first_user_ends);
    if (!GCC) /* Or this would be that scenario too, by chance. */
        unknown(omp_get_max_threads());
    together();
    in_turn();
    from_a_team();
    EXPECT(everyone, 16 * 5);
#if GCC
    while_ending();
#endif
}
