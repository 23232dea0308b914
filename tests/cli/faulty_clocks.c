/* Preloaded into the program under test, to give it clocks that are at fault. `faulty_clocks.rs` builds it.
 *
 * -DPAUSE_AT_MS=.. -DPAUSE_MS=..   The monotonic clocks stand still for a while. Wall time and the counter go on.
 * -DCPU=.. -DTICKS=..LL -DAT_MS=.. That CPU's counter is off from that time, for the kernel's vDSO code too (x86-64).
 * -DTIMERLESS_CPU=..              No sleep or timeout that begins on that CPU ever ends by itself.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef TIMERLESS_CPU
static int is_timerless(void) { return sched_getcpu() == TIMERLESS_CPU; }

/* The thread that runs the probes stays there too, while the process as a whole may still use every CPU. */
static cpu_set_t allowed;

__attribute__((constructor)) static void stay_on_that_cpu(void) {
    cpu_set_t only = {0};
    CPU_SET(TIMERLESS_CPU, &only);
    pthread_getaffinity_np(pthread_self(), sizeof allowed, &allowed);
    sched_setaffinity(0, sizeof only, &only);
}

int sched_getaffinity(pid_t thread, size_t size, cpu_set_t *cpus) {
    CPU_ZERO_S(size, cpus);
    CPU_OR(cpus, cpus, &allowed);
    return 0;
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left) {
    if (!is_timerless()) return syscall(SYS_clock_nanosleep, clock, flags, time, left) ? errno : 0;
    pause();
    /* As in the kernel, an overdue sleep counts as complete for a caller that asks for the time left. */
    return left ? 0 : EINTR;
}

int nanosleep(const struct timespec *time, struct timespec *left) { return clock_nanosleep(CLOCK_MONOTONIC, 0, time, left); }

int poll(struct pollfd *files, nfds_t count, int timeout) {
    return syscall(SYS_poll, files, count, timeout > 0 && is_timerless() ? -1 : timeout);
}

long syscall(long number, ...) {
    static long (*true_syscall)(long, ...);
    static const struct timespec never = {.tv_sec = 1000000};
    long words[6];
    va_list rest;
    va_start(rest, number);
    for (int index = 0; index < 6; index++) words[index] = va_arg(rest, long);
    va_end(rest);
    if (!true_syscall) true_syscall = dlsym(RTLD_NEXT, "syscall");
    if (number == SYS_futex && (words[1] & FUTEX_CMD_MASK) == FUTEX_WAIT && is_timerless()) words[3] = words[3] ? (long)&never : 0;
    return true_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
#else
static int64_t in_nanos(struct timespec time) { return time.tv_sec * 1000000000LL + time.tv_nsec; }

static int64_t by_system_call(clockid_t clock) {
    struct timespec time;
    syscall(SYS_clock_gettime, clock, &time);
    return in_nanos(time);
}

#ifdef PAUSE_MS
static int64_t pause_begins[CLOCK_BOOTTIME + 1];
static int (*true_clock)(clockid_t, struct timespec *);

__attribute__((constructor)) static void schedule_pause(void) {
    true_clock = dlsym(RTLD_NEXT, "clock_gettime");
    /* Preempted meanwhile, it would pause the clocks at different moments, and they would part as in a suspend. */
    int64_t began;
    do {
        began = by_system_call(CLOCK_MONOTONIC);
        for (clockid_t clock = 0; clock <= CLOCK_BOOTTIME; clock++)
            pause_begins[clock] = by_system_call(clock) + PAUSE_AT_MS * 1000000LL;
    } while (by_system_call(CLOCK_MONOTONIC) - began > 50000);
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = true_clock(clock, time);
    int is_monotonic = clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW || clock == CLOCK_MONOTONIC_COARSE || clock == CLOCK_BOOTTIME;
    if (result == 0 && is_monotonic && in_nanos(*time) > pause_begins[clock]) {
        int64_t shown = in_nanos(*time) - PAUSE_MS * 1000000LL;
        if (shown < pause_begins[clock]) shown = pause_begins[clock];
        time->tv_sec = shown / 1000000000, time->tv_nsec = shown % 1000000000;
    }
    return result;
}
#else
static int64_t fault_begins;

static void allow_counter(int is_allowed) { syscall(SYS_prctl, PR_SET_TSC, is_allowed ? PR_TSC_ENABLE : PR_TSC_SIGSEGV); }

/* Every read of the counter faults, and is carried out here. The opcodes are 0F 31, and 0F 01 F9 with the CPU's number. */
static void read_counter(int number, siginfo_t *cause, void *interrupted) {
    greg_t *registers = ((ucontext_t *)interrupted)->uc_mcontext.gregs;
    const unsigned char *opcode = (const unsigned char *)registers[REG_RIP];
    if (cause->si_code != SI_KERNEL || opcode[0] != 0x0f) _exit(128 + number);
    int has_begun = by_system_call(CLOCK_MONOTONIC) >= fault_begins;
    unsigned cpu;
    allow_counter(1);
    uint64_t ticks = __builtin_ia32_rdtscp(&cpu);
    allow_counter(0);
    if (has_begun && cpu % 4096 == CPU) ticks += TICKS;
    registers[REG_RAX] = ticks % (1ULL << 32), registers[REG_RDX] = ticks >> 32;
    if (opcode[1] == 0x01) registers[REG_RCX] = cpu, registers[REG_RIP]++;
    registers[REG_RIP] += 2;
}

/* The program asks whether it may read the counter. */
int prctl(int request, ...) {
    va_list rest;
    va_start(rest, request);
    void *first = va_arg(rest, void *);
    va_end(rest);
    if (request != PR_GET_TSC) return syscall(SYS_prctl, request, first, 0, 0, 0);
    *(int *)first = PR_TSC_ENABLE;
    return 0;
}

__attribute__((constructor)) static void trap_counter(void) {
    fault_begins = by_system_call(CLOCK_MONOTONIC) + AT_MS * 1000000LL;
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = read_counter, .sa_flags = SA_SIGINFO}, 0);
    allow_counter(0);
}
#endif
#endif
