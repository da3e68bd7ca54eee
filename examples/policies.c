/* A loop that lets Laggard choose how it runs. Short ones are fastest on one thread.
 *
 *   cc -O2 -fopenmp policies.c -o policies $(pkg-config --cflags --libs laggard) -lm
 *   laggard run --explore -o trials ./policies
 *   laggard policy trials -o model
 *   LAGGARD_MODEL=model ./policies
 */
#include <laggard.h>
#include <math.h>
#include <omp.h>
#include <stdio.h>

#ifndef STEPS
#define STEPS 60
#endif

enum { LONGEST = 100000 };
enum { SEQUENTIAL, STATIC, DYNAMIC };

static double field[LONGEST];

static void decay(long n) {
    static const char *const policies[] = {"sequential", "static", "dynamic,256", NULL};
    static const char *const features[] = {"size", NULL};
    static uint32_t loop;
    if (!loop)
        loop = laggard_policy_declare("decay", "range", policies, features, (void (*)(void))decay);

    const double size = n;
    const laggard_choice choice = laggard_policy_begin(loop, &size);
    if (choice.policy == SEQUENTIAL) {
        for (long i = 0; i < n; i++)
            field[i] = exp(-field[i]);
    } else {
        const int is_dynamic = choice.policy == DYNAMIC;
        omp_set_schedule(is_dynamic ? omp_sched_dynamic : omp_sched_static, is_dynamic ? 256 : 0);
#pragma omp parallel for schedule(runtime)
        for (long i = 0; i < n; i++)
            field[i] = exp(-field[i]);
    }
    laggard_policy_end(choice);
}

int main(void) {
    const double start = omp_get_wtime();
    /* Many small patches and few large ones, as in a refined mesh. */
    for (int step = 0; step < STEPS; step++)
        for (long n = 10; n <= LONGEST; n += n / 2)
            for (long patch = 0; patch <= 20000 / n; patch++)
                decay(n);
    printf("%.3f s; the field settled at %.6f\n", omp_get_wtime() - start, field[0]);
}
