//! The threads that a program asks for, and calls from a signal handler.
#![allow(unsafe_code)]

use std::fs;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant as StdInstant};

use clockscope::{Clock, Upkeep};

use crate::is_in_own_process;
use crate::skip::say_skipped;

/// The folder in /proc of a thread of this process, once it has that name.
fn thread_named(name: &str) -> PathBuf {
    let start = StdInstant::now();
    loop {
        let mut threads = fs::read_dir("/proc/self/task").unwrap().map(|entry| entry.unwrap().path());
        let is_named =
            |thread: &PathBuf| fs::read_to_string(thread.join("comm")).is_ok_and(|own| own.starts_with(name));
        if let Some(found) = threads.find(is_named) {
            return found;
        }
        assert!(start.elapsed().as_secs() < 60, "there is no thread {name}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn status(thread: &std::path::Path, key: &str) -> String {
    let text = fs::read_to_string(thread.join("status")).unwrap();
    text.lines().find_map(|line| line.strip_prefix(key)).unwrap().trim().into()
}

/// Starts each kind of thread from this one, and calls `inspect` while it runs.
fn with_each_thread(inspect: impl Fn(&str, PathBuf)) {
    let _upkeep = Upkeep::new(Duration::from_secs(1)).start().unwrap();
    inspect("upkeep", thread_named("clock-upkeep"));
    #[cfg(feature = "metrics")]
    {
        let _metrics = clockscope::metrics::Metrics::with(Default::default(), Clock::system());
        inspect("metrics", thread_named("metrics"));
    }
}

/// An emulator keeps signal masks of its own.
fn is_emulated() -> bool {
    let is_emulated = crate::emulator::words_to_start("").len() > 1;
    if is_emulated {
        say_skipped("/proc shows the emulator's threads");
    }
    is_emulated
}

fn blocks(thread: &std::path::Path, signal: libc::c_int) -> bool {
    u64::from_str_radix(&status(thread, "SigBlk:"), 16).unwrap() >> (signal - 1) & 1 == 1
}

fn policy_of(thread: &std::path::Path) -> libc::c_int {
    // SAFETY: the call takes a plain number.
    unsafe { libc::sched_getscheduler(status(thread, "Pid:").parse().unwrap()) }
}

/// Pins the calling thread, and gives it real-time priority if the kernel allows that.
fn become_pinned_and_real_time() -> bool {
    // SAFETY: the mask and the parameters are plain data, which outlive the calls.
    unsafe {
        let (mut mask, mut parameters): (libc::cpu_set_t, libc::sched_param) = std::mem::zeroed();
        libc::CPU_SET(libc::sched_getcpu() as usize, &mut mask);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&mask), &raw const mask), 0);
        parameters.sched_priority = 1;
        libc::pthread_setschedparam(libc::pthread_self(), libc::SCHED_FIFO, &raw const parameters) == 0
    }
}

#[test]
fn threads_take_no_signal_and_inherit_neither_priority_nor_a_pin() {
    if is_emulated() || !is_in_own_process() {
        return;
    }
    let own = PathBuf::from("/proc/thread-self");
    let cpus = status(&own, "Cpus_allowed_list:");
    let is_real_time = become_pinned_and_real_time();
    if !is_real_time {
        say_skipped("the part on priority takes a privilege");
    }
    with_each_thread(|name, thread| {
        let blocked = [libc::SIGTERM, libc::SIGINT, libc::SIGRTMAX(), libc::SIGSEGV]
            .map(|signal| blocks(&thread, signal));
        assert_eq!((blocked, policy_of(&thread)), ([true, true, true, false], libc::SCHED_OTHER), "{name}");
        // A process that is confined to one CPU has no others to name.
        assert!(cpus.parse::<u32>().is_ok() || status(&thread, "Cpus_allowed_list:") == cpus, "{name}");
    });
    assert_eq!((blocks(&own, libc::SIGTERM), policy_of(&own) == libc::SCHED_FIFO), (false, is_real_time));
}

#[test]
fn the_threads_of_a_check_take_no_signal_and_no_real_time_priority() {
    if is_emulated() || !is_in_own_process() {
        return;
    }
    std::thread::scope(|scope| {
        scope.spawn(|| {
            become_pinned_and_real_time();
            Clock::builder().time_budget(Duration::from_secs(1)).build()
        });
        let thread = thread_named("probe-");
        // It has its name a moment before it is freed.
        let is_freed = |_| {
            std::thread::sleep(Duration::from_millis(5));
            policy_of(&thread) == libc::SCHED_OTHER
        };
        assert!(blocks(&thread, libc::SIGTERM) && (0..100).any(is_freed));
    });
}

#[cfg(feature = "metrics")]
#[test]
fn a_process_with_metrics_can_block_sigterm_later_and_wait_for_it() {
    if is_emulated() || !is_in_own_process() {
        return;
    }
    // SAFETY: the child, which has no thread of the test runner's to take the signal, exits without returning.
    // The set and the numbers outlive the calls that use them.
    unsafe {
        let (child, mut status) = (libc::fork(), 0);
        if child == 0 {
            let (_metrics, mut term) = (clockscope::metrics::Metrics::new(), std::mem::zeroed());
            libc::sigaddset(&raw mut term, libc::SIGTERM);
            libc::pthread_sigmask(libc::SIG_BLOCK, &raw const term, std::ptr::null_mut());
            libc::kill(libc::getpid(), libc::SIGTERM);
            libc::_exit(libc::sigwait(&raw const term, &raw mut status));
        }
        assert_eq!((libc::waitpid(child, &raw mut status, 0), status), (child, 0));
    }
}

#[test]
fn a_signal_handler_can_read_and_convert_whatever_it_interrupts() {
    static CLOCK: OnceLock<Clock> = OnceLock::new();
    static HANDLED: AtomicU32 = AtomicU32::new(0);
    extern "C" fn handle(_: libc::c_int) {
        for clock in CLOCK.get().into_iter().chain([Clock::global()]) {
            std::hint::black_box(clock.system_time(clock.instant_at(clock.ticks())));
        }
        HANDLED.fetch_add(1, Ordering::Relaxed);
    }
    if !is_in_own_process() {
        return;
    }
    let clock = CLOCK.get_or_init(Clock::new);
    // SAFETY: the handler does only what this test holds to be safe there. SIGALRM ends a process that hangs.
    let own = unsafe {
        libc::alarm(120);
        libc::signal(libc::SIGUSR1, handle as *const () as libc::sighandler_t);
        libc::pthread_self() as usize
    };
    std::thread::scope(|scope| {
        let sender = scope.spawn(|| {
            while HANDLED.load(Ordering::Relaxed) < 500 {
                // SAFETY: the thread outlives this scope.
                unsafe { libc::pthread_kill(own as libc::pthread_t, libc::SIGUSR1) };
                std::thread::sleep(Duration::from_micros(50));
            }
        });
        while !sender.is_finished() {
            assert_eq!(clock.health().incident_count + Clock::global().health().incident_count, 0);
        }
    });
}
