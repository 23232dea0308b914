//! A simulated witness as a scenario describes it: `KIND [SETTING]...`, as in `ntp offset=500ms jitter=2ms`.

use super::observation::WitnessKind;
use crate::counter::units::{Nanos, YEAR};
use crate::input::parse::{self, ValueError};

const SETTINGS: &str =
    "offset=, rate=, jitter=, dispersion= (ntp), free-running (ntp), own-clock (ntp) or named (ptp)";
const LARGEST_TIME: Nanos = 10 * YEAR;
const POSSIBLE_PPM: std::ops::RangeInclusive<f64> = -900_000.0..=9_000_000.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WitnessModel {
    pub kind: WitnessKind,
    /// How far it is ahead of true time at the start.
    pub offset: Nanos,
    /// How much faster than true time it runs.
    pub rate_ppm: f64,
    /// Each answer is off by up to this, either way.
    pub jitter: Nanos,
    /// What a server adds to the error that it states.
    pub dispersion: Nanos,
    /// A server that says that it has no source.
    pub is_free_running: bool,
    /// Such a server on this very machine, which serves its wall time.
    pub is_own_clock: bool,
    /// As if by a flag. Servers always are.
    pub is_named: bool,
}

/// A sound one.
impl From<WitnessKind> for WitnessModel {
    fn from(kind: WitnessKind) -> Self {
        Self {
            kind,
            offset: 0,
            rate_ppm: 0.0,
            jitter: 0,
            dispersion: 0,
            is_free_running: false,
            is_own_clock: false,
            is_named: kind == WitnessKind::Ntp,
        }
    }
}

impl std::str::FromStr for WitnessModel {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let mut words = text.split_whitespace();
        let mut model = Self::from(words.next().unwrap_or(text).parse::<WitnessKind>()?);
        for word in words {
            let (name, value) = word.split_once('=').unwrap_or((word, ""));
            let time = |parse: fn(&str) -> Result<Nanos, ValueError>| match parse(value)? {
                time if (-LARGEST_TIME..=LARGEST_TIME).contains(&time) => Ok(time),
                _ => Err(ValueError::new(word, "must be within 10y")),
            };
            match (name.to_lowercase().replace('_', "-").as_str(), value, model.kind) {
                ("offset", ..) => model.offset = time(parse::signed_duration)?,
                ("jitter", ..) => model.jitter = time(parse::duration)?,
                ("rate", ..) => {
                    model.rate_ppm = parse::ppm(value)?;
                    if !POSSIBLE_PPM.contains(&model.rate_ppm) {
                        return Err(ValueError::new(word, "must be from -90% to 900%"));
                    }
                }
                ("dispersion", _, WitnessKind::Ntp) => model.dispersion = time(parse::duration)?,
                ("free-running", "", WitnessKind::Ntp) => model.is_free_running = true,
                ("own-clock", "", WitnessKind::Ntp) => {
                    (model.is_free_running, model.is_own_clock) = (true, true)
                }
                ("named", "", WitnessKind::Ptp) => model.is_named = true,
                _ => {
                    return Err(ValueError::new(
                        word,
                        format!("is no setting of a witness of this kind; use {SETTINGS}"),
                    ));
                }
            }
        }
        Ok(model)
    }
}
