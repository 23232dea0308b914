/* clockscope: CLOCK_MONOTONIC and wall time from the processor's counter, wherever that is safe and cheaper.
 *
 *     cc program.c $(pkg-config --cflags --libs clockscope)
 *
 * Every function may be called from any thread. SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef CLOCKSCOPE_H
#define CLOCKSCOPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The clock ----
 *
 * These four need no setting up and cannot fail. They start no thread, wait for nothing and allocate nothing, so they
 * may be called from a signal handler and after fork. */

/* CLOCK_MONOTONIC in nanoseconds. It is never earlier than a time that another thread has handed over. */
int64_t clockscope_now_ns(void);

/* The same for about half the cost, with no order: the reading may be taken before earlier loads are done. */
int64_t clockscope_now_relaxed_ns(void);

/* CLOCK_REALTIME in nanoseconds. It goes back only when the clock is set. */
int64_t clockscope_wall_ns(void);

/* Add this to a time from clockscope_now_ns to get its wall time, however much later and in any process. It changes
 * only when the clock is set or the machine is suspended. */
int64_t clockscope_anchor_ns(void);

/* ---- Results ----
 *
 * A function that returns int gives one of these codes. It writes `found` only with CLOCKSCOPE_OK, and always writes
 * one line of UTF-8 to `message`, cut to fit `size` bytes with its terminator. Either pointer may be NULL.
 * A time of 0 asks for the default. */

#define CLOCKSCOPE_OK 0
#define CLOCKSCOPE_INVALID 1             /* A bad argument, or a second clockscope_install. */
#define CLOCKSCOPE_INCONSISTENT 2        /* A counter is proved to go back, stand still, jump or drift. */
#define CLOCKSCOPE_TOO_LITTLE_EVIDENCE 3 /* No verdict. A quieter moment or more time may give one. */
#define CLOCKSCOPE_UNAVAILABLE 4         /* The counter may not be read here. */
#define CLOCKSCOPE_INTERNAL 5            /* A fault in clockscope itself. */

/* Checks all CPUs against each other, on threads that end with the check. That lets the clock use the counter even
 * where the system clock is slow, as on hpet. The defaults are 25 ms, and 1 us between CPUs. If the counter is not
 * shown to be fit, the code says why, and the clock reads the system clock from then on. */
int clockscope_install(int64_t budget_ns, int64_t tolerance_ns, char *message, size_t size);

struct clockscope_health {
    bool uses_counter;
    uint64_t incident_count;   /* Jumps, restarts, suspends and changes of rate. The message names them. */
    int64_t from_reference_ns; /* How far the clock may be from CLOCK_MONOTONIC; -1 if it reads that very clock. */
    int64_t between_cpus_ns;   /* The bound that clockscope_install proved, or -1. */
};

/* Compares the counter with the system clock now. It can take a few milliseconds. */
int clockscope_get_health(struct clockscope_health *found, char *message, size_t size);

/* ---- The check ---- */

#define CLOCKSCOPE_METHOD_STREAM 0 /* One CPU publishes its counter while another samples it. The tightest. */
#define CLOCKSCOPE_METHOD_CAS 1    /* Two CPUs claim sequence numbers by compare-and-swap. */
#define CLOCKSCOPE_METHOD_SWITCH 2 /* One thread hops between CPUs. */

struct clockscope_reliability {
    bool is_monotonic;       /* Time never went back between CPUs. A shift up to the bound can hide. */
    uint32_t cpu_count;
    int64_t max_shift_ticks; /* No counter is further than this ahead of another. -1 if no bound is known: with */
    int64_t max_shift_ns;    /* one CPU, or if time went back before all pairs had one. */
    uint64_t reads;          /* Pairs of reads on two CPUs whose true order was known. */
    uint64_t violations;     /* How many of them gave the later read a smaller value. */
    uint64_t worst_violation_ticks;
};

/* Bounds the shift between the allowed CPUs' counters, by default within 2 s. A constant shift is a result: the code
 * is CLOCKSCOPE_OK, and `is_monotonic` is false. */
int clockscope_check(int method, int64_t budget_ns, struct clockscope_reliability *found, char *message, size_t size);

/* ---- Raw ticks ----
 *
 * Nothing watches over these: a fault after the check goes unnoticed. */

struct clockscope_calibration {
    double hz;                /* Against CLOCK_MONOTONIC_RAW. */
    double error_ppb;         /* It holds in 95% of runs. */
    uint64_t seconds_to_wrap; /* Until the first counter among the allowed CPUs wraps to zero. */
};

/* Measures the counter's frequency, by default for 20 ms, and for at most 10 s. */
int clockscope_calibrate(int64_t duration_ns, struct clockscope_calibration *found, char *message, size_t size);

/* ns = (ticks >> remainder_bits) * ns_per_modulus + (((ticks mod 2^remainder_bits) * mult) >> shift) */
struct clockscope_conversion {
    uint64_t hz;
    uint64_t mult;
    uint64_t ns_per_modulus;
    uint32_t shift;
    uint32_t remainder_bits;
    double error_ppb; /* From rounding. Below zero, results are short. */
};

/* The modulus, by default 10 s, trades one rounding error for another. */
int clockscope_conversion_init(double hz, int64_t modulus_ns, struct clockscope_conversion *found, char *message,
                               size_t size);

/* The counter, read after all earlier loads. */
uint64_t clockscope_ticks(void);

/* The counter, with no order. */
uint64_t clockscope_ticks_relaxed(void);

/* A count of ticks in nanoseconds, with no division. It wraps after 584 years. A NULL conversion gives 0. */
uint64_t clockscope_ticks_to_ns(const struct clockscope_conversion *conversion, uint64_t ticks);

#ifdef __cplusplus
}
#endif

#endif
