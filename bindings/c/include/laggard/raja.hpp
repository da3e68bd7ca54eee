/* Laggard for RAJA. Include this in any one source file or more, and link with -llaggard.
 *
 * It adds a plugin to RAJA's registry, so that every launch is recorded even where RAJA was built
 * without runtime plugins. It also gives laggard::forall, which can choose among policies. */
#ifndef LAGGARD_RAJA_HPP
#define LAGGARD_RAJA_HPP

#include <RAJA/RAJA.hpp>
#include <atomic>
#include <iterator>
#include <laggard.h>
#include <string>
#include <type_traits>
#include <utility>
#ifdef _OPENMP
#include <omp.h>
#endif

/* For this header only. */
extern "C" {
void laggard_raja_begin(const void *plugin, const void *context, const char *name);
void laggard_raja_end(const void *plugin, const void *context);
void laggard_forall_begin(const char *name, const char *function, const char *file, uint32_t line,
                          const char *policy, uint64_t iterations);
void laggard_forall_end(void);
uint32_t laggard_forall_declare(const char *name, const char *function, const char *file, uint32_t line,
                                const char *range, const char *const *policies, size_t count, uintptr_t code);
}

namespace laggard {

/* As the policy of laggard::forall: whichever of these Laggard picks. The first is the default. */
template <class Default, class... Others> struct choose {};

/* As one of those: an OpenMP policy, on this many threads. */
template <int Count, class Policy> struct threads {};

namespace detail {

template <class Policy> struct is_choice : std::false_type {};
template <class... Policies> struct is_choice<choose<Policies...>> : std::true_type {};
template <class Policy, bool Wanted> using if_choice = typename std::enable_if<is_choice<Policy>::value == Wanted, int>::type;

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
template <class Policy, class... Arguments, detail::if_choice<Policy, false> = 0>
auto forall(detail::Where where, Arguments &&...arguments)
    -> decltype(RAJA::forall<Policy>(std::forward<Arguments>(arguments)...)) {
    const detail::Loop loop{laggard_enabled != 0};
    if (loop.began)
        laggard_forall_begin(where.name, where.function, where.file, where.line, detail::signature<Policy>(),
                             detail::iterations(arguments...));
    return RAJA::forall<Policy>(std::forward<Arguments>(arguments)...);
}

/* The same, for the usual two arguments and no name. */
template <class Policy, class Range, class Body, detail::if_choice<Policy, false> = 0>
auto forall(Range &&range, Body &&body, detail::Where where = detail::Where())
    -> decltype(RAJA::forall<Policy>(std::forward<Range>(range), std::forward<Body>(body))) {
    return ::laggard::forall<Policy>(where, std::forward<Range>(range), std::forward<Body>(body));
}

namespace detail {

/* One way to run a loop. It is a function of its own, so that its instructions can be counted. */
template <class Policy> struct Way {
    template <class... Arguments> __attribute__((noinline)) static void run(const Where &where, Arguments &&...arguments) {
        ::laggard::forall<Policy>(where, std::forward<Arguments>(arguments)...);
    }
};

template <int Count, class Policy> struct Way<threads<Count, Policy>> {
    static_assert(Count > 0, "laggard::threads takes a count of 1 or more");
    template <class... Arguments> static void run(const Where &where, Arguments &&...arguments) {
#ifdef _OPENMP
        struct Restore {
            int count;
            ~Restore() { omp_set_num_threads(count); }
        } const restore{omp_get_max_threads()};
        omp_set_num_threads(Count);
#endif
        Way<Policy>::run(where, std::forward<Arguments>(arguments)...);
    }
};

/* Tells apart the places that share a type of body, in all but its low 16 bits. Never 0. */
inline uint64_t key_of(const Where &where) {
    const uint64_t odd = 0x9e3779b97f4a7c15;
    uint64_t key = (uint64_t(uintptr_t(where.file)) * odd + where.line) * odd;
    for (const char *at = where.name; at && *at; at++)
        key = (key << 8 | key >> 56) + static_cast<unsigned char>(*at) * odd;
    return (key ^ key >> 32) * odd >> 16 | uint64_t(1) << 47;
}

template <class... Policies, class Range, class... Rest>
void run_chosen(choose<Policies...>, const Where &where, Range &&range, Rest &&...rest) {
    using Run = void (*)(const Where &, Range &&, Rest &&...);
    static constexpr Run ways[] = {&Way<Policies>::template run<Range, Rest...>...};
    /* The last place's key, above its loop's id. */
    static std::atomic<uint64_t> last{0};
    const uint64_t key = key_of(where);
    uint64_t known = last.load(std::memory_order_acquire);
    if (known >> 16 != key) {
        const char *const policies[] = {signature<Policies>()...};
        known = key << 16 | laggard_forall_declare(where.name, where.function, where.file, where.line,
                                                   signature<typename std::decay<Range>::type>(), policies,
                                                   sizeof...(Policies), reinterpret_cast<uintptr_t>(ways[0]));
        last.store(known, std::memory_order_release);
    }
    const double iterations = double(length(range, 0, 0));
    const laggard_choice choice = laggard_policy_begin(uint32_t(known & 0xffff), &iterations);
    ways[choice.policy < sizeof...(Policies) ? choice.policy : 0](where, std::forward<Range>(range), std::forward<Rest>(rest)...);
    laggard_policy_end(choice);
}

} // namespace detail

/* With laggard::choose<...> as the policy, runs the loop with the one that suits its length. */
template <class Choice, class... Arguments, detail::if_choice<Choice, true> = 0>
void forall(detail::Where where, Arguments &&...arguments) {
    detail::run_chosen(Choice(), where, std::forward<Arguments>(arguments)...);
}

template <class Choice, class Range, class Body, detail::if_choice<Choice, true> = 0>
void forall(Range &&range, Body &&body, detail::Where where = detail::Where()) {
    detail::run_chosen(Choice(), where, std::forward<Range>(range), std::forward<Body>(body));
}

} // namespace laggard

#endif /* LAGGARD_RAJA_HPP */
