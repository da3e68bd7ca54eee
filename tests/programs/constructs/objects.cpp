// C++ objects in data-sharing clauses. Each knows its own address, so one that was moved as plain
// bytes is noticed; and their constructions and destructions are counted.
#include <vector>

#include "expect.h"

static long made, copied, destroyed;

struct Counted {
    Counted(long value = 0) : value(value) { add(&made, 1); }
    Counted(const Counted &other) : value(other.get()) { add(&copied, 1); }
    ~Counted() {
        get();
        self = nullptr;
        add(&destroyed, 1);
    }
    Counted &operator=(const Counted &other) {
        value = other.get();
        return *this;
    }
    SEPARATE long get() const {
        CHECK(self == this);
        return value;
    }

    const Counted *volatile self = this;
    long value;
};

#pragma omp declare reduction(+ : Counted : omp_out.value += omp_in.get())

// Runs a case, whose objects must all be gone afterwards.
static void counting(const char *name, void (*test)()) {
    made = copied = destroyed = 0;
    test();
    printf("%s: %ld made, %ld copied\n", name, made, copied);
    CHECK(destroyed == made + copied);
}

#define COUNTING(test) counting(#test, test)

static void regions() {
    Counted first(5), apart, last, sum;
#pragma omp parallel num_threads(2) firstprivate(first) private(apart)
    {
        CHECK(first.get() == 5 && apart.get() == 0);
#pragma omp for schedule(guided) lastprivate(last) reduction(+ : sum)
        for (int i = 0; i < 10; i++)
            sum.value += last.value = i;
#pragma omp single copyprivate(apart)
        apart.value = 8;
        CHECK(apart.get() == 8);
    }
    EXPECT(last.get(), 9), EXPECT(sum.get(), triangle(10));
}

static void create_tasks() {
    Counted object(3), array[2] = {1, 2};
    Counted &reference = object;
    long sum = 0;
    for (int i = 0; i < 12; i++) {
#pragma omp task firstprivate(reference, array) shared(sum) if (i % 3) final(i % 4 == 0)
        {
            add(&sum, reference.get() + array[1].get());
            reference.value = array[1].value = 0;
        }
    }
#pragma omp taskwait
    EXPECT(sum, 60), EXPECT(object.get(), 3);
}

static void create_taskloops() {
    Counted object(3), last, sum;
    for (int deferred = 0; deferred < 2; deferred++) {
#pragma omp taskloop firstprivate(object) lastprivate(last) num_tasks(4) if (deferred)
        for (int i = 0; i < 8; i++)
            last.value = object.get() + i;
        EXPECT(last.get(), 10);
    }
#pragma omp taskloop firstprivate(object) shared(sum) grainsize(1)
    for (size_t i = unknown(300); i > 0; i--)
        add(&sum.value, object.get());
    EXPECT(sum.get(), 900);
#pragma omp taskloop firstprivate(object)
    for (long i = 0; i < unknown(0); i++)
        CHECK(object.get() < 0);
}

static void tasks() {
    create_tasks();
    create_taskloops();
#pragma omp parallel num_threads(2)
#pragma omp single
    {
        create_tasks();
        create_taskloops();
    }
}

static void task_reductions() {
    Counted sum;
#pragma omp parallel num_threads(1)
#pragma omp taskgroup task_reduction(+ : sum)
    for (int i = 0; i < 10; i++) {
#pragma omp task in_reduction(+ : sum)
        sum.value += i;
    }
    EXPECT(sum.get(), triangle(10));
}

// A task that has been given copies must still destroy them when it is cancelled before it starts.
static void cancelled() {
    Counted object(1);
    long ran = 0;
#pragma omp parallel num_threads(1)
#pragma omp taskgroup
    {
#pragma omp task depend(out : ran)
        {
#pragma omp cancel taskgroup
        }
        for (int i = 0; i < 5; i++) {
#pragma omp task firstprivate(object) depend(inout : ran)
            ran += object.get();
        }
    }
    SHOW(ran);
}

// Its copy constructor, which the runtime calls while it creates a task, uses OpenMP in turn.
struct Busy {
    Busy() = default;
    Busy(const Busy &other) {
        long *mine = &sum;
#pragma omp critical
        sum = other.sum;
#pragma omp task if (0)
        add(mine, 1);
#pragma omp parallel for num_threads(1) schedule(dynamic)
        for (int i = 0; i < 5; i++)
            add(mine, i);
    }

    long sum = 0;
};

static void constructs_in_a_constructor() {
    long total = 0;
#pragma omp parallel
#pragma omp single
    {
        Busy busy;
        for (int deferred = 0; deferred < 2; deferred++) {
#pragma omp task firstprivate(busy) if (deferred)
            add(&total, busy.sum);
#pragma omp taskloop firstprivate(busy) num_tasks(2) if (deferred)
            for (int i = 0; i < 2; i++)
                add(&total, busy.sum);
        }
    }
    SHOW(total);
}

static long solutions;

static void place_queens(std::vector<int> rows, int size) {
    int depth = rows.size();
    if (depth == size)
        add(&solutions, 1);
    for (int column = 0; column < size && depth < size; column++) {
        bool safe = true;
        for (int i = 0; i < depth; i++)
            safe &= rows[i] != column && abs(rows[i] - column) != depth - i;
        if (safe) {
#pragma omp task firstprivate(rows) if (depth < 3)
            {
                rows.push_back(column);
                place_queens(rows, size);
            }
        }
    }
}

template <typename Number> struct Series {
    Number total() {
#pragma omp parallel for schedule(guided) reduction(+ : sum)
        for (auto at = terms.end() - 1; at > terms.begin(); --at)
            sum += *at;
#pragma omp parallel for schedule(dynamic) reduction(+ : sum)
        for (Number term : terms)
            sum += term;
        return sum;
    }

    std::vector<Number> terms;
    Number sum;
};

static void containers() {
#pragma omp parallel
#pragma omp single
    place_queens({}, 7);
    EXPECT(solutions, 40);
    Series<int> series{{1, 2, 3, 4, 5}, 0};
    EXPECT(series.total(), 29);
    long sum = 0;
    auto spawn = [&sum](int term) {
#pragma omp task shared(sum)
        add(&sum, term);
    };
#pragma omp parallel for
    for (int term : series.terms)
        spawn(term);
    EXPECT(sum, 15);
}

// A worker's copy is constructed on first use, and destroyed if the worker ends.
struct Own {
    Own() : value(4) {}
    ~Own() { value = 0; }
    long value;
};

extern Own own;
#pragma omp threadprivate(own)
Own own;

static void threadprivate() {
#pragma omp parallel num_threads(2)
    CHECK(own.value == 4);
    own.value = 6;
#pragma omp parallel num_threads(2) copyin(own)
    CHECK(own.value == 6);
}

int main() {
    omp_set_dynamic(0);
    COUNTING(regions);
    COUNTING(tasks);
    COUNTING(task_reductions);
    COUNTING(cancelled);
    constructs_in_a_constructor();
    containers();
    threadprivate();
}
