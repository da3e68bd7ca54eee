// Annotates at every stage of a process's life, and leaves from inside a parallel region.
#include <laggard.h>
#include <omp.h>

#include <cstdlib>
#include <future>
#include <thread>

#include "plant.h"

struct Lifelong {
    const char *last;
    Lifelong(const char *first, const char *last) : last(last) { laggard::Scope scope(first); }
    ~Lifelong() { laggard::Scope scope(last); }
};

static Lifelong outermost("static constructor", "static destructor");

static void use_thread_local() {
    thread_local Lifelong own("thread-local constructor", "thread-local destructor");
}

int main() {
    std::thread(use_thread_local).join();
    static std::promise<void> started;
    std::thread([] {
        { LAGGARD_SCOPE("detached"); }
        started.set_value();
        for (;;) {
            LAGGARD_SCOPE("for ever");
        }
    }).detach();
    started.get_future().wait();
    std::atexit([] { LAGGARD_SCOPE("atexit"); });
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 1)
            std::exit(3);
        work(60000);
    }
}
