//! The parameters that the user tries on the Conversion screen.

use super::report::Conversion;
use super::report::answer::Answer;
use super::request::{Goal, Impossible, Request};
use super::solve::ROUND_MODULI;
use crate::app::base::stepping::next_of;
use crate::app::calibration::report::CalibrationSection;
use crate::app::run::snapshot::Snapshot;
use crate::counter::conversion::{Converter, DEFAULT_MODULUS, Scheme};
use crate::counter::units::Nanos;
use crate::input::parse;

/// Counters in common use.
const USUAL_HZ: [u64; 12] = [
    32_768,
    3_579_545,
    14_318_180,
    19_200_000,
    24_000_000,
    54_000_000,
    512_000_000,
    1_000_000_000,
    2_100_000_000,
    2_599_998_971,
    3_333_000_000,
    4_500_000_000,
];
/// A typed whole number up to this is a bit shift, and a larger one a frequency.
const LARGEST_SHIFT: u32 = 64;
pub const NO_FREQUENCY: &str = "The frequency is not known yet. Press t to type one.";

#[derive(Clone, Debug, PartialEq)]
pub enum Frequency {
    /// Whatever the calibration says at the moment.
    Following,
    /// The calibration as it was when the user began to experiment, so that nothing moves unasked.
    Held(CalibrationSection),
    Typed(u64),
}

#[derive(Clone, Debug)]
pub struct Workbench {
    pub frequency: Frequency,
    scheme: Option<Scheme>,
    goal: Goal,
    /// Nanoseconds for each scheme, measured on this machine.
    pub costs: Vec<(Scheme, f64)>,
}

impl Default for Workbench {
    fn default() -> Self {
        Self {
            frequency: Frequency::Following,
            scheme: None,
            goal: Goal::Parameters { modulus: DEFAULT_MODULUS, shift: None },
            costs: Vec::new(),
        }
    }
}

impl Workbench {
    /// Goes back to the measured frequency and the usual parameters.
    pub fn reset(&mut self) {
        *self = Self { costs: std::mem::take(&mut self.costs), ..Self::default() };
    }

    fn calibration(&self, snapshot: &Snapshot) -> Option<CalibrationSection> {
        match &self.frequency {
            Frequency::Following => CalibrationSection::of(snapshot),
            Frequency::Held(calibration) => Some(calibration.clone()),
            Frequency::Typed(_) => None,
        }
    }

    /// `None` while no frequency is known.
    pub fn request(&self, snapshot: &Snapshot) -> Option<Request> {
        let hz = match self.frequency {
            Frequency::Typed(hz) => hz,
            _ => self.calibration(snapshot)?.hz.round() as u64,
        };
        Some(Request { hz, scheme: self.scheme, goal: self.goal })
    }

    pub fn answer(&self, snapshot: &Snapshot) -> Option<Result<Answer, Impossible>> {
        Some(Answer::to(self.request(snapshot)?, self.calibration(snapshot)))
    }

    pub fn section(&self, answer: &Answer) -> Conversion {
        let cost = |converter: &Converter| self.costs.iter().find(|(scheme, _)| *scheme == converter.scheme);
        answer.section(None, |converter| cost(converter).map(|&(_, nanos)| nanos))
    }

    fn hold_frequency(&mut self, snapshot: &Snapshot) {
        if let Some(calibration) = self.calibration(snapshot) {
            self.frequency = Frequency::Held(calibration);
        }
    }

    /// Takes over by hand from the solver, with the scheme that it found. Returns the modulus and the shift to go on from.
    fn by_hand(&mut self, snapshot: &Snapshot) -> (Nanos, Option<u32>) {
        self.hold_frequency(snapshot);
        if let Goal::Parameters { modulus, shift } = self.goal {
            return (modulus, shift);
        }
        let solved = self.request(snapshot).and_then(|request| request.converter().ok());
        self.scheme = solved.map(|solved| solved.scheme).or(self.scheme);
        (
            solved
                .filter(|solved| solved.scheme.has_modulus())
                .map_or(DEFAULT_MODULUS, |solved| solved.modulus),
            None,
        )
    }

    /// A range that was asked for still holds, and the solver keeps to this scheme.
    pub fn choose_scheme(&mut self, scheme: Scheme, snapshot: &Snapshot) {
        self.hold_frequency(snapshot);
        self.scheme = Some(scheme);
        if let Goal::Parameters { shift, .. } = &mut self.goal {
            *shift = None;
        }
    }

    pub fn step_scheme(&mut self, by: isize, snapshot: &Snapshot) {
        let solved = || Some(self.request(snapshot)?.converter().ok()?.scheme);
        self.choose_scheme(
            next_of(&Scheme::ALL, self.scheme.or_else(solved).unwrap_or_default(), by),
            snapshot,
        );
    }

    pub fn step_modulus(&mut self, by: isize, snapshot: &Snapshot) {
        let (modulus, _) = self.by_hand(snapshot);
        self.goal = Goal::Parameters { modulus: neighbour(&ROUND_MODULI, modulus, by > 0), shift: None };
    }

    pub fn step_frequency(&mut self, by: i32, snapshot: &Snapshot) {
        let hz = self.request(snapshot).map_or(0, |request| request.hz);
        self.frequency = Frequency::Typed(neighbour(&USUAL_HZ, hz, by > 0).max(USUAL_HZ[0]));
    }

    pub fn step_shift(&mut self, by: i32, snapshot: &Snapshot) {
        let (modulus, shift) = self.by_hand(snapshot);
        self.goal = Goal::Parameters { modulus, shift };
        let largest =
            || self.request(snapshot)?.converter().ok()?.formula.mult_and_shift().map(|(_, shift)| shift);
        let shift = shift.or_else(largest).map(|shift| shift.saturating_add_signed(by).min(LARGEST_SHIFT));
        self.goal = Goal::Parameters { modulus, shift };
    }

    /// Takes a typed value, and knows it by its unit: a frequency, a modulus, a shift, a scheme, or `RANGE within ERROR`.
    pub fn enter(&mut self, typed: &str, snapshot: &Snapshot) -> Result<(), String> {
        let typed = typed.trim().to_lowercase();
        let why = |error: parse::ValueError| error.to_string();
        if let Some((range, max_error)) = typed.split_once("within") {
            let (range, max_error) =
                (parse::duration(range).map_err(why)?, parse::AllowedError::read(max_error).map_err(why)?);
            let goal = Goal::Accuracy { range, max_error: max_error.over(range) };
            let hz = self.request(snapshot).ok_or("Type a frequency first.")?.hz;
            Request { hz, scheme: None, goal }.converter().map_err(|error| error.to_string())?;
            self.hold_frequency(snapshot);
            (self.scheme, self.goal) = (None, goal);
        } else if let Some(scheme) = Scheme::ALL.into_iter().find(|scheme| scheme.name() == typed) {
            self.choose_scheme(scheme, snapshot);
        } else if let Ok(shift @ ..=LARGEST_SHIFT) = typed.parse::<u32>() {
            let (modulus, _) = self.by_hand(snapshot);
            self.goal = Goal::Parameters { modulus, shift: Some(shift) };
        } else if typed.ends_with("hz") || typed.ends_with(|last: char| last.is_ascii_digit()) {
            self.frequency = Frequency::Typed(parse::hertz(&typed).map_err(why)?);
        } else {
            let modulus = parse::duration(&typed).map_err(why)?;
            self.by_hand(snapshot);
            self.goal = Goal::Parameters { modulus, shift: None };
        }
        Ok(())
    }
}

/// The next value above or below `current`, or `current` itself at the end.
fn neighbour<T: Copy + Ord>(rising: &[T], current: T, upward: bool) -> T {
    let mut values = rising.iter().copied();
    if upward { values.find(|&value| value > current) } else { values.rfind(|&value| value < current) }
        .unwrap_or(current)
}
