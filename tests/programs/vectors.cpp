// An unmodified C++ program, which also tries each way to allocate.
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <malloc.h>
#include <new>
#include <vector>

static bool is_aligned(void *block) {
    bool good = block && reinterpret_cast<std::uintptr_t>(block) % 4096 == 0;
    std::free(block);
    return good;
}

int main(int argc, char **) {
    // Far more events than the queue holds.
    for (int i = 0; argc > 1 && i < 100000; i++) {
        void *volatile block = std::malloc(100000);
        std::free(block);
    }
    void *block = nullptr;
    if (posix_memalign(&block, 4096, 1 << 20) || !is_aligned(block) || !is_aligned(memalign(4096, 1 << 20)) ||
        !is_aligned(aligned_alloc(4096, 1 << 20)))
        return 1;
    std::free(std::realloc(std::malloc(1 << 20), 1 << 22));
    std::vector<double> field(1 << 21); // @field
    volatile double *values = field.data();
#pragma omp parallel num_threads(1)
    for (auto end = std::clock() + CLOCKS_PER_SEC / 3; std::clock() < end;)
        for (std::size_t i = 0; i < field.size(); i += 8) values[i] = values[i] + 1;
}
