/* laggard::forall with a choice of policies. Each loop prints the team that ran it last. */
#include <cstdio>
#include <laggard/raja.hpp>
#include <omp.h>

#include "plant.h"

using Either = laggard::choose<RAJA::seq_exec, RAJA::omp_parallel_for_exec, laggard::threads<3, RAJA::omp_parallel_for_exec>>;

/* It sleeps unless a short range has one thread, and a long one three. */
struct Body {
    long length;
    int *team;
    void operator()(long i) const {
        if (i == 0)
            *team = omp_get_num_threads(), work(*team == (length < 100 ? 1 : 3) ? 0 : 20);
    }
};

int main() {
    for (long length : {10, 1000}) {
        int named = 0, unnamed = 0;
        for (int turn = 0; turn < (laggard_enabled ? 15 : 1); turn++) {
            laggard::forall<Either>(std::string("fill"), RAJA::RangeSegment(0, length), Body{length, &named});
            laggard::forall<Either>(RAJA::RangeSegment(0, length), Body{length, &unnamed}); // @unnamed
        }
        std::printf("%d %d %d\n", named, unnamed, omp_get_max_threads());
    }
}
