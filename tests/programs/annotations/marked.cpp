// What Caliper's macros expand to, and ROCTx's ranges. It is a program, or a plugin.
#include <cstdio>

#include "library.h"

extern "C" void marked(void) {
    cali::Function function("marked");
    try {
        cali::Function refused("");
    } catch (int) {
        puts("caught");
    }
    cali::Loop loop("steps");
    for (int step = 0; step < 3; step++) {
        cali::Loop::Iteration iteration(loop.iteration(step));
        cali_begin_region("work");
        cali_end_region("work");
    }
    loop.end();

    cali_init();
    cali_begin_string(cali_loop_attr_id, "sweeps");
    uint64_t sweep = cali_make_loop_iteration_attribute("sweeps");
    cali_begin_string(3, "no region");
    cali_begin_int(sweep, 9);
    from_fortran();
    cali_end(sweep);
    cali_end(3);
    cali_end(cali_loop_attr_id);

    uint64_t range = roctxRangeStartA("started");
    printf("%d\n", roctxRangePushA("pushed"));
    roctxRangeStop(range);
    printf("%d\n", roctxRangePop());
    fflush(stdout);
}

int main() { marked(); }
