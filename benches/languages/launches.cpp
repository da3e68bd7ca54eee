/* Empty serial launches from 16 lines in turn, by Kokkos with -DKOKKOS and otherwise by RAJA. */
#include "turns.hpp"

#define FOUR(line) line; line; line; line
#define SIXTEEN(line)                        \
    [](long times) {                         \
        for (long i = 0; i < times; i += 16) { \
            FOUR(FOUR(line));                \
        }                                    \
    }
#define BODY [](long) { __asm__ volatile(""); }

#ifdef KOKKOS
#include <Kokkos_Core.hpp>

int main(int argc, char **argv) {
    Kokkos::ScopeGuard guard(argc, argv);
    using Range = Kokkos::RangePolicy<Kokkos::Serial>;
    take_turns({{"Kokkos", SIXTEEN(Kokkos::parallel_for("relax", Range(0, 1), BODY))}}, 16000);
}
#else
#include <RAJA/RAJA.hpp>

int main() {
    using RAJA::RangeSegment;
    const auto named = SIXTEEN(RAJA::forall<RAJA::seq_exec>(RangeSegment(0, 1), RAJA::Name("relax"), BODY));
    const auto unnamed = SIXTEEN(RAJA::forall<RAJA::seq_exec>(RangeSegment(0, 1), BODY));
    /* The very first launch starts the collector. */
    named(16);
    std::printf("RAJA, a line's first launch %f\n", nanoseconds(unnamed, 16));
    take_turns({{"RAJA, named", named}, {"RAJA, unnamed", unnamed}}, 16000);
}
#endif
