/* The entry points of liblaggard.a.
 *
 * A program that holds the archive may be given liblaggard.so too, as by `laggard run`. Two copies
 * would each record half of it, so every function here is a jump: to the shared library's if that
 * is loaded, and otherwise to the archive's own, which is renamed own_NAME.
 *
 * functions.h, which the build writes, has a line FUNCTION(NAME) for each. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>

#if defined(__x86_64__)
#define JUMP(to) "endbr64; jmp *" to "(%rip)"
#elif defined(__aarch64__)
#define JUMP(to) "hint 34; adrp x16, " to "; ldr x16, [x16, :lo12:" to "]; br x16"
#else
#error "no jump is written for this processor"
#endif

#define FUNCTION(name)                                               \
    void own_##name(void);                                           \
    __attribute__((used)) static void *to_##name = (void *)own_##name; \
    __asm__(".pushsection .text; .p2align 4; .globl " #name "; .type " #name ", %function\n" \
            #name ": " JUMP("to_" #name) "; .size " #name ", . - " #name "; .popsection");
#include "functions.h"
#undef FUNCTION

extern int laggard_enabled;

typedef void *StartTool(unsigned version, const char *runtime);
StartTool own_ompt_start_tool;
static void *to_ompt_start_tool = (void *)own_ompt_start_tool;

static void choose(void) {
    static int has_chosen;
    if (has_chosen++)
        return;
    int error = errno;
    void *found;
    if (dlsym(RTLD_NEXT, "laggard_flush")) {
        own_laggard_binding1_yield();
#define FUNCTION(name)                     \
    if ((found = dlsym(RTLD_NEXT, #name))) \
        to_##name = found;
#include "functions.h"
        FUNCTION(ompt_start_tool)
    }
    dlerror();
    errno = error;
}

/* The shared library has started by now. If the program exports its flag, that is the one in use. */
static void on_load(void) {
    choose();
    if (to_laggard_flush != (void *)own_laggard_flush)
        laggard_enabled |= *(int *)dlsym(RTLD_NEXT, "laggard_enabled");
}

/* Just before the archive's own constructor. */
__attribute__((used, section(".init_array.00100"))) static void (*constructor)(void) = on_load;

/* An OpenMP runtime may start before any constructor of the program. */
void *ompt_start_tool(unsigned version, const char *runtime) {
    choose();
    return ((StartTool *)to_ompt_start_tool)(version, runtime);
}
