//! Works out from the watchdog's figures what happened: to the counter, to the clock that watched it, or to neither.
//!
//! The watchdog compares how far the two moved between checks. Its timer is set for every 500 ms, so that
//! period is a third measure of the interval.

use super::event::{Count, RawCount, TickRate};
use crate::counter::clocksource::Clocksource;

const PERIOD_NS: f64 = 500e6;
/// The timer is rounded to a slot of the timer wheel, which is up to 80 ms wide, and then catches up.
const ON_PERIOD_NS: std::ops::Range<f64> = 0.85 * PERIOD_NS..1.15 * PERIOD_NS;
/// A count over this is no ordinary period.
const LATE_NS: f64 = 2.0 * PERIOD_NS;
/// A clock that counts under this share of another's time has stopped for a while. Calibration errs by far less.
const STOPPED_SHARE: f64 = 0.9;
/// Two sound clocks agree to within this share of an interval, as NTP assumes too.
const AGREEMENT: f64 = 500e-6;
/// What the delay between reading the two clocks may add.
const READ_DELAY_NS: f64 = 1e6;
/// A fit to whole wraps means little once its tolerance is over this share of a wrap.
const WIDEST_WRAP_TOLERANCE: f64 = 0.01;
/// Jiffies that are behind by more have not merely lost ticks to a busy host.
const MOST_LOST_TICKS_NS: f64 = 60e9;
/// Firmware interrupts and overload have been seen to hold a CPU between the two reads for up to about this long.
const SMALL_SKEW_NS: f64 = 100e6;
/// A skew is put down to calibration if another figure for the frequency predicts it to within this share.
const CALIBRATION_FIT: f64 = 0.25;

const PM_TIMER_HZ: f64 = 3_579_545.0;
const PM_TIMER_MASK: u64 = 0xff_ffff;
/// The HPETs of PC chipsets, from the slowest to the fastest.
const HPET_HZ: [f64; 4] = [14_318_180.0, 19.2e6, 24e6, 25e6];
const QEMU_HPET_HZ: f64 = 100e6;
const HYPERV_HZ: f64 = 10e6;
/// The bounds of CONFIG_HZ.
const JIFFIES_HZ: Hertz = Hertz { low: 100.0, high: 1_000.0 };
/// The bounds of the TSC of any 64-bit processor.
const TSC_HZ: Hertz = Hertz { low: 0.8e9, high: 6e9 };

/// What the figures of a report show.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Diagnosis {
    NoFigures,
    /// No skew was measured: every attempt to read the clocks took too long.
    SlowRead {
        delay_ns: Option<f64>,
    },
    /// The check ran late, the clocks agreed, and the kernel's arithmetic or margin could not take the interval.
    RanLate,
    /// The check ran so late that the watchdog wrapped, which it does every `wrap_ns`.
    WatchdogWrapped {
        wrap_ns: f64,
    },
    WatchdogStopped,
    WatchdogWentBack,
    /// The kernel gives the watchdog's count as zero, as it does for a clock that went back or stopped.
    WatchdogCountedNothing,
    /// The same of the counter.
    CounterCountedNothing,
    /// The counter leapt by at least `nanos`, or the check ran late by whole wraps of the watchdog. Without the
    /// counter's frequency, the figures fit both.
    LeaptOrWrapped {
        nanos: f64,
        wrap: Elapsed,
    },
    /// The watchdog was jiffies, which count timer interrupts, and they fell behind.
    LostTicks,
    /// By at least `nanos`.
    CounterLeapt {
        nanos: f64,
    },
    CounterWentBack {
        has_restarted: bool,
    },
    /// For at least `nanos`.
    CounterStopped {
        nanos: f64,
    },
    /// The skew is what the kernel would see if `true_hz`, which the log also gives, were the frequency.
    Miscalibrated {
        true_hz: f64,
    },
    /// The clocks disagreed, and nothing shows which was wrong.
    Skew,
}

/// The time that a clock counted. The bounds differ where the log does not give the clock's frequency.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Elapsed {
    pub low_ns: f64,
    pub high_ns: f64,
}

impl Elapsed {
    fn exactly(nanos: f64) -> Self {
        Self { low_ns: nanos, high_ns: nanos }
    }

    fn of(ticks: f64, hz: Hertz) -> Self {
        let (at_high, at_low) = (ticks / hz.high * 1e9, ticks / hz.low * 1e9);
        Self { low_ns: at_high.min(at_low), high_ns: at_high.max(at_low) }
    }

    pub fn exact(self) -> Option<f64> {
        (self.low_ns == self.high_ns).then_some(self.low_ns)
    }

    fn may_be_on_period(self) -> bool {
        self.low_ns < ON_PERIOD_NS.end && self.high_ns >= ON_PERIOD_NS.start
    }

    pub fn may_be(self, nanos: f64) -> bool {
        (self.low_ns - tolerance(nanos)..=self.high_ns + tolerance(nanos)).contains(&nanos)
    }
}

#[derive(Clone, Copy)]
struct Hertz {
    low: f64,
    high: f64,
}

impl Hertz {
    fn exactly(hz: f64) -> Self {
        Self { low: hz, high: hz }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct WatchdogReport {
    /// The clock that the counter was compared with.
    pub watchdog: Option<Clocksource>,
    /// If the log gives it, or the figures do.
    pub watchdog_hz: Option<f64>,
    pub diagnosis: Diagnosis,
    pub counter_elapsed: Option<Elapsed>,
    pub watchdog_elapsed: Option<Elapsed>,
    /// How much more the counter counted than the watchdog.
    pub skew_ns: Option<f64>,
}

/// What the rest of the log says about frequencies.
#[derive(Default)]
pub struct Frequencies {
    pub counter_hz: Option<f64>,
    /// Figures for the counter that the kernel had and did not use.
    pub unused_counter_hz: Vec<f64>,
    pub tick_rates: Vec<TickRate>,
}

impl Frequencies {
    fn hz_of(&self, clocksource: &Clocksource) -> Option<f64> {
        self.tick_rates.iter().rfind(|rate| rate.clocksource == *clocksource).map(|rate| rate.hz)
    }
}

impl WatchdogReport {
    pub fn without_figures(watchdog: Option<Clocksource>, diagnosis: Diagnosis) -> Self {
        Self {
            watchdog,
            watchdog_hz: None,
            diagnosis,
            counter_elapsed: None,
            watchdog_elapsed: None,
            skew_ns: None,
        }
    }

    /// The oldest report gives only the skew, but two false alarms leave a telltale size.
    pub fn of_skew(skew_ns: f64) -> Self {
        let wrap_ns = Elapsed::of(PM_TIMER_MASK as f64 + 1.0, Hertz::exactly(PM_TIMER_HZ)).low_ns;
        let power_of_two = skew_ns.abs().log2().round().exp2();
        let diagnosis = if is_whole_wraps(skew_ns, wrap_ns) {
            Diagnosis::WatchdogWrapped { wrap_ns }
        } else if power_of_two > f64::from(u32::MAX) && Elapsed::exactly(power_of_two).may_be(skew_ns.abs()) {
            // Ticks times the multiplier overflowed 64 bits, which costs 2^(64 - shift) ns.
            Diagnosis::RanLate
        } else {
            Diagnosis::Skew
        };
        Self { skew_ns: Some(skew_ns), ..Self::without_figures(None, diagnosis) }
    }

    pub fn of_counts(counter: Option<&Count>, watchdog: Option<&Count>, frequencies: &Frequencies) -> Self {
        let counter_elapsed = counter.and_then(|count| counter_elapsed(count, frequencies));
        let reference = watchdog.and_then(|count| Reference::new(count, counter_elapsed, frequencies));
        let watchdog_elapsed = reference.as_ref().map(|reference| reference.elapsed);
        let exact = counter_elapsed.and_then(Elapsed::exact).zip(watchdog_elapsed.and_then(Elapsed::exact));
        let mut report = Self {
            watchdog: watchdog.map(|count| count.clocksource.clone()),
            watchdog_hz: reference.as_ref().and_then(|reference| reference.hz),
            diagnosis: Diagnosis::NoFigures,
            counter_elapsed,
            watchdog_elapsed,
            skew_ns: exact.map(|(counter, watchdog)| counter - watchdog),
        };
        report.diagnosis = match (counter_elapsed, &reference) {
            (Some(elapsed), _) if elapsed.high_ns < 0.0 => {
                let raw = counter.and_then(|count| count.raw);
                Diagnosis::CounterWentBack { has_restarted: raw.is_some_and(|raw| raw.now < raw.last / 2) }
            }
            (Some(elapsed), _) if elapsed.high_ns == 0.0 => Diagnosis::CounterCountedNothing,
            (Some(elapsed), Some(reference)) => reference
                .explain(elapsed)
                .or_else(|| report.miscalibration(frequencies))
                .unwrap_or(Diagnosis::Skew),
            _ if watchdog.is_some_and(is_jiffies) => Diagnosis::LostTicks,
            _ => Diagnosis::NoFigures,
        };
        report
    }

    /// The skew as a share of the watchdog's interval, in parts per million.
    pub fn skew_ppm(&self) -> Option<f64> {
        Some(self.skew_ns? / self.watchdog_elapsed?.exact().filter(|&nanos| nanos > 0.0)? * 1e6)
    }

    /// Whether the skew is small enough for a passing disturbance. `None` if its size is unknown.
    pub fn is_skew_small(&self) -> Option<bool> {
        self.skew_ns.map(|nanos| nanos.abs() <= SMALL_SKEW_NS)
    }

    fn miscalibration(&self, frequencies: &Frequencies) -> Option<Diagnosis> {
        let (ppm, used_hz) = (self.skew_ppm()?, frequencies.counter_hz?);
        let predicts = |hz: &&f64| ((**hz / used_hz - 1.0) * 1e6 - ppm).abs() < CALIBRATION_FIT * ppm.abs();
        frequencies
            .unused_counter_hz
            .iter()
            .find(predicts)
            .map(|&true_hz| Diagnosis::Miscalibrated { true_hz })
    }
}

/// The kernel's own conversion, unless it is zero: that is what it makes of a count that seems to have gone back.
fn converted(count: &Count) -> Option<Elapsed> {
    count.nanos.filter(|&nanos| nanos > 0.0 || count.raw.is_none()).map(Elapsed::exactly)
}

fn counter_elapsed(count: &Count, frequencies: &Frequencies) -> Option<Elapsed> {
    let logged_hz = frequencies.counter_hz.or(frequencies.hz_of(&count.clocksource));
    let is_tsc = matches!(count.clocksource, Clocksource::Tsc | Clocksource::TscEarly);
    let hz = logged_hz.map(Hertz::exactly).or(is_tsc.then_some(TSC_HZ));
    converted(count).or_else(|| {
        let RawCount { now, last, .. } = count.raw?;
        Some(Elapsed::of(now.wrapping_sub(last).cast_signed() as f64, hz?))
    })
}

fn is_jiffies(count: &Count) -> bool {
    matches!(count.clocksource, Clocksource::Jiffies | Clocksource::RefinedJiffies)
}

fn tolerance(interval_ns: f64) -> f64 {
    READ_DELAY_NS + AGREEMENT * interval_ns.abs()
}

fn is_whole_wraps(skew_ns: f64, wrap_ns: f64) -> bool {
    let wraps = (skew_ns / wrap_ns).round();
    let is_telling = tolerance(skew_ns) < WIDEST_WRAP_TOLERANCE * wrap_ns;
    wraps >= 1.0 && is_telling && Elapsed::exactly(wraps * wrap_ns).may_be(skew_ns)
}

/// The watchdog's side of a report.
struct Reference<'a> {
    count: &'a Count,
    hz: Option<f64>,
    elapsed: Elapsed,
    /// The time after which its count repeats.
    wrap: Option<Elapsed>,
    /// Its count is in the upper half of its range, which the kernel takes for a step back.
    looks_negative: bool,
}

impl<'a> Reference<'a> {
    fn new(count: &'a Count, counter: Option<Elapsed>, frequencies: &Frequencies) -> Option<Self> {
        let name = &count.clocksource;
        let mask = count.raw.and_then(|raw| raw.mask).unwrap_or(match name {
            Clocksource::AcpiPm => PM_TIMER_MASK,
            Clocksource::Hpet | Clocksource::Jiffies | Clocksource::RefinedJiffies => u32::MAX.into(),
            _ => u64::MAX,
        });
        let ticks = count.raw.map(|raw| raw.now.wrapping_sub(raw.last) & mask);
        let hz = frequencies.hz_of(name).map(Hertz::exactly).or_else(|| match name {
            Clocksource::AcpiPm => Some(Hertz::exactly(PM_TIMER_HZ)),
            Clocksource::KvmClock | Clocksource::Xen => Some(Hertz::exactly(1e9)),
            Clocksource::Hpet => Some(guess_hpet(ticks? as f64, counter)),
            Clocksource::HypervTscPage => Some(Hertz::exactly(HYPERV_HZ)),
            _ => is_jiffies(count).then_some(JIFFIES_HZ),
        });
        let elapsed = converted(count).or_else(|| Some(Elapsed::of(ticks? as f64, hz?)))?;
        let wrap = hz.map(|hz| Elapsed::of(mask as f64 + 1.0, hz));
        let hz = hz.filter(|hz| hz.low == hz.high).map(|hz| hz.low);
        let looks_negative = converted(count).is_none() && ticks.is_some_and(|ticks| ticks > mask / 2);
        Some(Self { count, hz, elapsed, wrap, looks_negative })
    }

    /// `None` if the figures show only that the two clocks disagreed.
    fn explain(&self, counter: Elapsed) -> Option<Diagnosis> {
        let watchdog = self.elapsed;
        let gained_ns = counter.low_ns - watchdog.high_ns;
        if is_jiffies(self.count) && counter.high_ns > watchdog.low_ns && gained_ns < MOST_LOST_TICKS_NS {
            Some(Diagnosis::LostTicks)
        } else if let Some(late) = self.late_check(counter) {
            Some(late)
        } else if self.is_late_with(counter) {
            Some(Diagnosis::RanLate)
        } else if watchdog.high_ns == 0.0 && self.count.raw.is_none() {
            Some(Diagnosis::WatchdogCountedNothing)
        } else if self.looks_negative && counter.may_be_on_period() {
            Some(Diagnosis::WatchdogWentBack)
        } else if counter.low_ns > LATE_NS && watchdog.low_ns < ON_PERIOD_NS.end {
            // A leap of the clocksource makes the timer fire at once, so the watchdog may show less than a period.
            let may_have_wrapped =
                |wrap: &Elapsed| counter.exact().is_none() && counter.high_ns > watchdog.low_ns + wrap.low_ns;
            Some(match self.wrap.filter(may_have_wrapped) {
                Some(wrap) => Diagnosis::LeaptOrWrapped { nanos: gained_ns, wrap },
                None => Diagnosis::CounterLeapt { nanos: gained_ns },
            })
        } else if self.has_stopped(counter) {
            Some(Diagnosis::WatchdogStopped)
        } else if watchdog.low_ns > LATE_NS && counter.high_ns < STOPPED_SHARE * watchdog.low_ns {
            Some(Diagnosis::CounterStopped { nanos: watchdog.low_ns - counter.high_ns })
        } else {
            None
        }
    }

    fn late_check(&self, counter: Elapsed) -> Option<Diagnosis> {
        let watchdog_ns = self.elapsed.exact().filter(|_| counter.high_ns > LATE_NS)?;
        let wrapped = |wrap_ns| Some(Diagnosis::WatchdogWrapped { wrap_ns });
        match (counter.exact(), self.wrap.and_then(Elapsed::exact)) {
            (Some(_), _) if watchdog_ns > LATE_NS && counter.may_be(watchdog_ns) => Some(Diagnosis::RanLate),
            (Some(counter_ns), _) if self.is_punctual_beside(counter_ns) => None,
            (Some(counter_ns), Some(wrap_ns)) if is_whole_wraps(counter_ns - watchdog_ns, wrap_ns) => {
                wrapped(wrap_ns)
            }
            (Some(_), _) => None,
            // Without the counter's frequency, only a watchdog that is itself late shows that the check was.
            _ if watchdog_ns < ON_PERIOD_NS.end => None,
            _ if self.looks_negative && counter.may_be(watchdog_ns) => Some(Diagnosis::RanLate),
            (None, Some(wrap_ns))
                if counter.low_ns > watchdog_ns && counter.high_ns > watchdog_ns + wrap_ns =>
            {
                wrapped(wrap_ns)
            }
            _ => None,
        }
    }

    /// Whether both clocks counted far more than a period, and may agree at the counter's unknown frequency.
    fn is_late_with(&self, counter: Elapsed) -> bool {
        let are_late = counter.low_ns.min(self.elapsed.low_ns) > LATE_NS;
        let may_have_wrapped = self.wrap.is_some_and(|wrap| wrap.low_ns < counter.high_ns);
        let may_agree = counter.high_ns >= self.elapsed.low_ns
            && (counter.low_ns <= self.elapsed.high_ns || may_have_wrapped);
        counter.exact().is_none() && are_late && may_agree
    }

    /// Whether the watchdog shows one period, and that is less likely to be chance than a fit to whole wraps.
    /// An hour is twelve wraps of the usual HPET, to within the tolerance.
    fn is_punctual_beside(&self, counter_ns: f64) -> bool {
        self.elapsed.may_be_on_period() && 2.0 * tolerance(counter_ns) > ON_PERIOD_NS.end - ON_PERIOD_NS.start
    }

    /// Of all watchdogs only the HPET is known to stop, in deep idle.
    fn has_stopped(&self, counter: Elapsed) -> bool {
        let counter_ns = counter.exact().unwrap_or(PERIOD_NS);
        self.count.clocksource == Clocksource::Hpet
            && counter.may_be_on_period()
            && self.elapsed.high_ns < STOPPED_SHARE * counter_ns
    }
}

/// The usual frequency at which the ticks match the counter, or else one period; failing that, the range of them all.
fn guess_hpet(ticks: f64, counter: Option<Elapsed>) -> Hertz {
    // The timer wheel rarely errs by more, and the usual frequencies are 4% apart or more.
    const PERIOD_FIT: f64 = 0.02;
    let nanos = |hz: f64| ticks / hz * 1e9;
    let matches_counter = |&hz: &f64| {
        let wrap_ns = (f64::from(u32::MAX) + 1.0) / hz * 1e9;
        counter.and_then(Elapsed::exact).is_some_and(|counter_ns| {
            Elapsed::exactly(counter_ns).may_be(nanos(hz)) || is_whole_wraps(counter_ns - nanos(hz), wrap_ns)
        })
    };
    let matches_period = |&hz: &f64| (nanos(hz) / PERIOD_NS - 1.0).abs() < PERIOD_FIT;
    // Had both clocks counted one period, the watchdog would not have complained.
    let counter_is_off_period = counter.is_some_and(|counter| !counter.may_be_on_period());
    let usual = || HPET_HZ.into_iter().chain([QEMU_HPET_HZ]);
    let by_period = usual().find(matches_period).filter(|_| counter_is_off_period);
    let guess = by_period.or_else(|| usual().find(matches_counter).filter(|_| counter_is_off_period));
    guess.map_or(Hertz { low: HPET_HZ[0], high: HPET_HZ[HPET_HZ.len() - 1] }, Hertz::exactly)
}
