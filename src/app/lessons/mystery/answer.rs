//! The learner's diagnosis: what is asked, what is taken for an answer, and how it is marked.

use super::case::{CPUS, Diagnosis, Kind};
use crate::input::parse;
use crate::input::text::excerpt;

/// A size counts as right within this share of the truth, since it may be read off a chart.
const SIZE_TOLERANCE: f64 = 0.25;

/// One of the questions that make up a diagnosis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Kind,
    Cpus,
    Size(Kind),
}

impl Part {
    pub fn question(self) -> String {
        match self {
            Self::Kind => {
                format!("Which kind of fault? Type one of: {}", Kind::ALL.map(Kind::name).join(" "))
            }
            Self::Cpus => "On which CPUs? Such as: 3   or: 1,4".into(),
            Self::Size(kind) if kind.is_rate() => "How large, to within a quarter? Such as: 50ppm".into(),
            Self::Size(Kind::Stall) => "How long is one stall, to within a quarter? Such as: 5ms".into(),
            Self::Size(_) => "How large, to within a quarter? Such as: 500ns   5us   50ms".into(),
        }
    }
}

impl Diagnosis {
    /// Takes the answer to one part, and returns the next part to ask for.
    pub fn take(&mut self, part: Part, typed: &str) -> Result<Option<Part>, String> {
        let typed = typed.trim().to_lowercase();
        match part {
            Part::Kind => {
                let kind = Kind::ALL.into_iter().find(|kind| kind.name() == typed);
                *self = Self::of(
                    kind.ok_or_else(|| format!("'{}' is none of the kinds below.", excerpt(&typed)))?,
                );
                Ok(match self.kind {
                    Kind::None => None,
                    kind if kind.has_cpus() => Some(Part::Cpus),
                    kind => Some(Part::Size(kind)),
                })
            }
            Part::Cpus => {
                let words = typed.split([' ', ',']).filter(|word| !["", "cpu", "cpus", "and"].contains(word));
                self.cpus =
                    words.collect::<Vec<_>>().join(",").parse().map_err(|error| format!("{error}."))?;
                match self.cpus.iter().all(|cpu| cpu < CPUS) {
                    true => Ok(Some(Part::Size(self.kind))),
                    false => Err(format!("This machine has CPUs 0 to {}.", CPUS - 1)),
                }
            }
            Part::Size(kind) => {
                // The screens group digits with commas, and the learner copies from them.
                let is_grouped = typed
                    .split(',')
                    .skip(1)
                    .all(|rest| rest.bytes().take_while(u8::is_ascii_digit).count() == 3);
                let typed = if is_grouped { typed.replace(',', "") } else { typed };
                let size = if kind.is_rate() {
                    parse::ppm(&typed)
                } else {
                    parse::signed_duration(&typed).map(|nanos| nanos as f64)
                };
                self.size = size.map_err(|error| format!("{error}."))?;
                Ok(None)
            }
        }
    }

    /// The parts that are wrong. With a wrong kind the others mean nothing. The sign of a size is not asked for.
    pub fn mistakes(&self, truth: &Self) -> Vec<Part> {
        if self.kind != truth.kind {
            return vec![Part::Kind];
        }
        let is_off = (self.size.abs() - truth.size.abs()).abs() > SIZE_TOLERANCE * truth.size.abs();
        [(self.cpus != truth.cpus).then_some(Part::Cpus), is_off.then_some(Part::Size(self.kind))]
            .into_iter()
            .flatten()
            .collect()
    }
}
