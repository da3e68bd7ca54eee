// The C++ guards, and C++ names in sites.
#include <laggard.h>
#include <omp.h>

#include <stdexcept>

#include "plant.h"

struct Lifetime {
    Lifetime() { LAGGARD_SCOPE("constructor"); }
    ~Lifetime() { LAGGARD_SCOPE("destructor"); }
} lifetime;

namespace mesh {
template <typename T> SEPARATE void relax(T extra) {
#pragma omp parallel num_threads(2) // @relax
    work(omp_get_thread_num() * extra);
}
} // namespace mesh

int main() {
    for (int i = 0; i < 2; i++)
        try {
            LAGGARD_SCOPE("literal");
            laggard::Scope scope("level " + std::to_string(i));
            throw std::runtime_error("unwinding ends both");
        } catch (const std::exception &) {
        }
    mesh::relax(150L);
}
