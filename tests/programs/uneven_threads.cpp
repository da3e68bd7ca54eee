// One of two C++ threads has four times the work.
#include <thread>

#include "busy.h"

KERNEL forces(double ms) { compute(ms); }

int main(int argc, char **) {
    prepare(argc);
    std::thread other(forces, 600);
    forces(150);
    other.join();
}
