// Tracy's inline C++ zones, which are its fastest. The benchmark connects, and discards the stream.
#include <chrono>
#include <ctime>
#include <thread>
#include <tracy/Tracy.hpp>

#include "tool.h"

using namespace std::chrono_literals;

void tool_pairs(long pairs) {
    while (!TracyIsConnected)
        std::this_thread::sleep_for(10ms);
    for (long i = 0; i < pairs; i++) {
        ZoneScopedN("empty");
        BODY();
    }
}

// Tracy has no flush, so this waits until its threads are idle.
void tool_close() {
    std::clock_t before;
    do {
        before = std::clock();
        std::this_thread::sleep_for(50ms);
    } while (std::clock() - before > CLOCKS_PER_SEC / 200);
}
