//! A mystery's kinds of fault, its truth and its marking, in words.

use super::answer::Part;
use super::case::{Case, Diagnosis, Kind};
use crate::app::base::show;

impl Kind {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::None => "Nothing is wrong. Stalls of some µs are normal.",
            Self::Shift => "A counter is ahead or behind by the same amount all along.",
            Self::Drift => "A counter runs at another rate, so its shift keeps growing.",
            Self::Jump => "A counter agrees at first, and then leaps.",
            Self::Stall => "A CPU stands still now and then, for a millisecond or more.",
            Self::Rate => "The system clocks are over 500 ppm off, by the witnesses.",
            Self::Step => "Wall time is set forwards or back, once.",
        }
    }

    /// What its screen shows of it.
    pub fn sign(self) -> &'static str {
        match self {
            Self::None => "Every interval holds zero, and no other screen shows a fault.",
            Self::Shift => "The interval leaves out zero, and its chart over time is level from the start.",
            Self::Drift => "The chart over time is a slope, and the CPU's row gives the rate.",
            Self::Jump => "The chart over time is at zero until the jump, and level after it.",
            Self::Stall => "The longest stall stands out, while the counters agree.",
            Self::Rate => "Both witnesses' intervals lie more than 500 ppm from zero.",
            Self::Step => "Wall time leaps once, while the counters agree.",
        }
    }
}

fn cpus(diagnosis: &Diagnosis) -> String {
    format!("CPU{} {}", if diagnosis.cpus.len() > 1 { "s" } else { "" }, diagnosis.cpus)
}

pub fn truth(case: &Case) -> String {
    let (truth, at) = (&case.truth, show::time(case.at as f64));
    let (size, cpus) = (show::with_sign(truth.size, |size| truth.kind.size_in_words(size)), cpus(truth));
    match truth.kind {
        Kind::None => "This machine has no fault.".into(),
        Kind::Shift => format!("The fault is a shift of {size} on {cpus}."),
        Kind::Drift => format!("The fault is a drift of {size} on {cpus}."),
        Kind::Jump => format!("The fault is a jump of {size} on {cpus}, at {at}."),
        Kind::Stall => format!("The fault is a stall of {} on {cpus}, every 3 s.", show::time(truth.size)),
        Kind::Rate => format!("The fault is the rate of the system clocks: {size}."),
        Kind::Step => format!("The fault is a step of wall time by {size}, at {at}."),
    }
}

pub fn marking(given: &Diagnosis, truth: &Diagnosis) -> String {
    let said = |part: &Part| match part {
        Part::Kind => given.kind.name().into(),
        Part::Cpus => cpus(given),
        Part::Size(kind) => kind.size_in_words(given.size),
    };
    let mistakes = given.mistakes(truth);
    let said = mistakes.iter().map(said).collect::<Vec<_>>().join(" and ");
    match mistakes[..] {
        [] => "You were right.".into(),
        [Part::Kind] => format!("You said {said}."),
        _ => format!("The kind was right, but you said {said}."),
    }
}
