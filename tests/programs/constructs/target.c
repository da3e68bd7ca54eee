/* Target constructs with no device. libgomp runs each on the host as if on a new initial thread,
 * and those with `nowait` as tasks that it creates by itself. */
#include "expect.h"

enum { N = 30 };

static void mapping(void) {
    int in[N], out[N], *pointer = out, copied = 5, apart = 6, on_host = 0;
    struct {
        _Alignas(64) int value;
    } aligned = {7};
    for (int i = 0; i < N; i++)
        in[i] = i;
#pragma omp target map(to : in) map(from : pointer[0 : N], on_host) firstprivate(copied, aligned) \
    private(apart)
    {
        for (apart = 0; apart < N; apart++)
            pointer[apart] = in[apart] * copied + aligned.value;
        copied = aligned.value = 0;
        on_host = omp_is_initial_device();
    }
    EXPECT(out[N - 1], 5 * (N - 1) + 7), EXPECT(on_host, 1);
    EXPECT(copied, 5), EXPECT(apart, 6), EXPECT(aligned.value, 7);
#pragma omp target if (unknown(0)) defaultmap(tofrom : scalar)
    copied++;
#pragma omp target device(omp_get_initial_device()) map(always, tofrom : copied)
    copied++;
    EXPECT(copied, 7);
}

static void data_regions(void) {
    int array[N] = {1}, *pointer = array;
#pragma omp target data map(tofrom : pointer[0 : N])
    {
#pragma omp target update to(pointer[0 : N])
#pragma omp target data use_device_ptr(pointer)
#pragma omp target is_device_ptr(pointer)
        pointer[1] = pointer[0] + 1;
#pragma omp target update from(pointer[0 : 2])
    }
#pragma omp target enter data map(to : array)
#pragma omp target
    array[2] = array[1] + 1;
#pragma omp target exit data map(from : array)
    EXPECT(array[2], 3);
#if GCC
#pragma omp target data map(array) use_device_addr(array)
#pragma omp target has_device_addr(array)
    array[3] = 4;
    EXPECT(array[3], 4);
#endif
}

static void teams_inside(void) {
    long sum = 0;
#pragma omp target parallel for schedule(dynamic) reduction(+ : sum) map(sum) num_threads(2)
    for (int i = 0; i < N; i++)
        sum += i;
#pragma omp target simd reduction(+ : sum) map(sum)
    for (int i = 0; i < N; i++)
        sum += i;
#pragma omp target map(sum)
#pragma omp parallel num_threads(2)
#pragma omp single
#pragma omp taskloop reduction(+ : sum)
    for (int i = 0; i < N; i++)
        sum += i;
    EXPECT(sum, 3 * triangle(N));
}

#if GCC
/* Inside, the level and the thread number start again from 0, and a barrier is not the team's. */
static SEPARATE void as_if_alone(long *sum) {
    CHECK(omp_get_level() == 0 && omp_get_thread_num() == 0 && !omp_in_parallel());
#pragma omp barrier
#pragma omp for schedule(dynamic)
    for (int i = 0; i < N; i++)
        add(sum, 1);
#pragma omp single
#pragma omp task
    add(sum, 100);
#pragma omp taskwait
#pragma omp parallel for num_threads(2) schedule(guided)
    for (int i = 0; i < N; i++)
        add(sum, 1000);
}

static void inside_a_team(void) {
    long sum = 0;
#pragma omp parallel num_threads(2)
    {
        int number = omp_get_thread_num();
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 3; i++) {
#pragma omp target map(sum) thread_limit(2)
            as_if_alone(&sum);
#pragma omp target map(sum) nowait
            as_if_alone(&sum);
            CHECK(omp_get_level() == 1 && omp_get_thread_num() == number);
        }
    }
    EXPECT(sum, 6 * (1001 * N + 100));
}

static void reduced(void) {
    long sum = 0;
#pragma omp parallel
#pragma omp single
#pragma omp taskgroup task_reduction(+ : sum)
    for (int i = 0; i < 5; i++) {
#pragma omp target in_reduction(+ : sum)
        sum += i;
    }
    EXPECT(sum, triangle(5));
}

/* Target tasks and ordinary ones, each waiting for the one before. */
static void chain(void) {
    long order = 0;
    int digits[unknown(2)];
    digits[1] = 2;
#pragma omp task depend(out : order) shared(order)
    work(1), order = 1;
#pragma omp target enter data map(to : order) depend(inout : order) nowait
#pragma omp target map(order) firstprivate(digits) depend(inout : order) nowait
    order = order * 10 + digits[1];
    digits[1] = 0;
#pragma omp target update from(order) depend(inout : order) nowait
#pragma omp task depend(inout : order) shared(order)
    order = order * 10 + 3;
#pragma omp target map(order) depend(inout : order)
    order = order * 10 + 4;
    EXPECT(order, 1234);
#pragma omp task depend(inout : order) shared(order)
    work(1), order = order * 10 + 5;
#pragma omp target update to(order) depend(in : order)
    EXPECT(order, 12345);
#pragma omp target exit data map(release : order) depend(inout : order) nowait
#pragma omp taskwait
}

static void asynchronous(void) {
#pragma omp parallel
#pragma omp single
    chain();
}

static void device_memory(void) {
    int host = omp_get_initial_device(), from[4] = {1, 2, 3, 4}, back[4] = {0};
    int *memory = omp_target_alloc(sizeof from, host);
    EXPECT(omp_target_memcpy(memory, from, sizeof from, 0, 0, host, host), 0);
    EXPECT(omp_target_is_present(memory, host) != 0, 1);
#if GCC >= 13
    omp_depend_t written;
#pragma omp depobj(written) depend(out : back)
#pragma omp parallel
#pragma omp single
    {
        CHECK(!omp_target_memcpy_async(back, memory, sizeof from, 0, 0, host, host, 1, &written));
#pragma omp task depend(inout : back)
        back[3] *= 10;
    }
    EXPECT(back[3], 40);
#else
    omp_target_memcpy(back, memory, sizeof from, 0, 0, host, host);
    EXPECT(back[3], 4);
#endif
    omp_target_free(memory, host);
}
#endif

#if GCC >= 15
static int doubled(int value) {
    return 2 * value;
}
#pragma omp declare target enter(doubled) indirect

static int preferred(int *value) {
    return *value + 1;
}

#pragma omp declare variant(preferred) match(construct = {dispatch}) \
    adjust_args(need_device_ptr : value)
static int plain(int *value) {
    return *value;
}

static void interoperate(void) {
    omp_interop_t object = omp_interop_none;
    int written = 0;
#pragma omp task depend(out : written) shared(written)
    written = 1;
#pragma omp interop init(targetsync : object) depend(in : written)
    SHOW(object == omp_interop_none);
#pragma omp interop destroy(object)
#pragma omp taskwait
}

static void newer(void) {
    int (*volatile function)(int) = doubled;
    int result = 0, other = 0;
#pragma omp target map(result)
    result = function(4);
    EXPECT(result, 8);
#pragma omp dispatch
    other = plain(&result);
    EXPECT(other, 9);
#pragma omp parallel
#pragma omp single
    interoperate();
}
#endif

int main(void) {
    SHOW(omp_get_num_devices()), SHOW(omp_get_default_device());
    mapping();
    data_regions();
    teams_inside();
#if GCC
    inside_a_team();
    reduced();
    asynchronous();
    device_memory();
#endif
#if GCC >= 15
    newer();
#endif
#if GCC /* Last, since after a target task outside any team libgomp frees later teams too early. */
    chain();
#endif
}
