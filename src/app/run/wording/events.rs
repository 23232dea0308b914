//! Events, and the reasons why a run is incomplete, in words.

use super::findings;
use crate::app::base::id::FindingId;
use crate::app::base::show;
use crate::app::diagnosis::wording::counters;
use crate::app::run::engine::Notice;
use crate::app::run::event_log::EventKind;
use crate::app::run::events::{Event, Happening};
use crate::app::run::finding::Finding;
use crate::app::run::planting;
use crate::app::run::recording::dropped;
use crate::app::run::settings::Incompleteness;
use crate::app::run::snapshot::Snapshot;
use crate::app::stalls;
use crate::input::text;

/// The id of its finding, or else a name of its own.
pub fn event_id(event: &Event) -> &'static str {
    match event.kind {
        Happening::Logged(EventKind::Reset) => "reset",
        _ => event.id.map_or("faults-planted", FindingId::name),
    }
}

pub fn event(snapshot: &Snapshot, event: &Event) -> String {
    let sentence = match &event.kind {
        Happening::Logged(kind) => return logged(kind),
        Happening::Stalled(stall) => return stalls::wording::event(stall),
        Happening::FaultSeen(Finding::Counter(fault)) => counters::start_of(snapshot, fault),
        Happening::FaultSeen(finding) => findings::text(snapshot, finding).summary,
        Happening::FaultEnded(fault) => counters::end_of(snapshot, fault),
        Happening::Corrected { earlier, now } => {
            let instead = now.as_ref().map_or("Later probes do not bear it out".into(), |fault| {
                counters::start_of(snapshot, fault)
            });
            format!(
                "Correction of the line on {} for {}. {instead}",
                earlier.id().name(),
                earlier.cpus().phrase()
            )
        }
    };
    // Events are phrases. Only a word such as `CPU` keeps its capital.
    let mut phrase = sentence.trim_end_matches('.').to_owned();
    if phrase.as_bytes().get(1).is_some_and(|second| !second.is_ascii_uppercase()) {
        phrase[..1].make_ascii_lowercase();
    }
    phrase
}

fn logged(kind: &EventKind) -> String {
    match kind {
        EventKind::FaultsPlanted(faults) if faults.is_empty() => "faults removed".into(),
        EventKind::FaultsPlanted(faults) => format!("planted {}", planting::labels(faults).join(" ")),
        EventKind::Reset => "reset".into(),
        EventKind::CpusLeft(cpus) => format!("{} left", cpus.phrase()),
        EventKind::CpusJoined(cpus) => format!("{} joined", cpus.phrase()),
        EventKind::ClocksourceChanged { from, to } => format!("the clocksource changed from {from} to {to}"),
        EventKind::Resumed { slept } => format!("resumed after {} asleep", show::time(*slept as f64)),
        EventKind::ClockWentBack { reader, cpus, nanos } => {
            let place = if cpus.is_empty() { String::new() } else { format!(" between {}", cpus.phrase()) };
            format!("the {reader} clock went back by {}{place}", show::time(*nanos as f64))
        }
        EventKind::WallStep { nanos } => format!("wall time stepped by {}", show::time(*nanos)),
    }
}

impl std::fmt::Display for Notice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::RecordingStopped(error) => {
                write!(f, "Recording stopped early: {error}. What was written can be replayed.")
            }
            Self::ReplayFlawed(reasons) => f.write_str(&incomplete(reasons).unwrap_or_default()),
        }
    }
}

/// A sentence for each reason, or `None` if there is none.
pub fn incomplete<'a>(reasons: impl IntoIterator<Item = &'a Incompleteness>) -> Option<String> {
    let sentence = |reason: &Incompleteness| match reason {
        Incompleteness::Interrupted { after } => {
            format!("The run was interrupted after {}.", show::time(*after as f64))
        }
        Incompleteness::RecordingCutShort { after } => format!(
            "The recording was cut short after {}. Nothing that the run saw later is in it.",
            show::time(*after as f64)
        ),
        Incompleteness::Dropped(stretches) => dropped::sentences(stretches),
        Incompleteness::FaultNeverBegan(fault) => format!("The run ended before {fault} began."),
        Incompleteness::UnknownObservations(counts) => {
            let kinds: Vec<_> = counts
                .iter()
                .map(|(kind, count)| format!("{count} of kind '{}'", text::excerpt(kind)))
                .collect();
            format!(
                "The recording holds observations that this version does not know, and they were skipped: {}. A newer clockscope may find more.",
                kinds.join(", ")
            )
        }
    };
    reasons.into_iter().map(sentence).reduce(|all, more| format!("{all} {more}"))
}
