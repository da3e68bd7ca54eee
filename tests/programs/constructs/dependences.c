/* Every kind of dependence. GCC has two layouts for the list: one for `in` and `out` alone, and one
 * for the later kinds and for depend objects. */
#include "expect.h"

/* Appends a digit, slowly enough that a task which started too early would spoil it. */
static SEPARATE void append(volatile long *order, int digit) {
    long before = *order;
    usleep(100);
    *order = before * 10 + digit;
}

static void in_and_out(void) {
    long order = 0, readers = 0;
#pragma omp parallel
#pragma omp single
    {
#pragma omp task depend(out : order)
        append(&order, 1);
#pragma omp task depend(inout : order)
        append(&order, 2);
        for (int i = 0; i < 5; i++) {
#pragma omp task depend(in : order)
            add(&readers, order);
        }
#pragma omp task depend(out : order) depend(in : order)
        append(&order, load(&readers) == 60 ? 3 : 0);
#pragma omp task depend(inout : order) if (0)
        append(&order, 4);
        EXPECT(order, 1234);
    }
}

static void wavefront(void) {
    long grid[11][11] = {{0, 1}};
#pragma omp parallel
#pragma omp single
    for (int i = 1; i <= 10; i++)
        for (int j = 1; j <= 10; j++) {
#pragma omp task depend(in : grid[i - 1][j], grid[i][j - 1]) depend(out : grid[i][j])
            grid[i][j] = grid[i - 1][j] + grid[i][j - 1];
        }
    EXPECT(grid[10][10], 48620);
}

static void mutually_exclusive(void) {
    long order = 0, other = 0;
#pragma omp parallel
#pragma omp single
    {
#pragma omp task depend(out : order, other)
        append(&order, 1), other = 7;
        for (int i = 0; i < 4; i++) {
#pragma omp task depend(mutexinoutset : order) depend(in : other)
            append(&order, other);
        }
#pragma omp task depend(in : order) depend(out : other)
        other = order;
    }
    EXPECT(other, 17777);
}

static void objects(void) {
    long order = 0, seen = 0, plain = 0;
    omp_depend_t writing, reading, excluding;
#pragma omp depobj(writing) depend(inout : order)
#pragma omp depobj(reading) depend(in : order)
#pragma omp depobj(excluding) depend(mutexinoutset : order)
#pragma omp parallel
#pragma omp single
    {
#pragma omp task depend(depobj : writing)
        append(&order, 1);
#pragma omp task depend(depobj : reading) depend(out : seen)
        seen = order;
        for (int i = 0; i < 2; i++) {
#pragma omp task depend(depobj : excluding) depend(in : plain)
            append(&order, 2 + plain);
        }
#pragma omp depobj(reading) update(out)
#pragma omp task depend(depobj : reading)
        append(&order, 3);
#pragma omp task depend(inout : order)
        append(&order, 4);
    }
#pragma omp depobj(writing) destroy
#pragma omp depobj(reading) destroy
#pragma omp depobj(excluding) destroy
    EXPECT(seen, 1), EXPECT(order, 12234);
}

/* The length of the list is known only at run time: here none, one, and several hundred. */
static void iterators(int n) {
    long parts[400] = {0}, sum = -1;
#pragma omp parallel
#pragma omp single
    {
        for (int i = 0; i < n; i++) {
#pragma omp task depend(out : parts[i])
            parts[i] = i + 1;
        }
#pragma omp task depend(iterator(k = 0 : n), in : parts[k])
        {
            sum = 0;
            for (int i = 0; i < n; i++)
                sum += parts[i];
        }
#pragma omp task depend(iterator(k = 0 : n : 2), inout : parts[k])
        for (int i = 0; i < n; i += 2)
            parts[i] = 0;
    }
    EXPECT(sum, triangle(n + 1));
}

static void sections_of_arrays(void) {
    long array[8] = {0}, *half = array + 4;
#pragma omp parallel
#pragma omp single
    for (int digit = 1; digit <= 3; digit++) {
#pragma omp task depend(inout : array[0 : 4])
        append(array, digit);
#pragma omp task depend(inout : half[ : 4])
        append(half, digit + 3);
    }
    EXPECT(array[0], 123), EXPECT(array[4], 456);
}

static void waiting(void) {
    long first = 0, second = 0;
#pragma omp parallel
#pragma omp single
    {
#pragma omp taskwait depend(in : first)
#pragma omp task depend(out : first)
        append(&first, 1);
#pragma omp task depend(mutexinoutset : second)
        append(&second, 2);
#pragma omp taskwait depend(in : first)
        EXPECT(first, 1);
#pragma omp taskwait depend(inout : first, second)
        EXPECT(second, 2);
    }
}

static void newer_kinds(void) {
#if GCC >= 13
    long a = 0, b = 0, members = 0, seen = 0;
    omp_depend_t everything;
#pragma omp depobj(everything) depend(inout : omp_all_memory)
#pragma omp parallel
#pragma omp single
    {
#pragma omp task depend(out : a)
        append(&a, 1);
#pragma omp task depend(out : b)
        append(&b, 2);
#pragma omp task depend(inout : omp_all_memory)
        append(&a, b);
        for (int i = 0; i < 4; i++) {
#pragma omp task depend(inoutset : members) depend(in : a)
            add(&members, a);
        }
#pragma omp task depend(in : members)
        append(&seen, members);
#pragma omp task depend(depobj : everything)
        append(&seen, 9);
#pragma omp task depend(out : a)
        append(&a, 3);
#pragma omp taskwait depend(in : a) depend(out : b) nowait
#pragma omp task depend(in : b)
        b = a;
    }
#pragma omp depobj(everything) destroy
    EXPECT(seen, 489), EXPECT(b, 123);
#endif
}

/* Dependences hold only among the children of one task. */
static void families(void) {
    long orders[4] = {0};
#pragma omp parallel for
    for (int i = 0; i < 4; i++) {
#pragma omp task depend(out : orders[i])
        {
            for (int digit = 1; digit <= 3; digit++) {
#pragma omp task depend(inout : orders[i])
                append(&orders[i], digit);
            }
#pragma omp taskwait
        }
    }
    EXPECT(orders[0] + orders[1] + orders[2] + orders[3], 4 * 123);
}

int main(void) {
    in_and_out();
    wavefront();
    mutually_exclusive();
    objects();
    iterators(0);
    iterators(1);
    iterators(400);
    sections_of_arrays();
    waiting();
    newer_kinds();
    families();
}
