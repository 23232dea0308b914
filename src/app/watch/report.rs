//! The section of a report on what happened over time: the drift against the system clocks, and the events.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::evidence::{ClockDrift, is_telling};
use crate::app::base::collect::InsertAll;
use crate::app::base::document::Block;
use crate::app::base::gauges::Gauges;
use crate::app::base::id::{FindingId, Severity};
use crate::app::base::section::{null_because, outward};
use crate::app::base::show;
use crate::app::base::words::FindingText;
use crate::app::run::events::Event;
use crate::app::run::snapshot::Snapshot;
use crate::app::run::wording::{events, phrases};
use crate::counter::cpu_set::CpuSet;
use crate::counter::interval::RealInterval;
use crate::counter::units::{Nanos, SECOND};

/// The counter, calibrated once at the start, against the system clocks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Watch {
    pub clocks: Vec<ClockDriftRow>,
    /// The latest hundred, oldest first.
    pub events: Vec<EventRow>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Departure")]
pub struct ClockDriftRow {
    pub clock: String,
    /// How far the counter has run ahead.
    pub error_ns: f64,
    /// What a day at the present slope would add lies between these.
    #[serde(default)]
    pub projected_low_ns_per_day: Option<f64>,
    #[serde(default)]
    pub projected_high_ns_per_day: Option<f64>,
    /// Pairs of an averaging time in seconds and its Allan deviation.
    pub allan_deviation: Vec<(f64, f64)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Event")]
pub struct EventRow {
    /// When it was first seen, as in RFC 3339.
    #[serde(default)]
    pub time: Option<String>,
    /// The same from the start of the run, without any time asleep.
    pub at_s: f64,
    /// A finding's id where one fits.
    #[serde(default)]
    pub id: String,
    #[serde(default)]
    pub severity: Option<Severity>,
    /// Empty if it is about the whole machine.
    #[serde(default)]
    pub cpus: CpuSet,
    /// Below zero for a step back.
    #[serde(default)]
    pub size_ns: Option<f64>,
    pub what: String,
}

impl EventRow {
    pub fn of(snapshot: &Snapshot, event: &Event) -> Self {
        Self {
            time: snapshot.date_at(event.at).map(phrases::date),
            at_s: outward(event.at as f64 / SECOND as f64),
            id: events::event_id(event).into(),
            severity: Some(event.severity),
            cpus: event.cpus.clone(),
            size_ns: event.size_nanos.map(f64::round),
            what: events::event(snapshot, event),
        }
    }

    pub fn of_finding(snapshot: &Snapshot, finding: &FindingText, at: Nanos) -> Self {
        Self {
            time: snapshot.date_at(at).map(phrases::date),
            at_s: outward(at as f64 / SECOND as f64),
            id: finding.id.name().into(),
            severity: Some(finding.severity),
            cpus: finding.cpus.clone(),
            size_ns: None,
            what: finding.summary.trim_end_matches('.').into(),
        }
    }
}

impl ClockDriftRow {
    fn of(drift: &ClockDrift) -> Self {
        let in_seconds = drift.allan.iter().map(|&(tau, deviation)| (outward(tau / 1e9), deviation));
        Self {
            clock: drift.clock.name().into(),
            error_ns: outward(drift.now),
            projected_low_ns_per_day: drift.per_day.map(|nanos| nanos.low.floor()),
            projected_high_ns_per_day: drift.per_day.map(|nanos| nanos.high.ceil()),
            allan_deviation: in_seconds.filter(|(_, deviation)| deviation.is_finite()).collect(),
        }
    }

    pub fn per_day(&self) -> Option<RealInterval> {
        Some(RealInterval { low: self.projected_low_ns_per_day?, high: self.projected_high_ns_per_day? })
    }
}

null_because!(Watch {
    clocks => "the run was too short";
} and events);

null_because!(EventRow {
    time => "the recording has no date";
    size_ns => "it has no size in time, or the frequency is unknown";
});

impl Watch {
    pub fn of(snapshot: &Snapshot) -> Self {
        Self {
            clocks: snapshot.clock_drifts.iter().map(ClockDriftRow::of).collect(),
            events: snapshot.events.iter().map(|event| EventRow::of(snapshot, event)).collect(),
        }
    }

    /// For the overview. A run of under a second says nothing about a day.
    pub fn line(&self, duration_s: f64) -> Option<String> {
        let per_day = |row: &ClockDriftRow| {
            let nanos = row.per_day().filter(|&nanos| is_telling(nanos))?;
            Some(format!("{} against {}", phrases::per_day(nanos), row.clock))
        };
        let parts: Vec<_> = self.clocks.iter().take(2).filter_map(per_day).collect();
        (duration_s >= 1.0 && !parts.is_empty()).then(|| parts.join("; "))
    }

    /// For the overview, which has a line of its own for stalls.
    pub fn event_blocks(&self) -> Vec<Block> {
        let fact = |event: &EventRow| {
            let at = show::time_in_run((event.at_s * 1e9).round() as i64);
            (event.time.clone().unwrap_or_default(), format!("{at} in: {}", event.what))
        };
        let events: Vec<_> =
            self.events.iter().filter(|event| event.id != FindingId::Stall.name()).map(fact).collect();
        if events.is_empty() {
            Vec::new()
        } else {
            vec![Block::Heading("Events".into()), Block::Facts(events)]
        }
    }

    pub fn gauges(&self, gauges: &mut Gauges) {
        let latest: BTreeMap<_, _> =
            self.events.iter().map(|event| (event.id.as_str(), event.time.as_deref())).insert_all();
        let seconds =
            |time: Option<&str>| Some(time?.parse::<jiff::Timestamp>().ok()?.as_millisecond() as f64 / 1e3);
        gauges.family(
            "last_event_timestamp_seconds",
            "When an event of this kind last happened.",
            latest.into_iter().map(|(id, time)| (vec![("event", id)], seconds(time))),
        );
    }
}
