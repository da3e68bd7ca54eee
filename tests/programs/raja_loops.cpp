/* raja_loops SCENARIO. With HEADER it includes Laggard's header, and otherwise knows nothing of it. */
#ifdef HEADER
#include <laggard/raja.hpp>
#endif
#include <RAJA/RAJA.hpp>
#include <string>
#include <unistd.h>

using Range = RAJA::RangeSegment;
using Parallel = RAJA::omp_parallel_for_exec;
using Serial = RAJA::seq_exec;

#if RAJA_VERSION_MAJOR * 10000 + RAJA_VERSION_MINOR * 100 + RAJA_VERSION_PATCHLEVEL >= 20250301
#define NAMED(name) RAJA::Name(name),
#else
#define NAMED(name)
#endif

/* One type for several loops, so that only their callers tell them apart. */
struct Nap {
    int late_ms;
    void operator()(long i) const { usleep(1000 * (i == 1 ? late_ms : 1)); }
};

__attribute__((noinline)) void unnamed() {
    for (int step = 0; step < 4; step++) {
        RAJA::forall<Parallel>(Range(0, 2), Nap{1});  // @even
        RAJA::forall<Parallel>(Range(0, 2), Nap{60}); // @uneven
        RAJA::forall<Serial>(Range(0, 1), [](long) {}); // @serial
    }
}

__attribute__((noinline)) void named() {
    for (int step = 0; step < 4; step++) {
        RAJA::forall<Parallel>(Range(0, 2), NAMED("relax") [](long i) { Nap{60}(i); });          // @relax
        RAJA::forall<Serial>(Range(0, 1), NAMED("a name too long to fit in a string") [](long) {}); // @long
    }
}

__attribute__((noinline)) void in_team() {
#pragma omp parallel
    for (int step = 0; step < 4; step++) {
        RAJA::forall<RAJA::omp_for_exec>(Range(0, 2), Nap{1});
        RAJA::forall<RAJA::omp_for_exec>(Range(0, 2), Nap{60}); // @shared
    }
}

void own_team(long) {
#pragma omp parallel for // @own
    for (int i = 0; i < 2; i++)
        Nap{100}(i);
    usleep(1);
}

__attribute__((noinline)) void unusual() {
    RAJA::forall<Serial>(Range(0, 1), [](long i) { own_team(i); });
    for (int step = 0; step < 3; step++)
        try {
            RAJA::forall<Serial>(Range(0, 1), [=](long) { if (step == 0) throw step; }); // @throws
        } catch (int) {
        }
}

#ifdef HEADER
__attribute__((noinline)) void wrapped() {
    auto outer = [](long) {
        RAJA::forall<Serial>(Range(0, 1), [](long) {}); // @nested
    };
    for (int step = 0; step < 4; step++) {
        laggard::forall<Parallel>(std::string("relax"), Range(0, 2), Nap{60}); // @wrapped
        laggard::forall<Serial>(Range(5, 8), outer);                           // @bare
    }
#pragma omp parallel
    laggard::forall<Serial>("each", Range(0, 10), [](long) {});
}
#else
void wrapped() {}
#endif

int main(int, char **argv) {
    const std::string name = argv[1];
    (name == "unnamed" ? unnamed : name == "named" ? named : name == "team" ? in_team : name == "unusual" ? unusual : wrapped)();
}
