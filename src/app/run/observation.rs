//! What probes see, before anyone judges it. Live, simulated and replayed sources all speak in these.
//!
//! Recordings store these types: add fields only with a default, and rename none.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::fault::Fault;
use super::recording::dropped::DroppedStretch;
use super::settings::Incompleteness;
use crate::app::base::id::Verdict;
use crate::app::base::time_reader::TimeReader;
use crate::app::base::vetting::{clean, is_time};
use crate::app::cost::observation::CostSample;
use crate::app::diagnosis::observation::{ClockSample, PairGaps};
use crate::app::diagnosis::probe::histogram;
use crate::app::host::observation::{Coverage, HostFacts};
use crate::app::{stalls, timers, true_time};
use crate::counter::clocksource::Clocksource;
use crate::counter::cpu_set::{CpuId, CpuSet, MAX_CPUS};
use crate::counter::methods::{CalibrationMethod, ShiftMethod};
use crate::counter::observation::{CrossTimestamp, LocalBurst, OrderStats, PairBurst};
use crate::counter::probe::cross_timestamps::{TimestampSeries, Timestamps};
use crate::counter::probe::pairs::Round;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::Nanos;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    /// When the probe began, from the start of the run, not counting time suspended.
    pub at: Nanos,
    pub seen: ObservationKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ObservationKind {
    Host(Box<HostFacts>),
    /// Which CPUs are probed from now on.
    Coverage(Coverage),
    /// The kernel now uses this clocksource.
    Clocksource(Clocksource),
    /// The planted faults are now these, and earlier evidence no longer applies.
    Faults(Vec<Fault>),
    /// The user asked to start afresh.
    Reset,
    /// The run has covered less than was asked for.
    Incomplete(Incompleteness),
    /// A recording lacks what was observed in this time.
    Dropped(DroppedStretch),
    /// The verdict that the run had by now. Only a recording that lacks something has it.
    RunVerdict(Verdict),
    /// The counter cannot be read, for this reason.
    CounterUnavailable(String),
    /// BOOTTIME has gained this much on MONOTONIC.
    Resumed {
        slept: Nanos,
    },
    Pair {
        method: ShiftMethod,
        burst: PairBurst,
    },
    /// A `stream` exchange with another way to read the time.
    Ordering {
        reader: TimeReader,
        burst: PairBurst,
    },
    Gaps(PairGaps),
    Local(LocalBurst),
    /// These CPUs were asked for a local burst, and their workers did not finish it in time.
    Unanswered(CpuSet),
    /// One CPU's counter went back between two of its own fenced reads.
    Backward {
        cpu: CpuId,
        reads: OrderStats,
    },
    #[serde(rename = "ties")]
    CrossTimestamps {
        method: CalibrationMethod,
        cpu: CpuId,
        reference: SystemClock,
        #[serde(rename = "ties")]
        timestamps: Vec<CrossTimestamp>,
    },
    Clocks(ClockSample),
    Costs(Vec<CostSample>),
    /// A way to read the time fails here, with this error.
    ReaderUnavailable {
        reader: TimeReader,
        error: String,
    },
    /// Nanoseconds per call on one CPU while all CPUs read the same clock.
    CrowdedCosts(Vec<(TimeReader, f32)>),
    Witness(true_time::observation::WitnessReport),
    Stalls(Box<stalls::observation::StallWindow>),
    Standstill(stalls::observation::Standstill),
    /// A window from each CPU that answered.
    Timers(Vec<timers::observation::TimerWindow>),
}

impl ObservationKind {
    /// Whether it describes the machine or the run, so that later observations cannot be judged without it.
    pub fn is_context(&self) -> bool {
        use ObservationKind::{Clocksource, CounterUnavailable, Coverage, Faults, Host, Resumed};
        matches!(
            self,
            Host(_) | Coverage(_) | Clocksource(_) | Faults(_) | CounterUnavailable(_) | Resumed { .. }
        )
    }

    pub fn of_round(round: Round, method: ShiftMethod) -> Vec<Self> {
        let backward = round.backward.into_iter().map(|(cpu, reads)| Self::Backward { cpu, reads });
        round.bursts.into_iter().map(|burst| Self::Pair { method, burst }).chain(backward).collect()
    }

    pub fn of_timestamps(Timestamps { cpu, timestamps, reads }: Timestamps, series: TimestampSeries) -> Self {
        if reads.violations > 0 {
            Self::Backward { cpu, reads }
        } else {
            Self::CrossTimestamps { method: series.method, cpu, reference: series.reference, timestamps }
        }
    }
}

impl Observation {
    /// Makes the observation's text harmless, and says whether a probe could have seen it.
    /// `cpus` are all that the recording has covered so far.
    pub fn vet(&mut self, cpus: &mut BTreeSet<CpuId>) -> bool {
        let is_possible = match &mut self.seen {
            ObservationKind::Coverage(coverage) => {
                cpus.extend(coverage.tested.iter());
                cpus.len() <= MAX_CPUS
            }
            ObservationKind::Pair { burst, .. } | ObservationKind::Ordering { burst, .. } => {
                burst.cpus.both().iter().all(|cpu| cpus.contains(cpu))
                    && burst.cpus.first != burst.cpus.second
                    && is_time(burst.took)
            }
            ObservationKind::Gaps(gaps) => {
                gaps.cpus.both().iter().all(|cpu| cpus.contains(cpu))
                    && [&gaps.there, &gaps.back].iter().all(|way| way.counts.len() <= histogram::BINS)
            }
            ObservationKind::Local(burst) => cpus.contains(&burst.cpu),
            ObservationKind::Unanswered(silent) => silent.iter().all(|cpu| cpus.contains(&cpu)),
            ObservationKind::Backward { cpu, .. } | ObservationKind::CrossTimestamps { cpu, .. } => {
                cpus.contains(cpu)
            }
            ObservationKind::Stalls(window) => cpus.contains(&window.cpu) && window.vet(),
            ObservationKind::Timers(windows) => {
                windows.iter_mut().all(|window| cpus.contains(&window.cpu) && window.vet())
            }
            ObservationKind::Standstill(seen) => is_time(seen.from) && is_time(seen.until),
            ObservationKind::Resumed { slept } => is_time(*slept),
            ObservationKind::Dropped(stretch) => {
                stretch.from == self.at && is_time(stretch.until) && stretch.from <= stretch.until
            }
            ObservationKind::Incomplete(
                Incompleteness::UnknownObservations(_) | Incompleteness::Dropped(_),
            ) => false,
            ObservationKind::CounterUnavailable(reason)
            | ObservationKind::ReaderUnavailable { error: reason, .. } => {
                clean(reason);
                true
            }
            ObservationKind::Witness(report) => {
                clean(&mut report.witness.address);
                true
            }
            ObservationKind::Host(facts) => {
                facts.clean();
                true
            }
            ObservationKind::Clocksource(_)
            | ObservationKind::Faults(_)
            | ObservationKind::Reset
            | ObservationKind::RunVerdict(_)
            | ObservationKind::Incomplete(_)
            | ObservationKind::Clocks(_)
            | ObservationKind::Costs(_)
            | ObservationKind::CrowdedCosts(_) => true,
        };
        is_possible && is_time(self.at)
    }
}
