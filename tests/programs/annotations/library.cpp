// Stands in for Caliper and ROCTx, which no distribution packages, with their functions' signatures. It
// prints each call.
#include "library.h"

#include <cstdio>
#include <cstring>

uint64_t cali_loop_attr_id = ~0ull;

void cali_init(void) { cali_loop_attr_id = 7; }
void cali_begin_region(const char *name) { printf("begin %s\n", name); }
void cali_end_region(const char *name) { printf("end %s\n", name); }
void cali_begin_string(uint64_t id, const char *text) { printf("begin %lu %s\n", id, text); }
void cali_begin_int(uint64_t id, int number) { printf("begin %lu %d\n", id, number); }
void cali_end(uint64_t id) { printf("end %lu\n", id); }
uint64_t cali_make_loop_iteration_attribute(const char *name) { return 100 + strlen(name); }
void from_fortran(void) { cali_begin_region("fortran"), cali_end_region("fortran"); }

int roctxRangePushA(const char *message) { return strlen(message); }
int roctxRangePop(void) { return 42; }
uint64_t roctxRangeStartA(const char *message) { return strlen(message); }
void roctxRangeStop(uint64_t id) { printf("stop %lu\n", id); }

namespace cali {
Function::Function(const char *name) {
    if (!*name) throw 1;
    printf("function %s\n", name);
}
Function::~Function() { puts("end of function"); }
Loop::Loop(const char *name) : name(name) {}
Loop::~Loop() { end(); }
void Loop::end() { printf("end of %s\n", name); }
Loop::Iteration Loop::iteration(int number) const { return {number}; }
Loop::Iteration::~Iteration() { printf("end of iteration %ld\n", number); }
}
