/* A process that does something delicate around its first use of the clock. It exits with 0 if it is unharmed. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <clockscope.h>

enum { SKIPPED = 77, MILLISECOND = 1000000, SLACK_NS = 200000 };

static int64_t system_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void read_once(void)
{
    int64_t before = system_ns(CLOCK_MONOTONIC), now = clockscope_now_ns(), after = system_ns(CLOCK_MONOTONIC);
    assert(before - SLACK_NS <= now && now <= after + SLACK_NS);
    assert(clockscope_wall_ns() > 0 && clockscope_now_relaxed_ns() > 0 && clockscope_anchor_ns() != 0);
}

/* Long enough for the clock to move to the counter, and to renew its windows many times. */
static void read_busily(void)
{
    read_once();
    for (int64_t end = system_ns(CLOCK_MONOTONIC) + 50 * MILLISECOND; system_ns(CLOCK_MONOTONIC) < end;)
        read_once();
}

static int wait_for_signal(void)
{
    read_busily();
    sigset_t term;
    int received;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    sigprocmask(SIG_BLOCK, &term, NULL);
    kill(getpid(), SIGTERM);
    return sigwait(&term, &received);
}

static int forbid_system_calls(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_exit_group, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clock_gettime, 1, 0),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
        return SKIPPED;
    read_busily();
    _exit(0);
}

static volatile sig_atomic_t handled;

static void read_in_handler(int signal)
{
    (void)signal;
    for (int turn = 0; turn < 20; turn++)
        read_once();
    handled++;
}

/* The first call interrupts the allocator. Later ones interrupt the clock itself, in each of its states. */
static int read_in_handlers(void)
{
    struct itimerval often = {.it_interval.tv_usec = 97, .it_value.tv_usec = 97};
    signal(SIGALRM, read_in_handler);
    setitimer(ITIMER_REAL, &often, NULL);
    while (handled < 5) {
        void *volatile block = malloc(100000);
        free(block);
    }
    while (handled < 1500) {
        read_busily();
        assert(clockscope_get_health(NULL, NULL, 0) == CLOCKSCOPE_OK);
    }
    return 0;
}

/* This program holds the static library, so the shared one is a second copy. */
static int unload(const char *path)
{
    for (int turn = 0; turn < 5; turn++) {
        void *library = dlopen(path, RTLD_NOW);
        assert(library);
        assert(((int64_t(*)(void))dlsym(library, "clockscope_now_ns"))() > 0);
        if (turn > 2)
            ((__typeof__(&clockscope_calibrate))dlsym(library, "clockscope_calibrate"))(1, NULL, NULL, 0);
        dlclose(library);
        usleep(20000);
    }
    return 0;
}

/* The kernel refuses this to a process that has threads, as it refuses a new user namespace. It changes nothing. */
static int unshare_as_sole_thread(void)
{
    if (unshare(CLONE_THREAD))
        return SKIPPED;
    read_once();
    assert(unshare(CLONE_THREAD) == 0);
    read_busily();
    return unshare(CLONE_THREAD);
}

static bool uses_counter(void)
{
    struct clockscope_health health;
    read_busily();
    assert(clockscope_get_health(&health, NULL, 0) == CLOCKSCOPE_OK);
    return health.uses_counter;
}

static int fork_early(void)
{
    int status;
    read_once();
    if (fork() == 0)
        _exit(uses_counter());
    wait(&status);
    return !WIFEXITED(status) || WEXITSTATUS(status) != uses_counter();
}

static int forbid_counter(void)
{
    read_busily();
    int64_t before = clockscope_now_ns();
    if (prctl(PR_SET_TSC, PR_TSC_SIGSEGV))
        return SKIPPED;
    assert(clockscope_install(0, 0, NULL, 0) == CLOCKSCOPE_UNAVAILABLE);
    assert(clockscope_now_ns() >= before && clockscope_wall_ns() > 0);
    return clockscope_get_health(NULL, NULL, 0);
}

static int pass_bad_arguments(void)
{
    char message[200];
    struct clockscope_conversion conversion = {.shift = 999, .remainder_bits = 999};
    assert(clockscope_ticks_to_ns(&conversion, 5) == 0 && clockscope_ticks_to_ns(NULL, 5) == 0);
    assert(clockscope_check(9, 0, NULL, message, sizeof message) == CLOCKSCOPE_INVALID && strstr(message, "9 is not"));
    assert(clockscope_calibrate(-1, NULL, message, sizeof message) == CLOCKSCOPE_INVALID && strstr(message, "below zero"));
    assert(clockscope_conversion_init(0, 0, &conversion, NULL, 0) == CLOCKSCOPE_INVALID);
    assert(clockscope_conversion_init(__builtin_nan(""), 0, &conversion, NULL, 0) == CLOCKSCOPE_INVALID);
    assert(conversion.shift == 999);
    assert(clockscope_conversion_init(3333e6, INT64_C(3600000000000), &conversion, NULL, 0) == CLOCKSCOPE_OK);
    assert(clockscope_ticks_to_ns(&conversion, 3333000000) == 999999966);
    assert(clockscope_install(-1, 0, NULL, 0) == CLOCKSCOPE_INVALID && clockscope_install(0, 0, NULL, 0) != CLOCKSCOPE_INVALID);
    return clockscope_install(0, 0, message, sizeof message) != CLOCKSCOPE_INVALID || !strstr(message, "already");
}

int main(int count, char **arguments)
{
    assert(count == 3);
    const char *name = arguments[1];
    return !strcmp(name, "sigwait")     ? wait_for_signal()
           : !strcmp(name, "seccomp")   ? forbid_system_calls()
           : !strcmp(name, "handler")   ? read_in_handlers()
           : !strcmp(name, "dlclose")   ? unload(arguments[2])
           : !strcmp(name, "unshare")   ? unshare_as_sole_thread()
           : !strcmp(name, "fork")      ? fork_early()
           : !strcmp(name, "forbidden") ? forbid_counter()
           : !strcmp(name, "arguments") ? pass_bad_arguments()
                                        : 2;
}
