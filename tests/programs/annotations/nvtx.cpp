// A late thread, inside a scoped range.
#include <omp.h>
#include <unistd.h>

#include <nvtx3/nvtx3.hpp>

static void solve() {
    NVTX3_FUNC_RANGE();
#pragma omp parallel num_threads(3)
    {
        nvtx3::scoped_range range{"forces"};
        usleep(omp_get_thread_num() == 1 ? 40000 : 1000);
    }
}

int main() {
    for (int step = 0; step < 5; step++) solve();
}
