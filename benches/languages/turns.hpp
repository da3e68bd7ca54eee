/* Times pieces of work in turns, so that they meet the same machine. */
#pragma once
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

struct Variant {
    const char *name;
    void (*run)(long times);
};

inline double nanoseconds(void (*run)(long), long times) {
    const auto before = std::chrono::steady_clock::now();
    run(times);
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - before).count() / times;
}

/* Prints each variant's name, and its median for one time. */
inline void take_turns(const std::vector<Variant> &variants, long times) {
    enum { TURNS = 101 };
    std::vector<std::vector<double>> taken(variants.size());
    for (int turn = 0; turn < TURNS; turn++)
        for (size_t v = 0; v < variants.size(); v++)
            taken[v].push_back(nanoseconds(variants[v].run, times));
    for (size_t v = 0; v < variants.size(); v++) {
        std::sort(taken[v].begin(), taken[v].end());
        std::printf("%s %f\n", variants[v].name, taken[v][TURNS / 2]);
    }
}
