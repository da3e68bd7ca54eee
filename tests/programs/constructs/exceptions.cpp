// C++ exceptions, thrown and caught within constructs, and constructs run during unwinding. With
// the argument `escape`, one leaves a task, which must end in std::terminate.
#include <exception>

#include "expect.h"

static long unwound;

struct Guard {
    ~Guard() { add(&unwound, 1); }
};

static SEPARATE void toss(long value) {
    Guard guard;
    throw value;
}

static SEPARATE long caught(long value) {
    try {
        toss(value);
    } catch (long thrown) {
        return thrown;
    }
    return -1;
}

static void within_constructs() {
    long sum = 0;
#pragma omp parallel
    {
#pragma omp for schedule(dynamic) ordered
        for (int i = 0; i < 10; i++) {
            add(&sum, caught(i));
#pragma omp ordered
            add(&sum, caught(100));
        }
#pragma omp single
        {
#pragma omp critical
            add(&sum, caught(10000));
#pragma omp task
            add(&sum, caught(20000));
#pragma omp taskloop num_tasks(2)
            for (int i = 0; i < 2; i++)
                add(&sum, caught(100000));
        }
    }
    EXPECT(sum, 231000 + triangle(10)), EXPECT(unwound, 24);
}

static void carried_out() {
    std::exception_ptr failure;
    long value = 0;
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < 10; i++) {
        try {
            if (i == 7)
                toss(i);
        } catch (...) {
#pragma omp critical
            failure = std::current_exception();
        }
    }
    try {
        std::rethrow_exception(failure);
    } catch (long thrown) {
        value = thrown;
    }
    EXPECT(value, 7);
}

struct Locked {
    Locked(omp_lock_t *lock) : lock(lock) { omp_set_lock(lock); }
    ~Locked() { omp_unset_lock(lock); }
    omp_lock_t *lock;
};

static void releasing_a_lock() {
    omp_lock_t lock;
    long count = 0;
    omp_init_lock(&lock);
#pragma omp parallel for
    for (int i = 0; i < 20; i++) {
        try {
            Locked locked(&lock);
            toss(count++);
        } catch (long) {
        }
    }
    omp_destroy_lock(&lock);
    EXPECT(count, 20);
}

struct Summing {
    ~Summing() {
        long *into = sum;
#pragma omp parallel for schedule(guided)
        for (int i = 0; i < 10; i++)
            add(into, caught(i));
    }
    long *sum;
};

static void during_unwinding() {
    long sum = 0;
    try {
        Summing summing{&sum};
        toss(1000);
    } catch (long thrown) {
#pragma omp parallel
#pragma omp single
#pragma omp task
        sum += thrown;
    }
    EXPECT(sum, 1000 + triangle(10));
}

static void escape() {
    std::set_terminate([] {
        puts("terminated");
        fflush(stdout);
        _exit(8);
    });
    try {
#pragma omp parallel num_threads(1)
#pragma omp task
        toss(1);
    } catch (long) {
        puts("not reached");
    }
}

int main(int argc, char **argv) {
    SCENARIO(escape);
    within_constructs();
    carried_out();
    releasing_a_lock();
    during_unwinding();
}
