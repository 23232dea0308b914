/* The C calls beside clock_gettime, interleaved, with the library installed:
 *
 *     cc -O2 benches/c_calls.c $(pkg-config --cflags --libs clockscope) && ./a.out */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <clockscope.h>

enum { ROUNDS = 1000, CALLS = 4000 };

static int64_t system_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static int by_size(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

static double median(double *values)
{
    qsort(values, ROUNDS, sizeof *values, by_size);
    return values[ROUNDS / 2];
}

#define COST(call)                                                                                                     \
    ({                                                                                                                 \
        int64_t start = system_ns(CLOCK_MONOTONIC);                                                                    \
        for (int turn = 0; turn < CALLS; turn++)                                                                       \
            __asm__ volatile("" : : "r"(call));                                                                        \
        (double)(system_ns(CLOCK_MONOTONIC) - start) / CALLS;                                                          \
    })

#define RACE(call, clock)                                                                                              \
    do {                                                                                                               \
        double costs[ROUNDS], ratios[ROUNDS];                                                                          \
        for (int round = 0; round < ROUNDS; round++) {                                                                 \
            costs[round] = COST(call);                                                                                 \
            ratios[round] = costs[round] / COST(system_ns(clock));                                                     \
        }                                                                                                              \
        printf("%-28s %5.1f ns, %.2f of clock_gettime(%s)\n", #call, median(costs), median(ratios), #clock);           \
    } while (0)

int main(void)
{
    RACE(clockscope_now_ns(), CLOCK_MONOTONIC);
    RACE(clockscope_now_relaxed_ns(), CLOCK_MONOTONIC);
    RACE(clockscope_wall_ns(), CLOCK_REALTIME);
}
