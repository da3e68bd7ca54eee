/* A small host with RAJA's plugin ABI and just enough of its forall, for machines without RAJA.
 * With HOST_IS_OLD it is like releases up to 2025.03.0, which had no kernel names. */
#pragma once
#include <cstdint>
#include <string>
#include <vector>

#define RAJA_VERSION_MAJOR 2025
#ifdef HOST_IS_OLD
#define RAJA_VERSION_MINOR 3
#else
#define RAJA_VERSION_MINOR 9
#endif
#define RAJA_VERSION_PATCHLEVEL 0

namespace RAJA {
namespace util {

struct PluginContext {
    int platform;
#ifndef HOST_IS_OLD
    std::string kernel_name;
#endif
    uint64_t id;
};

struct PluginOptions;

struct PluginStrategy {
    virtual ~PluginStrategy() {}
    virtual void init(const PluginOptions &) {}
    virtual void preCapture(const PluginContext &) {}
    virtual void postCapture(const PluginContext &) {}
    virtual void preLaunch(const PluginContext &) {}
    virtual void postLaunch(const PluginContext &) {}
    virtual void finalize() {}
};

struct PluginRegistry {
    static std::vector<PluginStrategy *> &all();
    template <class Plugin> struct add {
        add(const char *, const char *) { all().push_back(&plugin); }
        Plugin plugin;
    };
};

} // namespace util

struct seq_exec {};
struct omp_for_exec {};
struct omp_parallel_for_exec {};

struct Name {
    explicit Name(const char *text_) : text(text_) {}
    const char *text;
};

struct RangeSegment {
    struct Position {
        long at;
        long operator-(Position other) const { return at - other.at; }
    };
    RangeSegment(long first_, long last_) : first(first_), last(last_) {}
    Position begin() const { return {first}; }
    Position end() const { return {last}; }
    long first, last;
};

template <class Body> void run(seq_exec, RangeSegment range, Body body) {
    for (long i = range.first; i < range.last; i++)
        body(i);
}

template <class Body> void run(omp_for_exec, RangeSegment range, Body body) {
#pragma omp for
    for (long i = range.first; i < range.last; i++)
        body(i);
}

template <class Body> void run(omp_parallel_for_exec, RangeSegment range, Body body) {
#pragma omp parallel
    run(omp_for_exec(), range, body);
}

template <class Policy, class Body>
inline __attribute__((always_inline)) void forall(RangeSegment range, Name name, Body body) {
#ifdef HOST_IS_OLD
    const util::PluginContext context{1, uint64_t(name.text)};
#else
    const util::PluginContext context{1, name.text, 0};
#endif
    using util::PluginStrategy;
    for (auto hook : {&PluginStrategy::preCapture, &PluginStrategy::postCapture, &PluginStrategy::preLaunch})
        for (PluginStrategy *plugin : util::PluginRegistry::all())
            (plugin->*hook)(context);
    run(Policy(), range, body);
    for (PluginStrategy *plugin : util::PluginRegistry::all())
        plugin->postLaunch(context);
}

template <class Policy, class Body> void forall(RangeSegment range, Body body) {
    forall<Policy>(range, Name(""), body);
}

} // namespace RAJA
