//! Every CPU reads its counter in a tight loop, and each gap between two reads is time that it was taken away.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use super::observation::{ContextSwitch, MOST_INTERRUPT_SOURCES, StallWindow};
use crate::app::base::collect::InsertAll;
use crate::app::base::ending;
use crate::app::base::sys::scheduling::{ContextSwitches, KernelCounts, context_switches};
use crate::app::run::observation::ObservationKind;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::observation::OrderStats;
use crate::counter::probe::deadline::Deadline;
use crate::counter::probe::injector::FaultInjector;
use crate::counter::probe::run_clock::KernelTime;
use crate::counter::probe::worker_pool::WorkerPool;
use crate::counter::sys::{clocks, counter};
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{MICROSECOND, MILLISECOND, Nanos, SECOND, Ticks, elapsed};

/// Several reads of the counter, and less than any interrupt takes.
pub const STALL_THRESHOLD: Nanos = MICROSECOND;

/// The explorer's sample in each cycle, which is under 1% of the time.
pub const STALL_SAMPLE: Nanos = 2 * MILLISECOND;
/// A window of this length only shows that its CPU runs.
pub const SHORTEST_WINDOW: Nanos = 20 * MICROSECOND;
/// A longer probe gives several windows, each of which begins with the last read of the one before...
const USUAL_WINDOW: Nanos = 250 * MILLISECOND;
/// ...but no more than this many.
const MOST_WINDOWS: Nanos = 256;

/// The kernel counts steal in units of 10 ms, and its tables are slow to read, so shorter windows go without.
pub const LEAST_WINDOW_FOR_KERNEL_COUNTS: Nanos = 100 * MILLISECOND;
/// The stall is what is being measured, so a worker is given this long to come back from one.
pub const PATIENCE: Nanos = 2 * SECOND;
/// A gap must be this many steps of the counter, or turns of the loop, to be told from them.
pub const LEAST_STEPS_IN_A_GAP: u64 = 4;
/// Reads between two looks at whether the window is over: some microseconds' worth.
const READS_PER_BATCH: u64 = 512;
/// Looking into a gap takes a microsecond or two with cold caches. Beyond this, that was interrupted in its turn.
const LONGEST_LOOK: Nanos = 10 * MICROSECOND;
/// By how much the rough rate of the counter may be off, as a share.
const RATE_ERROR: f64 = 0.002;

/// What the loop needs to know of the real counter. It is measured once.
#[derive(Clone, Copy)]
struct Scale {
    ticks_per_nano: f64,
    /// The least difference between two reads that differ.
    step_ticks: u64,
    /// The same for the system clock, which is also about what it costs to read.
    clock_step: Nanos,
}

static SCALE: LazyLock<Scale> = LazyLock::new(Scale::measure);

impl Scale {
    const SPAN: Nanos = MILLISECOND;
    const TRIES: usize = 4;

    fn measure() -> Self {
        let least_step = |read: fn() -> u64| {
            let step = || Some(next_change(read).step).filter(|&step| step > 0);
            (0..Self::TRIES).filter_map(|_| step()).min().unwrap_or(1)
        };
        // At the moment when the clock changes, even a coarse one is exact.
        let both = || {
            let tries = (0..Self::TRIES).map(|_| next_change(|| raw_time() as u64));
            tries.min_by_key(|change| change.width).expect("there are tries")
        };
        let (start, mut deadline) = (both(), Deadline::after(Self::SPAN));
        while !deadline.has_passed() {}
        let end = both();
        let ticks_per_nano = elapsed(start.ticks, end.ticks) as f64 / elapsed(start.value, end.value) as f64;
        Self {
            ticks_per_nano: if ticks_per_nano.is_normal() { ticks_per_nano.abs() } else { 1.0 },
            step_ticks: least_step(counter::read),
            clock_step: least_step(|| raw_time() as u64) as Nanos,
        }
    }

    fn ticks(self, nanos: Nanos) -> u64 {
        (nanos as f64 * self.ticks_per_nano) as u64
    }

    fn nanos(self, ticks: i64) -> Nanos {
        (ticks as f64 / self.ticks_per_nano) as Nanos
    }
}

/// The first read that differed from the one before.
struct Change {
    value: u64,
    /// Zero if none did.
    step: u64,
    /// The counter just after it, and how much earlier the change can have been.
    ticks: Ticks,
    width: u64,
}

fn next_change(read: fn() -> u64) -> Change {
    /// Enough to see a clock of 100 Hz tick.
    const MOST_READS: u32 = 2_000_000;
    let (mut before, first) = (counter::read(), read());
    for _ in 0..MOST_READS {
        let (between, value) = (counter::read(), read());
        if value != first {
            let ticks = counter::read();
            return Change { value, step: value.abs_diff(first), ticks, width: ticks.wrapping_sub(before) };
        }
        before = between;
    }
    Change { value: first, step: 0, ticks: before, width: u64::MAX }
}

fn raw_time() -> Nanos {
    clocks::now(SystemClock::MonotonicRaw)
}

/// The length of each window of a probe that lasts for `length`.
pub fn window_length(length: Nanos) -> Nanos {
    let count = ((length - 1) / USUAL_WINDOW + 1).min(MOST_WINDOWS);
    (length + count - 1) / count
}

pub fn measure(workers: &WorkerPool, cpus: &CpuSet, length: Nanos, threshold: Nanos) -> Vec<ObservationKind> {
    let asked_at = KernelTime::now().nanos;
    let scale = *SCALE;
    let before = (length >= LEAST_WINDOW_FOR_KERNEL_COUNTS).then(KernelCounts::read);
    let on_one_cpu = move |cpu, injector: &mut FaultInjector| {
        Watcher::start(cpu, threshold, scale, asked_at).watch(length, injector)
    };
    let (mut per_cpu, backward): (Vec<_>, Vec<_>) =
        workers.run_on_each(cpus, length + PATIENCE, on_one_cpu).unzip();
    if let Some(before) = before {
        add_kernel_counts(&mut per_cpu, &before, &KernelCounts::read());
    }
    let took = KernelTime::now().nanos - asked_at;
    for windows in &mut per_cpu {
        let watched: Nanos = windows.iter().map(|window| window.watched).sum();
        let mut began_after = windows[0].began_after.min(took - watched).max(0);
        for window in windows {
            window.began_after = began_after;
            began_after += window.watched;
        }
    }
    let windows = per_cpu.into_iter().flatten().map(|window| ObservationKind::Stalls(Box::new(window)));
    windows.chain(backward.into_iter().flatten()).collect()
}

/// The state of one CPU's window, apart from what the loop keeps in registers.
struct Watcher {
    window: StallWindow,
    scale: Scale,
    began: Nanos,
    switches: ContextSwitches,
    /// The system clock, and the counter just after it, when the last gap had been looked into.
    clock: Nanos,
    ticks: Ticks,
    /// The counter when the window is over. It is set anew after each gap, since the counter may have jumped.
    end: Ticks,
    length: Nanos,
    backward: OrderStats,
}

impl Watcher {
    fn start(cpu: CpuId, threshold: Nanos, scale: Scale, asked_at: Nanos) -> Self {
        let threshold = threshold.max(scale.nanos((LEAST_STEPS_IN_A_GAP * scale.step_ticks) as i64));
        let (switches, began_after) = (context_switches(), KernelTime::now().nanos - asked_at);
        let window = StallWindow { cpu, threshold, began_after, ..StallWindow::default() };
        Self {
            window,
            scale,
            began: 0,
            switches,
            clock: 0,
            ticks: 0,
            end: 0,
            length: 0,
            backward: OrderStats::default(),
        }
    }

    /// Gives at least one window, and the observation of any read that was clearly lower than the one before.
    fn watch(
        mut self,
        length: Nanos,
        injector: &mut FaultInjector,
    ) -> (Vec<StallWindow>, Option<ObservationKind>) {
        // They are all made beforehand, since allocating would itself be a stall.
        let (each, mut time_left, mut count) = (window_length(length), length, 0);
        let mut windows = vec![self.window.clone(); (length / each + 1) as usize];
        self.began = raw_time();
        let mut last = self.go_on_from(self.began, injector.apply(counter::read()));
        while count == 0 || (time_left > 0 && ending::signal().is_none()) {
            last = self.fill_window(each.min(time_left), last, injector);
            time_left -= self.window.watched.max(each);
            std::mem::swap(&mut self.window, &mut windows[count]);
            count += 1;
        }
        windows.truncate(count);
        let (cpu, reads) = (self.window.cpu, self.backward);
        (windows, (reads.violations > 0).then_some(ObservationKind::Backward { cpu, reads }))
    }

    /// Goes on from the read `last`, and gives its own last read.
    fn fill_window(&mut self, length: Nanos, mut last: Ticks, injector: &mut FaultInjector) -> Ticks {
        let (threshold, signal) = (self.scale.ticks(self.window.threshold), &**ending::SIGNAL);
        (self.length, self.end) = (length, last.wrapping_add(self.scale.ticks(length)));
        let mut while_stuck = Deadline::after(length);
        loop {
            let at_batch_start = last;
            for _ in 0..READS_PER_BATCH {
                let now = injector.apply(counter::read());
                // As an unsigned number, a step back is a large gap too.
                last = if now.wrapping_sub(last) > threshold {
                    self.look_into(last, now, injector)
                } else {
                    now
                };
            }
            self.window.reads += READS_PER_BATCH;
            let is_stuck = last == at_batch_start;
            if elapsed(self.end, last) >= 0
                || signal.load(Ordering::Relaxed) != 0
                || (is_stuck
                    && (raw_time() - self.began >= length
                        || while_stuck.has_passed_after(READS_PER_BATCH as u32 / 8)))
            {
                break;
            }
        }
        self.window.watched = (raw_time() - self.began).max(0);
        self.began += self.window.watched;
        last
    }

    /// Counts the gap, and returns the value with which the next read is to be compared.
    #[cold]
    #[inline(never)]
    fn look_into(&mut self, before: Ticks, after: Ticks, injector: &mut FaultInjector) -> Ticks {
        let (clock, switch, scale) = (raw_time(), self.switch_since_last_asked(), self.scale);
        let (gap, calm) = (scale.nanos(elapsed(before, after)), scale.nanos(elapsed(self.ticks, before)));
        // What the system clock did not count is a jump of the counter, which the other probes judge.
        let counted = clock - self.clock - calm + (RATE_ERROR * calm as f64) as Nanos + scale.clock_step;
        let stall = gap.min(counted);
        if stall > self.window.threshold && counted > gap / 2 {
            self.window.add((clock - self.began - stall).max(0), stall, switch);
        } else if -elapsed(before, after) > (LEAST_STEPS_IN_A_GAP * scale.step_ticks) as i64 {
            // These reads have no fence, so a very small step back proves nothing.
            self.backward.note(before, after);
        }
        let (clock, now) = (raw_time(), injector.apply(counter::read()));
        let look = scale.nanos(elapsed(after, now));
        if look > (LONGEST_LOOK + 2 * scale.clock_step.min(LONGEST_LOOK)).max(self.window.threshold) {
            // A thread is often preempted on its return from a system call.
            let later = self.switch_since_last_asked();
            let stall = look.min(clock - self.clock - calm - stall.max(0) + scale.clock_step);
            if stall > self.window.threshold {
                self.window.add((clock - self.began - stall).max(0), stall, later);
            }
            return self.go_on_from(raw_time(), injector.apply(counter::read()));
        }
        self.go_on_from(clock, now)
    }

    fn switch_since_last_asked(&mut self) -> ContextSwitch {
        let earlier = std::mem::replace(&mut self.switches, context_switches());
        if earlier.voluntary != self.switches.voluntary {
            ContextSwitch::Voluntary
        } else if earlier.involuntary != self.switches.involuntary {
            ContextSwitch::Involuntary
        } else {
            ContextSwitch::None
        }
    }

    fn go_on_from(&mut self, clock: Nanos, ticks: Ticks) -> Ticks {
        // A clock that stands still must not put the end off.
        if clock > self.clock {
            self.end = ticks.wrapping_add(self.scale.ticks(self.length - (clock - self.began).max(0)));
        }
        (self.clock, self.ticks) = (clock, ticks);
        ticks
    }
}

/// The counts are for the whole probe, and go into each CPU's last window.
fn add_kernel_counts(per_cpu: &mut [Vec<StallWindow>], before: &KernelCounts, after: &KernelCounts) {
    let throttled = before.throttled.zip(after.throttled).map(|(before, after)| (after - before).max(0));
    // To a thread, throttling is a preemption. The cgroup has only one sum, which is shared out by that.
    let preempted_in = |windows: &[StallWindow]| windows.iter().map(|one| one.lost.preempted).sum::<Nanos>();
    let in_all: Nanos = per_cpu.iter().map(|windows| preempted_in(windows)).sum();
    let throttled_share = throttled.map(|throttled| (throttled as f64 / in_all.max(1) as f64).min(1.0));
    let earlier: BTreeMap<_, _> =
        before.interrupts.iter().map(|source| (&source.name, &source.per_cpu)).insert_all();
    for windows in per_cpu {
        let preempted = preempted_in(windows);
        let Some(window) = windows.last_mut() else { continue };
        let cpu = &window.cpu;
        window.steal =
            before.steal.get(cpu).zip(after.steal.get(cpu)).map(|(before, after)| (after - before).max(0));
        window.throttled = throttled_share.map(|share| (share * preempted as f64) as Nanos);
        let grown = after.interrupts.iter().filter_map(|source| {
            let count = source.per_cpu.get(cpu)?.checked_sub(*earlier.get(&source.name)?.get(cpu)?)?;
            (count > 0).then(|| (source.name.clone(), count))
        });
        let mut busiest: Vec<_> = grown.collect();
        tiny_sort::stable::sort_by_key(&mut busiest, |&(_, count)| Reverse(count));
        window.interrupts = busiest.into_iter().take(MOST_INTERRUPT_SOURCES).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::app::stalls::observation::LostTime;
    use crate::counter::probe::injector::CounterFault;

    fn window_with(fault: CounterFault) -> StallWindow {
        let (scale, origin) = (*SCALE, counter::read());
        let mut injector = FaultInjector::new(origin, [(scale.ticks(MILLISECOND) as i64, fault)]);
        Watcher::start(0, MICROSECOND, scale, raw_time()).watch(20 * MILLISECOND, &mut injector).0.remove(0)
    }

    #[test]
    fn a_gap_that_the_system_clock_did_not_count_is_no_stall() {
        let window = window_with(CounterFault::Offset(SCALE.ticks(3_600 * SECOND) as i64));
        assert!(window.longest <= window.watched && window.watched > 10 * MILLISECOND, "{window:?}");
    }

    #[test]
    fn a_window_ends_though_the_counter_stops_or_goes_back() {
        for fault in [CounterFault::Stuck, CounterFault::Reset] {
            assert!(window_with(fault).watched > 10 * MILLISECOND);
        }
    }

    #[test]
    fn throttling_is_shared_out_among_the_cpus_that_were_preempted() {
        let window = |preempted| StallWindow {
            lost: LostTime { preempted, ..LostTime::default() },
            ..StallWindow::default()
        };
        let counts = |throttled| KernelCounts { throttled: Some(throttled), ..KernelCounts::default() };
        let mut windows = [vec![window(200), window(100)], vec![window(100)], vec![window(0)]];
        add_kernel_counts(&mut windows, &counts(1_000), &counts(1_200));
        assert_eq!(windows.map(|of_cpu| of_cpu.last().unwrap().throttled), [Some(150), Some(50), Some(0)]);
    }
}
