//! The section of a report on true time. Scripts depend on its keys: add to them, but change none.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::findings::estimate::WitnessEstimate;
use super::observation::WitnessKind;
use super::wording::witnesses;
use crate::app::base::document::Block;
use crate::app::base::gauges::{Gauges, billionths, flag, millionths};
use crate::app::base::section::null_because;
use crate::app::base::show;
use crate::app::host::observation::Ntp;
use crate::app::run::snapshot::Snapshot;
use crate::app::run::wording::answers::AnswerText;
use crate::counter::interval::RealInterval;

/// The system clocks against clocks that do not come from the counter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "TrueTime")]
pub struct TrueTimeSection {
    /// Every witness that the machine has or the user named, whether or not it could be used.
    pub witnesses: Vec<WitnessRow>,
}

/// Each interval includes the witness's own error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Witness")]
pub struct WitnessRow {
    pub name: WitnessKind,
    /// The server or the device, or where the kernel's figure comes from.
    pub address: String,
    /// False if its time may come from this machine's own clock, or it follows no other. It is then not counted.
    pub independent: bool,
    /// Whether it answered its latest request, with a time that can be believed.
    pub answering: bool,
    /// True if it was found unasked and has never replied, as with a chronyd that takes no commands.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub absent: bool,
    /// True if better witnesses, or more of them, contradict it. Its intervals are then likely wrong.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outvoted: bool,
    /// How much faster than true time MONOTONIC_RAW runs lies between these.
    pub rate_low_ppm: Option<f64>,
    pub rate_high_ppm: Option<f64>,
    /// How far wall time was ahead at the latest reply lies between these.
    pub offset_low_ns: Option<f64>,
    pub offset_high_ns: Option<f64>,
    /// Why it could not be used, or what to bear in mind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

null_because!(TrueTimeSection {} and witnesses);

null_because!(WitnessRow {
    rate_low_ppm, rate_high_ppm => "the witness gave no rate, or only one end of it: see its note";
    offset_low_ns, offset_high_ns => "the witness does not tell the time of day, or gave none: see its note";
});

impl TrueTimeSection {
    pub fn of(snapshot: &Snapshot) -> Self {
        Self { witnesses: snapshot.true_time.witnesses.iter().map(WitnessRow::of).collect() }
    }

    pub fn block(&self) -> Block {
        let fact = |row: &WitnessRow| (format!("Witness {}", row.name.name()), row.sentences());
        Block::Facts(self.witnesses.iter().map(fact).collect())
    }

    pub fn gauges(&self, gauges: &mut Gauges) {
        // The intervals of a witness that is not independent, or is outvoted, prove nothing, so no alert may rest on them.
        let mut family = |name, help, is_interval: bool, value: fn(&WitnessRow) -> Option<f64>| {
            let rows = self
                .witnesses
                .iter()
                .filter(|row| !row.absent && (!is_interval || (row.independent && !row.outvoted)));
            let series =
                rows.map(|row| (vec![("witness", row.name.name()), ("address", &row.address)], value(row)));
            gauges.family(name, help, series);
        };
        family("witness_up", "1 if the witness answered its latest request believably.", false, |row| {
            flag(row.answering)
        });
        family("witness_rate_low_ratio", "MONOTONIC_RAW runs fast by at least this share.", true, |row| {
            millionths(row.rate_low_ppm?)
        });
        family("witness_rate_high_ratio", "MONOTONIC_RAW runs fast by at most this share.", true, |row| {
            millionths(row.rate_high_ppm?)
        });
        family("witness_offset_low_seconds", "Wall time is ahead by at least this.", true, |row| {
            billionths(row.offset_low_ns?)
        });
        family("witness_offset_high_seconds", "Wall time is ahead by at most this.", true, |row| {
            billionths(row.offset_high_ns?)
        });
    }
}

impl WitnessRow {
    fn of(estimate: &WitnessEstimate) -> Self {
        // A clock that has stopped is a million ppm slow, so such an end is no bound.
        let ppm = |thousandths: f64| Some(thousandths / 1e3).filter(|ppm| ppm.is_finite() && *ppm > -1e6);
        Self {
            name: estimate.id.kind,
            address: estimate.id.address.clone(),
            independent: estimate.is_independent(),
            answering: estimate.is_answering(),
            absent: estimate.is_absent,
            outvoted: estimate.is_outvoted(),
            rate_low_ppm: estimate.rate.and_then(|rate| ppm((rate.low * 1e3).floor())),
            rate_high_ppm: estimate.rate.and_then(|rate| ppm((rate.high * 1e3).ceil())),
            offset_low_ns: estimate.offset.map(|offset| offset.low.floor()),
            offset_high_ns: estimate.offset.map(|offset| offset.high.ceil()),
            note: witnesses::note(estimate),
        }
    }

    pub fn rate_text(&self) -> Option<String> {
        let rate = RealInterval {
            low: self.rate_low_ppm.unwrap_or(f64::NEG_INFINITY),
            high: self.rate_high_ppm.unwrap_or(f64::INFINITY),
        };
        (rate != RealInterval::UNBOUNDED).then(|| witnesses::rate_range(rate))
    }

    pub fn offset_text(&self) -> Option<String> {
        Some(witnesses::offset_range(RealInterval { low: self.offset_low_ns?, high: self.offset_high_ns? }))
    }

    /// `192.0.2.1: rate -12 to +31 ppm; wall time within ±2 ms.`, and the note.
    pub fn sentences(&self) -> String {
        let figures = [
            self.rate_text().map(|rate| format!("rate {rate}")),
            self.offset_text().map(|offset| format!("wall time {offset}")),
        ];
        let figures = figures.into_iter().flatten().collect::<Vec<_>>().join("; ");
        let colon = if figures.is_empty() { "" } else { ": " };
        format!("{}{colon}{figures}. {}", self.address, self.note.as_deref().unwrap_or_default())
            .trim_end()
            .into()
    }
}

/// What the kernel says of its own synchronisation, as names and values.
pub fn synchronisation_facts(ntp: Ntp) -> [(String, String); 3] {
    let correction = format!("correcting by {} ppm", show::signed(ntp.correction_ppm));
    let state = match ntp.synchronized {
        true => {
            format!("synchronised to within {}, {correction}", show::bound(ntp.max_error_us as f64 * 1e3))
        }
        // chronyd tells the kernel that it is synchronised only if it has `rtcsync`.
        false if ntp.correction_ppm != 0.0 => format!("not marked synchronised, yet {correction}"),
        false => "not synchronised".into(),
    };
    let tai = match ntp.tai_offset_s {
        0 => "not set, so CLOCK_TAI gives UTC".into(),
        seconds => format!("{seconds} s"),
    };
    let leap = match ntp.pending_leap_s {
        0 => "none pending",
        1.. => "one will be inserted at midnight UTC",
        _ => "one will be deleted at midnight UTC",
    };
    [("NTP".into(), state), ("TAI offset".into(), tai), ("Leap second".into(), leap.into())]
}

pub fn answer_gauge(answers: &[AnswerText], gauges: &mut Gauges) {
    let answer = answers.iter().find(|answer| answer.id == "true-time");
    gauges.single(
        "true_time",
        "1 if witnesses show that the clocks keep true time, and 0 if they show that they do not.",
        answer.and_then(|answer| flag(answer.yes?)),
    );
}
