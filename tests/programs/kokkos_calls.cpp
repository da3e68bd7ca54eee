/* Makes each call that Kokkos reports, and prints an array's address. Then it prints how many fences
 * there were during launches and regions that ask for none. */
#include <Kokkos_Core.hpp>
#include <cstdio>
#include <unistd.h>

static int fences;

#if KOKKOS_VERSION < 30500
/* These report no fences to a tool, so the library's own calls are counted. */
void Kokkos::fence() { fences++; }
#endif

namespace app {
struct Functor {
    void operator()(int) const {}
};
} // namespace app

__attribute__((noinline)) void calls() {
    Kokkos::View<double *> grid("grid", 1000), copy("copy", 1000);
    std::printf("%lu\n", (unsigned long)grid.data());
    double total;
    Kokkos::Profiling::pushRegion("outer");
    for (int step = 0; step < 3; step++) {
        Kokkos::parallel_for("fill", 2, [=](int i) { usleep(i * 30000); });                  // @fill
        Kokkos::parallel_reduce("sum", 1000, [=](int i, double &s) { s += grid(i); }, total); // @sum
        Kokkos::parallel_scan("scan", 1000, [=](int, int &s, bool) { s++; });                // @scan
        Kokkos::parallel_for(1, [=](int) {});                                                // @first
        Kokkos::parallel_for(1, [=](int) {});                                                // @second
        Kokkos::parallel_for(1, app::Functor());                                             // @functor
        Kokkos::deep_copy(copy, grid);                                                       // @copy
    }
    Kokkos::parallel_for("fill", 1, [=](int) {}); // @again
    Kokkos::Profiling::popRegion();
#if KOKKOS_VERSION < 30500
    uint64_t id;
    Kokkos::Tools::beginFence("halo", 0, &id); // @old_fence
    Kokkos::Tools::endFence(id);
#else
    Kokkos::fence("halo"); // @fence
#endif
    usleep(1);
}

int main(int argc, char **argv) {
    Kokkos::initialize(argc, argv);
    calls();
#if KOKKOS_VERSION >= 30500
    Kokkos::Tools::Experimental::set_begin_fence_callback([](const char *, uint32_t, uint64_t *) { fences++; });
    Kokkos::Tools::Experimental::set_end_fence_callback([](uint64_t) {});
#endif
    fences = 0;
    Kokkos::Profiling::pushRegion("unfenced");
    Kokkos::parallel_for("launch", 1, app::Functor());
    Kokkos::Profiling::popRegion();
    std::printf("%d fences\n", fences);
    Kokkos::finalize();
}
