//! Findings from the kernel's log: its opinion, kept apart from what is measured.

pub mod paste;
pub mod timeline;
pub mod wall_time;

use super::evidence::{
    Demotion, Erratum, Frequency, FrequencyFault, KernelVersion, Leap, LogReading, OtherFrequency, Reason,
    Repair, StatedReason, is_paravirtual,
};
use crate::app::base::id::{FindingId, Severity};
use crate::app::run::measured::Measured;
use crate::counter::clocksource::Clocksource;

/// NTP cannot correct a rate that is off by more than this many ppm.
const WRONG_RATE_PPM: f64 = 500.0;

#[derive(Clone, Debug, PartialEq)]
pub enum LogFinding {
    Demoted(Box<Demotion>),
    /// The kernel passes the counter over for the hypervisor's clock, as it does in every such guest.
    PassedOver {
        hypervisor: String,
    },
    /// The log holds another figure for the frequency, which contradicts the one in use.
    WrongRate {
        used: Frequency,
        other: OtherFrequency,
    },
    /// The kernel complained about the frequency, and the log gives no figures.
    DoubtfulRate(FrequencyFault),
    Repaired(Repair),
    Erratum(Erratum),
    /// The kernel used the counter and left it, and the log gives no reason.
    LeftCounter {
        counter: Clocksource,
        now: Clocksource,
    },
    /// The kernel ends on a clocksource that only it can read, and the log gives no reason.
    SlowClocksource(Clocksource),
    EarlierBoot(EarlierTrouble),
    LeapSecond(Leap),
}

/// The latest of the earlier boots that would have got a warning.
#[derive(Clone, Debug, PartialEq)]
pub struct EarlierTrouble {
    /// Its place in [`LogReading::earlier_boots`].
    pub index: usize,
    pub warning: Box<LogFinding>,
    /// How many earlier boots had trouble, this one included.
    pub troubled_boots: usize,
}

impl LogFinding {
    pub fn id(&self) -> FindingId {
        match self {
            Self::Demoted(_) => FindingId::KernelDemotedTsc,
            Self::PassedOver { .. } => FindingId::NotInvariant,
            Self::WrongRate { .. } | Self::DoubtfulRate(_) => FindingId::WrongRate,
            Self::Repaired(_) => FindingId::KernelAdjustedTsc,
            Self::Erratum(_) => FindingId::CounterErratum,
            Self::LeftCounter { .. } => FindingId::ClocksourceChanged,
            Self::SlowClocksource(_) => FindingId::SlowClock,
            Self::EarlierBoot(_) => FindingId::EarlierBoot,
            Self::LeapSecond(_) => FindingId::LeapSecond,
        }
    }
}

/// One boot's log, and what is known of the machine. A running machine's own facts outrank its log.
pub struct Boot<'a> {
    pub log: &'a LogReading,
    /// The log was brought from elsewhere, so nothing was measured.
    pub is_saved: bool,
    /// The clocksource at the end.
    pub clocksource: Option<&'a Clocksource>,
    pub parameters: &'a [String],
    pub version: Option<KernelVersion>,
    pub is_guest: bool,
    /// Whether the counter is among the available clocksources, if a paste lists them.
    pub offers_counter: Option<bool>,
}

impl<'a> Boot<'a> {
    pub fn latest(measured: &'a Measured) -> Self {
        let (facts, saved) = (&measured.host.facts, Self::saved(&measured.host.log));
        Self {
            is_saved: false,
            clocksource: facts.clocksource.as_ref().or(saved.clocksource),
            parameters: &facts.boot_parameters,
            version: facts.kernel.as_deref().and_then(KernelVersion::parse).or(saved.version),
            is_guest: facts.virtual_machine || saved.is_guest,
            ..saved
        }
    }

    pub fn saved(log: &'a LogReading) -> Self {
        Self {
            log,
            is_saved: true,
            clocksource: log.clocksource.as_ref(),
            parameters: &log.boot_parameters,
            version: log.version,
            is_guest: log.is_guest(),
            offers_counter: None,
        }
    }

    pub fn has_parameter(&self, parameter: &str) -> bool {
        self.parameters.iter().any(|given| given == parameter)
    }

    /// The `clocksource=` parameter, if it names the clocksource in use.
    pub fn choosing_parameter(&self) -> Option<String> {
        Some(format!("clocksource={}", self.clocksource?)).filter(|parameter| self.has_parameter(parameter))
    }

    /// The hypervisor, if the kernel gave up the counter only because it runs there, and has that one's clock.
    pub fn passed_over_for(&self) -> Option<&'a str> {
        match &self.log.demotion.as_ref()?.reason {
            Reason::Stated(StatedReason::Hypervisor(name)) if self.clocksource.is_none_or(is_paravirtual) => {
                Some(name)
            }
            _ => None,
        }
    }

    /// A wrong figure for the counter makes the time wrong only while the time is made from the counter.
    pub fn keeps_time_by_counter(&self) -> bool {
        self.log.demotion.is_none() && self.clocksource.is_none_or(Clocksource::is_counter)
    }

    fn with_earlier_boots(&self) -> impl Iterator<Item = LogFinding> {
        self.findings().chain(earlier_trouble(self.log).map(LogFinding::EarlierBoot))
    }

    fn findings(&self) -> impl Iterator<Item = LogFinding> {
        let findings = [
            self.demotion(),
            self.wrong_rate(),
            self.unexplained_clocksource(),
            self.log.repair.map(LogFinding::Repaired),
            self.log.erratum.clone().map(LogFinding::Erratum),
            self.log.leap_second.map(LogFinding::LeapSecond),
        ];
        findings.into_iter().flatten()
    }

    fn demotion(&self) -> Option<LogFinding> {
        match self.passed_over_for() {
            // A running machine has this finding from the processor's own flags.
            Some(name) => self.is_saved.then(|| LogFinding::PassedOver { hypervisor: name.into() }),
            None => self.log.demotion.clone().map(Box::new).map(LogFinding::Demoted),
        }
    }

    fn wrong_rate(&self) -> Option<LogFinding> {
        let log = self.keeps_time_by_counter().then_some(self.log)?;
        let has_kernel_warned = log.frequency_fault == Some(FrequencyFault::Contradicted);
        let with_figures = log.frequency.and_then(|used| {
            let contradicts = |other: &&OtherFrequency| {
                (has_kernel_warned && other.is_of_timer())
                    || other.rate_error_ppm(used).abs() > WRONG_RATE_PPM + other.error_ppm
            };
            log.other_frequencies.iter().find(contradicts).map(|&other| LogFinding::WrongRate { used, other })
        });
        with_figures.or(log.frequency_fault.map(LogFinding::DoubtfulRate))
    }

    /// For a saved log only: on a running machine, what the clocksource costs is measured.
    fn unexplained_clocksource(&self) -> Option<LogFinding> {
        let is_unexplained = self.is_saved && self.log.demotion.is_none();
        let now = self.clocksource.filter(|now| is_unexplained && !now.is_counter())?.clone();
        match self.log.counter_clocksource.clone() {
            // A guest may start on the counter before its hypervisor's clock is ready.
            Some(Clocksource::TscEarly) if is_paravirtual(&now) => None,
            Some(counter) => Some(LogFinding::LeftCounter { counter, now }),
            None => is_slow(&now).then_some(LogFinding::SlowClocksource(now)),
        }
    }
}

/// Whether a clocksource is known to have no vDSO read, so that every precise read of the time is a system call.
pub fn is_slow(clocksource: &Clocksource) -> bool {
    use Clocksource::{AcpiPm, Hpet, Jiffies, RefinedJiffies};
    matches!(clocksource, Hpet | AcpiPm | Jiffies | RefinedJiffies)
}

pub fn find(measured: &Measured) -> Vec<LogFinding> {
    Boot::latest(measured).with_earlier_boots().collect()
}

fn earlier_trouble(log: &LogReading) -> Option<EarlierTrouble> {
    let warning = |(index, boot)| {
        Some((index, Boot::saved(boot).findings().find(|finding| finding.id().severity() > Severity::Info)?))
    };
    let mut warnings: Vec<_> = log.earlier_boots.iter().enumerate().filter_map(warning).collect();
    let troubled_boots = warnings.len();
    warnings.pop().map(|(index, warning)| EarlierTrouble {
        index,
        warning: Box::new(warning),
        troubled_boots,
    })
}
