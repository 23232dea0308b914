/* Two threads hand times over while the system clocks are slewed, by a clock_gettime that this program puts in the
 * place of the C library's. It exits with 0 if all stayed in order, and close to that clock under each steady slew. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#include <clockscope.h>

enum { PHASES = 8, SECOND = 1000000000, PHASE_NS = 60000000, STEADY_AFTER_NS = 2000000, LARGEST_ERROR_NS = 1000 };
static const int64_t slew_ppm[PHASES] = {0, 500, -500, 83333, -83333, 50, 83333, 0};
static const int64_t wall_offset = INT64_C(1700000000123456789);

static int (*real_gettime)(clockid_t, struct timespec *);
static int64_t start, phase_starts[PHASES];
static _Atomic int64_t latest, latest_wall, furthest;

static int64_t read_by(int (*gettime)(clockid_t, struct timespec *), clockid_t clock)
{
    struct timespec now;
    gettime(clock, &now);
    return now.tv_sec * (int64_t)SECOND + now.tv_nsec;
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    int64_t now = read_by(real_gettime, CLOCK_MONOTONIC_RAW);
    if (clock == CLOCK_MONOTONIC_COARSE || clock == CLOCK_REALTIME_COARSE)
        now -= (now - start) % 4000000;
    if (clock != CLOCK_MONOTONIC_RAW) {
        int64_t phase = (now - start) / PHASE_NS < PHASES ? (now - start) / PHASE_NS : PHASES - 1;
        int64_t passed = now - start - phase * PHASE_NS;
        now = phase_starts[phase] + passed * (1000000 + slew_ppm[phase]) / 1000000;
    }
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)
        now += wall_offset;
    *time = (struct timespec){now / SECOND, now % SECOND};
    return 0;
}

static void *hand_over(void *pause)
{
    for (int64_t age = 0; age < PHASES * (int64_t)PHASE_NS;) {
        age = read_by(real_gettime, CLOCK_MONOTONIC_RAW) - start;
        int64_t theirs = latest, their_wall = latest_wall, before = read_by(clock_gettime, CLOCK_MONOTONIC);
        int64_t now = clockscope_now_ns(), wall = clockscope_wall_ns(), after = read_by(clock_gettime, CLOCK_MONOTONIC);
        assert(theirs <= now && their_wall <= wall && now + wall_offset <= wall);
        latest = now;
        latest_wall = wall;
        int64_t into_phase = age % PHASE_NS, error = before - now > now - after ? before - now : now - after;
        bool is_steady = into_phase > STEADY_AFTER_NS && read_by(real_gettime, CLOCK_MONOTONIC_RAW) - start < age - into_phase + PHASE_NS;
        if (is_steady && error > furthest)
            furthest = error;
        if (pause && age / (PHASE_NS / 3) % 2)
            nanosleep(pause, NULL);
    }
    return NULL;
}

int main(void)
{
    real_gettime = dlsym(RTLD_NEXT, "clock_gettime");
    phase_starts[0] = start = read_by(real_gettime, CLOCK_MONOTONIC_RAW);
    for (int phase = 1; phase < PHASES; phase++)
        phase_starts[phase] = phase_starts[phase - 1] + PHASE_NS * (1000000 + slew_ppm[phase - 1]) / 1000000;

    /* The second thread is busy and idle by turns. */
    pthread_t other;
    pthread_create(&other, NULL, hand_over, &(struct timespec){.tv_nsec = 100000});
    hand_over(NULL);
    pthread_join(other, NULL);

    char message[500];
    struct clockscope_health health;
    clockscope_get_health(&health, message, sizeof message);
    printf("at most %ld ns from the system clock; %s\n", (long)furthest, message);
    return furthest > LARGEST_ERROR_NS || health.incident_count > 0;
}
