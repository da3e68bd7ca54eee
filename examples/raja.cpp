/* Ages particles with RAJA. The last quarter also wait for a slow table, so their thread is late.
 *
 *   c++ -g -fopenmp raja.cpp -lRAJA -lcamp $(pkg-config --cflags --libs laggard)
 *   laggard run -- ./a.out */
#include <cstdio>
#include <laggard/raja.hpp>
#include <unistd.h>
#include <vector>

int main() {
    const long count = 16;
    std::vector<double> storage(count);
    double *age = storage.data();
    const RAJA::RangeSegment all(0, count);

    /* Any RAJA loop is recorded, and goes by its line. */
    RAJA::forall<RAJA::seq_exec>(all, [=](long i) { age[i] = i; });

    for (int step = 0; step < 8; step++) {
        laggard_set_int("step", step);
        /* This one also has a name, a count and a policy, and needs no -g. */
        laggard::forall<RAJA::omp_parallel_for_exec>("age", all, [=](long i) {
            if (i >= count * 3 / 4)
                usleep(10000);
            age[i] += 1;
        });
    }
    std::printf("the oldest is %g\n", age[count - 1]);
}
