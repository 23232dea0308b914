//! What witnesses say about the rate of the system clocks, beside the band of sound rates.

use serde::Deserialize;

use super::drawing::{Drawing, Picture, ranges, row};
use crate::app::base::chart::{Axis, Mark, NamedRange, Role};
use crate::app::base::show;
use crate::app::lessons::values::Rate;
use crate::app::run::snapshot::Snapshot;
use crate::app::true_time::findings::consensus::LARGEST_RATE_ERROR_PPM as LIMIT_PPM;
use crate::counter::interval::RealInterval;
use crate::counter::units::{MILLISECOND, Nanos, SECOND};

/// Good within the band, bad outside it, and neither across one of its edges.
fn ruling(ppm: RealInterval) -> Role {
    if ppm.least_size() > LIMIT_PPM {
        Role::Bad
    } else if ppm.largest_size() <= LIMIT_PPM {
        Role::Good
    } else {
        Role::Data
    }
}

fn rate_row(name: String, ppm: RealInterval) -> NamedRange {
    let figure = format!("{} to {}", show::signed(ppm.low.floor()), show::signed(ppm.high.ceil()));
    row(name, ppm.low..=ppm.high, ruling(ppm), figure)
}

/// The axis holds the band and `furthest`, with room to spare.
fn against_the_band(rows: impl IntoIterator<Item = NamedRange>, furthest: f64) -> Picture {
    let (low, high) = ((1.5 * furthest).min(-2.0 * LIMIT_PPM), (1.5 * furthest).max(4.0 * LIMIT_PPM));
    let axis = Axis::linear((low, high), show::signed).named("how fast the system clocks run, in ppm");
    let band = NamedRange {
        role: Role::Reference,
        ..rate_row("Sound rates".into(), RealInterval::around(0.0, LIMIT_PPM))
    };
    let edge = |value| Mark { value, name: show::signed_rate(value), role: Role::Chosen };
    ranges(axis, [band].into_iter().chain(rows), vec![edge(-LIMIT_PPM), edge(LIMIT_PPM)])
}

/// The interval that a witness gives for the rate of the system clocks, as the watch goes on.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Witness {
    /// By how much the system clocks run fast.
    rate: Rate,
}

impl Witness {
    pub fn draw(&self) -> Drawing {
        /// Of the time between two answers of a server across a network.
        const UNCERTAINTY: f64 = 10.0 * MILLISECOND as f64;
        /// What the server's own clock may be wrong by.
        const OWN_ERROR_PPM: f64 = 15.0;
        const WATCHES: [Nanos; 4] = [2 * SECOND, 5 * SECOND, 20 * SECOND, 60 * SECOND];
        let after = |watch: Nanos| {
            RealInterval::around(self.rate.0, 1e6 * UNCERTAINTY / watch as f64 + OWN_ERROR_PPM)
        };
        let name = |watch: Nanos| format!("After {}", show::time(watch as f64));
        let outcome = match WATCHES.into_iter().find(|&watch| ruling(after(watch)) != Role::Data) {
            Some(watch) if ruling(after(watch)) == Role::Bad => {
                format!("{} the whole interval is outside the band. That proves the rate wrong.", name(watch))
            }
            Some(watch) => {
                format!("{} the whole interval is inside the band. That proves the rate sound.", name(watch))
            }
            None => "Every interval crosses an edge of the band, so nothing is proved yet.".into(),
        };
        let key = "Each bar holds every rate that the witness's answers allow after that much time. The band of sound rates \
            lies between the upright lines. The bars shrink because the same 10 ms of uncertainty is spread over a longer baseline.";
        let picture = against_the_band(WATCHES.map(|watch| rate_row(name(watch), after(watch))), self.rate.0);
        Drawing::model("what a witness says about the rate", picture, outcome, key)
    }
}

/// The interval of each witness of a machine.
pub fn measured(snapshot: &Snapshot) -> Drawing {
    let true_time = &snapshot.true_time;
    let rates: Vec<_> = (true_time.witnesses.iter().filter(|one| one.is_independent()))
        .filter_map(|one| Some((one.id.kind.name(), one.rate.filter(|rate| rate.is_finite())?)))
        .collect();
    let outcome = match &true_time.rate.error {
        _ if rates.is_empty() => "No witness has given a rate, so nobody can tell whether it is true.",
        Some(error) if error.is_firm => {
            "The system clocks are proved wrong: their rate is outside the band, by more than one chip's word."
        }
        Some(_) => {
            "The witness and the system clocks disagree. It is only one chip, so you cannot tell yet which is wrong."
        }
        None if true_time.rate.is_within => "An interval lies inside the band, so the rate is sound.",
        None => "No interval is narrow enough to tell yet.",
    };
    let narrowest = rates.iter().map(|&(_, rate)| rate).min_by(|a, b| a.width().total_cmp(&b.width()));
    let rows = rates.into_iter().map(|(name, rate)| rate_row(format!("By {name}"), rate));
    let picture = against_the_band(rows, narrowest.map_or(0.0, RealInterval::middle));
    let key = "Each bar holds every rate that one witness's answers allow so far, so it shrinks as you watch. The band of \
        sound rates lies between the upright lines.";
    Drawing::measured(snapshot, "the rate, by each witness", Some((picture, outcome.into())), key)
}
