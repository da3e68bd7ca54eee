/* OpenMP whose waits are easy to mistake: for work, for a lock, or for the join. */
#include <omp.h>

#include "pause.h"
#include "plant.h"

static inline long late(int thread) {
    return omp_get_thread_num() == thread ? 45 : 5;
}

SEPARATE void tail_barrier(void) {
#pragma omp parallel num_threads(4)
    {
        work(late(2));
#pragma omp barrier
    }
}

SEPARATE void tail_single(void) {
#pragma omp parallel num_threads(4)
    {
        /* Thread 0 runs the `single` only every other time. */
        static int turn;
        work(omp_get_thread_num() == 0 && turn++ % 2 ? 0 : late(2));
#pragma omp single
        work(1);
    }
}

SEPARATE void share(void) {
#pragma omp for
    for (int i = 0; i < 4; i++)
        work(late(2));
}

SEPARATE void tail_loop(void) {
#pragma omp parallel num_threads(4)
    share();
}

SEPARATE void cancellable(void) {
#pragma omp parallel num_threads(4)
    {
        work(late(2));
#pragma omp cancel parallel if (omp_get_thread_num() == 9)
#pragma omp barrier
        work(5);
    }
}

/* Two threads wait at the barrier, until the late one cancels the region and skips it. */
SEPARATE void cancelled(void) {
#pragma omp parallel num_threads(3)
    {
        work(late(2));
#pragma omp cancel parallel if (omp_get_thread_num() == 2)
#pragma omp barrier
        work(100);
    }
}

/* The others wait for the value inside the call that asks who runs the construct. */
SEPARATE void copied(void) {
#pragma omp parallel num_threads(3)
    {
        long ms = 0;
#pragma omp single copyprivate(ms)
        work(40), ms = 5;
        work(ms);
    }
}

/* Only the slow first iteration has an ordered section, so the others wait as they ask for more. */
SEPARATE void skipped_turns(void) {
#pragma omp parallel for ordered schedule(static, 1) num_threads(3)
    for (int i = 0; i < 3; i++) {
        work(i == 0 ? 45 : 5);
        if (i == 0) {
#pragma omp ordered
            work(0);
        }
    }
}

/* Thread 0 runs the short `single`, and is late in the static loop that follows. */
SEPARATE void after_single(void) {
#pragma omp parallel num_threads(3)
    {
        work(omp_get_thread_num() ? 3 : 0);
#pragma omp single nowait
        work(1);
#pragma omp for
        for (int i = 0; i < 3; i++)
            work(late(0));
    }
}

/* Thread 1 is late at a barrier and at the join, which read alike. */
SEPARATE void twice(void) {
#pragma omp parallel num_threads(2)
    {
        work(late(1));
#pragma omp cancel parallel if (omp_get_thread_num() == 9)
#pragma omp barrier
        work(late(1));
    }
}

/* Thread 1 takes the task, and thread 0 waits for it. */
SEPARATE void taskgroup(void) {
#pragma omp parallel num_threads(2)
#pragma omp master
#pragma omp taskgroup
    {
#pragma omp task
        work(180);
        work(60);
    }
}

SEPARATE void ordered(void) {
#pragma omp parallel for ordered schedule(static, 1) num_threads(4)
    for (int i = 0; i < 4; i++) {
        pause_for(i == 1 ? 45 : 5);
#pragma omp ordered
        work(0);
    }
}

SEPARATE void in_turn(void) {
#pragma omp parallel for ordered schedule(static, 1) num_threads(4)
    for (int i = 0; i < 4; i++) {
#pragma omp ordered
        work(20);
    }
}

SEPARATE void doacross(void) {
#pragma omp parallel for ordered(1) schedule(static, 1) num_threads(4)
    for (int i = 0; i < 4; i++) {
        work(i == 1 ? 45 : 5);
#pragma omp ordered depend(sink : i - 1)
        work(1);
#pragma omp ordered depend(source)
    }
}

SEPARATE void league(void) {
#pragma omp teams num_teams(2) thread_limit(2)
#pragma omp parallel num_threads(2)
    work(omp_get_team_num() == 1 && omp_get_thread_num() == 0 ? 45 : 5);
    work(1);
}

static int once(int argc, char **argv) {
    SCENARIO(tail_barrier);
    SCENARIO(tail_single);
    SCENARIO(tail_loop);
    SCENARIO(cancellable);
    SCENARIO(cancelled);
    SCENARIO(copied);
    SCENARIO(skipped_turns);
    SCENARIO(after_single);
    SCENARIO(twice);
    SCENARIO(taskgroup);
    SCENARIO(ordered);
    SCENARIO(in_turn);
    SCENARIO(doacross);
    SCENARIO(league);
    return 2;
}

int main(int argc, char **argv) {
    int status = 0;
    for (volatile int step = 0; step < 6; step++)
        status |= once(argc, argv);
    return status;
}
