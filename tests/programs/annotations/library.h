#include <cstdint>

extern "C" {
extern uint64_t cali_loop_attr_id;
void cali_init(void);
void cali_begin_region(const char *name);
void cali_end_region(const char *name);
void cali_begin_string(uint64_t id, const char *text);
void cali_begin_int(uint64_t id, int number);
void cali_end(uint64_t id);
uint64_t cali_make_loop_iteration_attribute(const char *name);
// As Caliper's Fortran module does, this calls the C functions from inside the library.
void from_fortran(void);

int roctxRangePushA(const char *message);
int roctxRangePop(void);
uint64_t roctxRangeStartA(const char *message);
void roctxRangeStop(uint64_t id);
}

namespace cali {
struct Function {
    Function(const char *name);
    ~Function();
};

struct Loop {
    struct Iteration {
        long number;
        ~Iteration();
    };
    const char *name;
    Loop(const char *name);
    ~Loop();
    Iteration iteration(int number) const;
    void end();
};
}
