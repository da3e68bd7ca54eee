/* Laggard for RAJA. Include this in any one source file or more, and link with -llaggard.
 *
 * It adds a plugin to RAJA's registry, so that every launch is recorded even where RAJA was built
 * without runtime plugins. It also gives laggard::forall. */
#ifndef LAGGARD_RAJA_HPP
#define LAGGARD_RAJA_HPP

#include <RAJA/RAJA.hpp>
#include <iterator>
#include <laggard.h>
#include <string>
#include <utility>

/* For this header only. */
extern "C" {
void laggard_raja_begin(const void *plugin, const void *context, const char *name);
void laggard_raja_end(const void *plugin, const void *context);
void laggard_forall_begin(const char *name, const char *function, const char *file, uint32_t line,
                          const char *policy, uint64_t iterations);
void laggard_forall_end(void);
}

namespace laggard {
namespace detail {

/* Kernels have names from RAJA 2025.03.1 on. */
template <class Context> auto name_of(const Context &context, int) -> decltype(context.kernel_name.c_str()) {
    return context.kernel_name.c_str();
}
template <class Context> const char *name_of(const Context &, long) { return nullptr; }

class RajaPlugin : public RAJA::util::PluginStrategy {
  public:
    /* The library takes the second caller for RAJA, so this must keep a frame of its own. */
    __attribute__((noinline)) void preLaunch(const RAJA::util::PluginContext &context) override {
        if (laggard_enabled)
            laggard_raja_begin(this, &context, name_of(context, 0));
        __asm__ volatile("");
    }
    void postLaunch(const RAJA::util::PluginContext &context) override {
        if (laggard_enabled)
            laggard_raja_end(this, &context);
    }
};

/* Once for the program. The entry is never destroyed, since a destructor may still launch. */
inline const void *add_raja_plugin() {
    static const void *entry = new RAJA::util::PluginRegistry::add<RajaPlugin>("Laggard", "Records launches");
    return entry;
}
__attribute__((unused)) static const void *const raja_plugin = add_raja_plugin();

/* A loop's name, if any, and the place at which it was written. */
struct Where {
    Where(const char *name_ = nullptr, const char *function_ = __builtin_FUNCTION(),
          const char *file_ = __builtin_FILE(), unsigned line_ = __builtin_LINE())
        : name(name_), function(function_), file(file_), line(line_) {}
    Where(const std::string &name_, const char *function_ = __builtin_FUNCTION(),
          const char *file_ = __builtin_FILE(), unsigned line_ = __builtin_LINE())
        : Where(name_.c_str(), function_, file_, line_) {}

    const char *name, *function, *file;
    unsigned line;
};

template <class Policy> const char *signature() { return __PRETTY_FUNCTION__; }

/* An index set, a segment or container, and anything else. */
template <class Set> auto length(Set &set, int, int) -> decltype(uint64_t(set.getLength())) {
    return uint64_t(set.getLength());
}
template <class Range> auto length(Range &range, int, long) -> decltype(uint64_t(std::end(range) - std::begin(range))) {
    return uint64_t(std::end(range) - std::begin(range));
}
template <class Other> uint64_t length(Other &, long, long) { return 0; }

/* The range comes first, or after a resource. */
template <class First, class Second, class... Rest> uint64_t iterations(First &first, Second &second, Rest &...) {
    uint64_t count = length(first, 0, 0);
    return count ? count : length(second, 0, 0);
}

struct Loop {
    bool began;
    ~Loop() {
        if (began)
            laggard_forall_end();
    }
};

} // namespace detail

/* RAJA::forall<Policy>(arguments...), recorded with a name, its source location, its number of
 * iterations and its policy. The name is any string, or {} for none. */
template <class Policy, class... Arguments>
auto forall(detail::Where where, Arguments &&...arguments)
    -> decltype(RAJA::forall<Policy>(std::forward<Arguments>(arguments)...)) {
    const detail::Loop loop{laggard_enabled != 0};
    if (loop.began)
        laggard_forall_begin(where.name, where.function, where.file, where.line, detail::signature<Policy>(),
                             detail::iterations(arguments...));
    return RAJA::forall<Policy>(std::forward<Arguments>(arguments)...);
}

/* The same, for the usual two arguments and no name. */
template <class Policy, class Range, class Body>
auto forall(Range &&range, Body &&body, detail::Where where = detail::Where())
    -> decltype(RAJA::forall<Policy>(std::forward<Range>(range), std::forward<Body>(body))) {
    return ::laggard::forall<Policy>(where, std::forward<Range>(range), std::forward<Body>(body));
}

} // namespace laggard

#endif /* LAGGARD_RAJA_HPP */
