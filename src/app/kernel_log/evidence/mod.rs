//! What the kernel's log says about the counter.
//!
//! [`clock_lines`] reduces a log as users bring it to a short excerpt, which is what the host's facts hold.
//! [`read`] turns such an excerpt into a [`LogReading`]. [`paste`] also reads what comes with a saved log.

mod boots;
mod demotion;
mod event;
mod excerpt;
mod form;
mod frequency;
mod json;
mod line;
mod message;
pub mod paste;
mod prefix;
mod repeats;
mod stamp;
#[cfg(test)]
mod tests;
mod watchdog;

pub use self::demotion::{Demotion, Generation, Moment, Reason};
pub use self::event::{
    CpuPair, CpusOff, Erratum, Frequency, FrequencyFault, KernelVersion, Leap, RepairKind, StatedReason,
    Timer,
};
pub use self::excerpt::clock_lines;
pub use self::frequency::{FrequencySource, OtherFrequency};
pub use self::watchdog::{Diagnosis, Elapsed, WatchdogReport};

use self::event::Event;
use self::frequency::Calibrations;
use self::line::LogLine;
use self::stamp::Date;
use self::watchdog::Frequencies;
use crate::counter::clocksource::Clocksource;

/// One other boot cannot show which of the two is wrong.
const FEWEST_BOOTS_AGAINST_LATEST: usize = 2;

/// One boot: the latest of its log, unless it is found in `earlier_boots`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LogReading {
    pub started: Option<Date>,
    pub version: Option<KernelVersion>,
    /// Only those that choose a clocksource or steer its checks.
    pub boot_parameters: Vec<String>,
    pub hypervisor: Option<String>,
    /// The frequency with which the kernel converts the counter.
    pub frequency: Option<Frequency>,
    /// The other figures for it, whether they agree or not.
    pub other_frequencies: Vec<OtherFrequency>,
    pub frequency_fault: Option<FrequencyFault>,
    /// The last one that the kernel chose.
    pub clocksource: Option<Clocksource>,
    /// The name under which the counter was last the clocksource: `tsc`, or `tsc-early` before its refinement.
    pub counter_clocksource: Option<Clocksource>,
    pub demotion: Option<Demotion>,
    /// The first repair after a resume, or else the first of all.
    pub repair: Option<Repair>,
    /// The one that matters most.
    pub erratum: Option<Erratum>,
    pub leap_second: Option<Leap>,
    /// The watchdog let checks go, which it does only with a clocksource that it still trusts.
    pub has_skipped_checks: bool,
    /// Oldest first. A long log keeps only some.
    pub earlier_boots: Vec<LogReading>,
}

/// The kernel set a CPU's counter right.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Repair {
    pub moment: Moment,
    pub kind: RepairKind,
}

impl LogReading {
    /// Whether the boot's lines say nothing of what became of the counter.
    pub fn is_blank(&self) -> bool {
        let says = [
            self.frequency.is_some(),
            self.frequency_fault.is_some(),
            self.clocksource.is_some(),
            self.demotion.is_some(),
            self.repair.is_some(),
            self.erratum.is_some(),
            self.has_skipped_checks,
        ];
        !says.contains(&true)
    }

    /// Whether the log shows a hypervisor, by name or by its clock.
    pub fn is_guest(&self) -> bool {
        let watchdog = self.demotion.as_ref().and_then(|demotion| match &demotion.reason {
            Reason::Watchdog(report) => report.watchdog.as_ref(),
            _ => None,
        });
        self.hypervisor.is_some()
            || [self.clocksource.as_ref(), watchdog].into_iter().flatten().any(is_paravirtual)
    }
}

/// Whether a clocksource is one that a hypervisor provides.
pub fn is_paravirtual(clocksource: &Clocksource) -> bool {
    // Hyper-V's clock has had several names.
    matches!(clocksource, Clocksource::KvmClock | Clocksource::Xen)
        || clocksource.name().starts_with("hyperv")
}

/// Reads lines from [`clock_lines`], of this release or an earlier one.
pub fn read(lines: &[String]) -> LogReading {
    let lines: Vec<LogLine> = LogLine::all(lines.iter()).collect();
    let boots: Vec<&[LogLine]> = lines.split(|line| line.event == Event::Reboot).collect();
    let calibrations: Vec<Calibrations> = boots.iter().map(|boot| Calibrations::of(boot)).collect();
    let mut readings: Vec<LogReading> =
        boots.iter().zip(&calibrations).map(|(boot, figures)| read_boot(boot, figures)).collect();

    // A guest may boot on another host each time, and a demotion may be the result of a bad calibration.
    let is_comparable: Vec<bool> =
        readings.iter().map(|boot| !boot.is_guest() && boot.demotion.is_none()).collect();
    let compared = boots.len().saturating_sub(excerpt::MOST_BOOTS)..boots.len();
    for index in compared.clone().filter(|&index| is_comparable[index]) {
        let others = compared.clone().filter(|&other| other != index && is_comparable[other]);
        let fewest = if index + 1 == boots.len() { FEWEST_BOOTS_AGAINST_LATEST } else { 1 };
        let consensus = calibrations[index].consensus(others.map(|other| calibrations[other]), fewest);
        readings[index].other_frequencies.extend(consensus);
    }
    let latest = readings.pop().unwrap_or_default();
    LogReading { earlier_boots: readings, ..latest }
}

fn read_boot(lines: &[LogLine], calibrations: &Calibrations) -> LogReading {
    let mut reading = LogReading {
        started: lines.iter().find(|line| demotion::is_of_boot(line)).and_then(|line| line.prefix.stamp.date),
        frequency: calibrations.used(),
        other_frequencies: calibrations.remeasured.into_iter().collect(),
        ..LogReading::default()
    };
    let unused_hz = [calibrations.first.map(|first| first.hz), calibrations.remeasured.map(|other| other.hz)];
    let mut frequencies = Frequencies {
        counter_hz: reading.frequency.map(|frequency| frequency.hz),
        unused_counter_hz: unused_hz.into_iter().flatten().collect(),
        ..Frequencies::default()
    };
    for (at, line) in lines.iter().enumerate() {
        match &line.event {
            Event::Version(version) => reading.version = Some(*version),
            Event::Parameters(parameters) => reading.boot_parameters.clone_from(parameters),
            Event::Hypervisor(name) | Event::MarkedUnstable(StatedReason::Hypervisor(name)) => {
                reading.hypervisor.get_or_insert_with(|| name.clone());
            }
            Event::FrequencyFault(fault) => reading.frequency_fault = Some(*fault),
            Event::TickRate(rate) => frequencies.tick_rates.push(rate.clone()),
            Event::Switched(name) => {
                reading.clocksource = Some(name.clone());
                if name.is_counter() {
                    reading.counter_clocksource = Some(name.clone());
                }
            }
            Event::Repair(kind) if reading.repair.is_none_or(|repair| !repair.moment.is_after_resume) => {
                let repair = Repair { moment: Moment::of(&lines[..=at]), kind: *kind };
                if reading.repair.is_none() || repair.moment.is_after_resume {
                    reading.repair = Some(repair);
                }
            }
            Event::Erratum(erratum) => reading.erratum = reading.erratum.max(Some(erratum.clone())),
            Event::InUse(name) if !name.is_counter() => reading.clocksource = Some(name.clone()),
            Event::Migration => _ = reading.hypervisor.get_or_insert_with(|| "Xen".into()),
            Event::LeapSecond(leap) => reading.leap_second = Some(*leap),
            Event::SkippedCheck => reading.has_skipped_checks = true,
            _ => {}
        }
    }
    reading.demotion = Demotion::find(lines, &frequencies);
    reading
}
