//! Each CPU's worker sleeps, while the calling thread stands by to wake any that oversleeps.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicI64};
use std::sync::{Arc, mpsc};

use super::method::{self, GRACE, Sleep, SleepSeries, Sleeper};
use super::observation::{SleepCall, TimerWindow};
use crate::app::base::sys::scheduling::{self, kernel_time};
use crate::app::base::sys::sleep;
use crate::app::run::observation::ObservationKind;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::probe::injector::FaultInjector;
use crate::counter::probe::worker_pool::WorkerPool;
use crate::counter::sys::{affinity, clocks};
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{MILLISECOND, Nanos};
use crate::input::text;

/// The waking thread reads no clock. It counts relative waits of this length.
const TURN: Nanos = 10 * MILLISECOND;
/// The kernel counts steal in units of 10 ms, so shorter windows go without.
pub const LEAST_WINDOW_FOR_STEAL: Nanos = 100 * MILLISECOND;

/// What a sleeper and the waking thread share.
#[derive(Default)]
struct Alarm {
    /// Zero until the worker begins, and after it has finished.
    thread: AtomicI32,
    /// Of the present sleep.
    time_left: AtomicI64,
    /// Nobody will wake the sleeper any more.
    is_abandoned: AtomicBool,
}

impl Alarm {
    /// Says whether the worker is at work, and within the time that its sleep may take.
    fn pass(&self, time: Nanos) -> bool {
        let thread = self.thread.load(SeqCst);
        let left = self.time_left.fetch_sub(time, SeqCst) - time;
        if thread != 0 && left < 0 {
            sleep::wake(thread);
        }
        thread != 0 && left > -GRACE
    }
}

pub fn measure(
    workers: &WorkerPool,
    cpus: &CpuSet,
    series: SleepSeries,
    patience: Nanos,
) -> Vec<ObservationKind> {
    // The pipe hangs up when the last worker lets go of it, and can be waited for with a relative timeout.
    let Ok((all_done, at_work)) = io::pipe() else { return vec![ObservationKind::Timers(Vec::new())] };
    let steal_before = (series.length >= LEAST_WINDOW_FOR_STEAL).then(scheduling::steal_so_far);
    let alarms: Vec<Arc<Alarm>> = cpus.iter().map(|_| Arc::default()).collect();
    let ((report, reports), at_work) = (mpsc::channel(), Arc::new(at_work));
    let bursts = cpus.iter().zip(alarms.clone()).map(move |(cpu, alarm)| {
        let (report, at_work) = (report.clone(), at_work.clone());
        let burst = move |_: &mut FaultInjector| {
            let window = window(cpu, series, &alarm);
            if affinity::current() == Some(cpu) {
                _ = report.send(window);
            }
            drop(at_work);
        };
        (cpu, burst)
    });
    workers.run(bursts, 0);

    let mut time_left = series.length + patience;
    while !has_hung_up_within_a_turn(all_done.as_fd()) {
        time_left -= TURN;
        if alarms.iter().filter(|alarm| alarm.pass(TURN)).count() == 0 && time_left < 0 {
            break;
        }
    }
    for alarm in &alarms {
        alarm.is_abandoned.store(true, SeqCst);
        alarm.time_left.store(0, SeqCst);
        alarm.pass(TURN);
    }

    let mut windows: Vec<TimerWindow> = reports.try_iter().collect();
    tiny_sort::stable::sort_by_key(&mut windows, |window| window.cpu);
    if let Some(before) = steal_before {
        let after = scheduling::steal_so_far();
        for window in &mut windows {
            let both = before.get(&window.cpu).zip(after.get(&window.cpu));
            window.steal = both.map(|(before, after)| (after - before).max(0));
        }
    }
    vec![ObservationKind::Timers(windows)]
}

/// A signal ends a turn too, since this thread's own CPU may be the one that has lost its timer.
fn has_hung_up_within_a_turn(pipe: BorrowedFd) -> bool {
    sleep::poll(Some(pipe), Some(TURN)).unwrap_or_else(|error| {
        if error.kind() != ErrorKind::Interrupted {
            _ = sleep::relative(TURN);
        }
        false
    })
}

fn window(cpu: CpuId, series: SleepSeries, alarm: &Alarm) -> TimerWindow {
    let device =
        std::fs::read_to_string(format!("/sys/devices/system/clockevents/clockevent{cpu}/current_device"));
    let queued = time_in_run_queue();
    let facts = TimerWindow {
        cpu,
        device: device.ok().map(|name| text::excerpt(name.trim())).filter(|name| !name.is_empty()),
        resolution: clocks::resolution(SystemClock::Monotonic),
        slack: sleep::slack(),
        knows_run_queue: queued.is_some(),
        ..TimerWindow::default()
    };
    alarm.time_left.store(GRACE, SeqCst);
    alarm.thread.store(sleep::become_wakeable(), SeqCst);
    let window = method::run(&mut Worker { alarm, slack: facts.slack, queued }, series, facts);
    alarm.thread.store(0, SeqCst);
    window
}

struct Worker<'a> {
    alarm: &'a Alarm,
    slack: Option<Nanos>,
    /// The thread's time in the run queue, up to the end of the last sleep.
    queued: Option<Nanos>,
}

impl Sleeper for Worker<'_> {
    fn sleep(&mut self, call: SleepCall, length: Nanos, limit: Nanos) -> Option<Sleep> {
        // The turn that is under way began before this sleep.
        self.alarm.time_left.store(limit + TURN, SeqCst);
        if self.alarm.is_abandoned.load(SeqCst) {
            return None;
        }
        let slept = match call {
            SleepCall::Nanosleep => timed(|_| sleep::relative(length)),
            SleepCall::NanosleepNoSlack => {
                let own = self.slack?;
                _ = sleep::set_slack(1);
                let slept = timed(|_| sleep::relative(length));
                _ = sleep::set_slack(own);
                slept
            }
            SleepCall::Absolute => timed(|now| sleep::until(now + length)),
            SleepCall::Futex => timed(|_| sleep::on_futex(length)),
            SleepCall::Timerfd => sleep::TimerFd::new().ok().and_then(|timer| timed(|_| timer.sleep(length))),
            SleepCall::Poll => timed(|_| sleep::poll(None, Some(length)).map(drop)),
            SleepCall::EpollWait => sleep::Epoll::new().ok().and_then(|epoll| timed(|_| epoll.sleep(length))),
        };
        let before = std::mem::replace(&mut self.queued, time_in_run_queue());
        let queued = before.zip(self.queued).map_or(0, |(before, after)| after - before);
        Some(Sleep { queued, ..slept? })
    }

    fn read_both_paths(&mut self) -> Option<(Nanos, Nanos)> {
        let (vdso, call) = (sleep::monotonic_by_vdso(), clocks::now_by_syscall(SystemClock::Monotonic));
        (vdso != 0 && call != 0).then_some((vdso, call))
    }
}

fn time_in_run_queue() -> Option<Nanos> {
    Some(scheduling::of_thread("thread-self")?.in_run_queue)
}

/// `sleep` is given the time at which it begins.
fn timed(sleep: impl FnOnce(Nanos) -> io::Result<()>) -> Option<Sleep> {
    let (raw_start, start) = (kernel_time(SystemClock::MonotonicRaw), kernel_time(SystemClock::Monotonic));
    let result = sleep(start);
    let (end, raw_end) = (kernel_time(SystemClock::Monotonic), kernel_time(SystemClock::MonotonicRaw));
    let was_woken = match result {
        Ok(()) => false,
        Err(error) if error.kind() == ErrorKind::Interrupted => true,
        Err(_) => return None,
    };
    Some(Sleep { was_woken, took: end - start, took_raw: raw_end - raw_start, queued: 0 })
}
