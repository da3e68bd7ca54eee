/* Empty regions with a literal name from C++ and Fortran, beside the floor. */
#include <laggard.h>

#include "turns.hpp"

extern "C" {
#include "../c/floor.h"
void fortran_pairs(long pairs);
}

static void floor_pairs(long pairs) {
    for (long i = 0; i < pairs; i++) {
        floor_event(0);
        floor_event(1);
    }
}

static void scopes(long pairs) {
    for (long i = 0; i < pairs; i++) {
        LAGGARD_SCOPE("empty");
        __asm__ volatile("" ::: "memory");
    }
}

int main() { take_turns({{"floor", floor_pairs}, {"C++", scopes}, {"Fortran", fortran_pairs}}, 50000); }
