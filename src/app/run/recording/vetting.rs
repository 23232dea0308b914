//! Checks the observations of a file, which anyone may have edited or a later version may have written.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde::de::value::StrDeserializer;
use serde_json::Value;

use crate::app::diagnosis::probe::histogram;
use crate::app::host::observation::HostFacts;
use crate::app::run::observation::{Observation, ObservationKind};
use crate::app::run::settings::Incompleteness;
use crate::app::stalls::observation::{MOST_INTERRUPT_SOURCES, MOST_LONG_STALLS, StallWindow};
use crate::counter::cpu_set::{CpuId, MAX_CPUS};
use crate::counter::units::{Nanos, YEAR};
use crate::input::text;

/// Keeps sums of times far from overflowing.
const LATEST_TIME: Nanos = 100 * YEAR;
/// Characters: more than any line of the kernel's about clocks has.
const LONGEST_TEXT: usize = 300;

/// Makes the observation's text harmless, and says whether a probe could have seen it.
/// `cpus` are all that the recording has covered so far.
pub fn vet(observation: &mut Observation, cpus: &mut BTreeSet<CpuId>) -> bool {
    let is_time = |time: Nanos| (0..=LATEST_TIME).contains(&time);
    let is_possible = match &mut observation.seen {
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
        ObservationKind::Stalls(window) => cpus.contains(&window.cpu) && vet_stalls(window, is_time),
        ObservationKind::Standstill(seen) => is_time(seen.from) && is_time(seen.until),
        ObservationKind::Resumed { slept } => is_time(*slept),
        ObservationKind::Incomplete(Incompleteness::UnknownObservations(_)) => false,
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
            clean_facts(facts);
            true
        }
        _ => true,
    };
    is_possible && is_time(observation.at)
}

fn vet_stalls(window: &mut StallWindow, is_time: impl Fn(Nanos) -> bool) -> bool {
    let sources = std::mem::take(&mut window.interrupts).into_iter().take(MOST_INTERRUPT_SOURCES);
    window.interrupts = sources.map(|(name, count)| (text::shortened(&name, LONGEST_TEXT), count)).collect();
    let lost = window.lost;
    let times = [
        window.began_after,
        window.watched,
        window.threshold,
        window.longest,
        lost.preempted,
        lost.stopped,
        lost.on_cpu,
    ];
    let long_stalls = window.long_stalls.iter().flat_map(|stall| [stall.after, stall.length]);
    window.long_stalls.len() <= MOST_LONG_STALLS
        && times.into_iter().chain(window.steal).chain(window.throttled).chain(long_stalls).all(is_time)
}

pub fn clean(text: &mut String) {
    *text = text::shortened(text, LONGEST_TEXT);
}

fn clean_facts(facts: &mut HostFacts) {
    let singles = [&mut facts.kernel, &mut facts.cpu_model, &mut facts.hypervisor].into_iter().flatten();
    let lists = [&mut facts.counter_flags, &mut facts.boot_parameters]
        .into_iter()
        .chain(&mut facts.kernel_log)
        .flatten();
    let claimants = facts.claimed_hz.iter_mut().map(|(claimant, _)| claimant);
    singles.chain(lists).chain(claimants).chain([&mut facts.architecture]).for_each(clean);
}

/// The name of a line's kind, if the line is an observation of a kind that this version does not have.
pub fn unknown_kind(line: &str) -> Option<String> {
    let line: Value = serde_json::from_str(line).ok().filter(|line: &Value| line["at"].is_i64())?;
    let name = match &line["seen"] {
        Value::String(name) => name,
        Value::Object(content) if content.len() == 1 => content.keys().next()?,
        _ => return None,
    };
    let by_name_alone = ObservationKind::deserialize(StrDeserializer::new(name));
    matches!(by_name_alone, Err(NameError::Unknown)).then(|| text::excerpt(name))
}

/// Lets serde say whether it knows a kind's name, so that there is no second list of the kinds to keep up.
#[derive(Debug, thiserror::Error)]
enum NameError {
    #[error("the kind is unknown")]
    Unknown,
    #[error("the kind needs more than its name")]
    Known,
}

impl serde::de::Error for NameError {
    fn custom<T>(_: T) -> Self {
        Self::Known
    }

    fn unknown_variant(_: &str, _: &'static [&'static str]) -> Self {
        Self::Unknown
    }
}
