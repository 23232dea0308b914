//! The parameters that the user tries on the Conversion screen.

use super::audit::{self, Pair};
use super::report::Conversion;
use super::report::answer::Answer;
use super::request::{Goal, Impossible, Request};
use super::solve::ROUND_MODULI;
use super::typed::{LARGEST_SHIFT, Typed};
use crate::app::base::stepping::next_of;
use crate::app::calibration::report::CalibrationSection;
use crate::app::run::snapshot::Snapshot;
use crate::counter::conversion::{Converter, DEFAULT_MODULUS, Scheme};
use crate::counter::units::Nanos;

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
    /// The last conversion before the present request, to show what a key changed.
    pub previous: Option<Request>,
    /// Nanoseconds for each scheme, measured on this machine.
    pub costs: Vec<(Scheme, f64)>,
}

impl Default for Workbench {
    fn default() -> Self {
        Self {
            frequency: Frequency::Following,
            scheme: None,
            goal: Goal::Parameters { modulus: DEFAULT_MODULUS, shift: None },
            previous: None,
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

    /// Makes a change, and keeps the request that it replaces if that gave a conversion.
    fn change<T>(&mut self, snapshot: &Snapshot, edit: impl FnOnce(&mut Self) -> T) -> T {
        self.hold_frequency(snapshot);
        let before = self.request(snapshot);
        let outcome = edit(self);
        if before != self.request(snapshot) && before.is_some_and(|before| before.converter().is_ok()) {
            self.previous = before;
        }
        outcome
    }

    fn converter(&self, snapshot: &Snapshot) -> Option<Converter> {
        self.request(snapshot)?.converter().ok()
    }

    /// Takes over by hand from the solver or a given pair, with its scheme. Returns the modulus and the shift to go on from.
    fn by_hand(&mut self, snapshot: &Snapshot) -> (Nanos, Option<u32>) {
        let found = self.converter(snapshot);
        let parameters = match (self.goal, found) {
            (Goal::Parameters { modulus, shift }, _) => return (modulus, shift),
            (Goal::Audit(pair), _) => (DEFAULT_MODULUS, Some(pair.shift)),
            (_, Some(solved)) if solved.scheme.has_modulus() => (solved.modulus, solved.unusual_shift()),
            _ => (DEFAULT_MODULUS, None),
        };
        self.scheme = found.map(|found| found.scheme).or(self.scheme);
        parameters
    }

    /// A range that was asked for still holds, and so does a given pair if the scheme can take one.
    fn set_scheme(&mut self, scheme: Scheme) {
        self.scheme = Some(scheme);
        match &mut self.goal {
            Goal::Parameters { shift, .. } => *shift = None,
            Goal::Audit(_) if !audit::SCHEMES.contains(&scheme) => self.goal = Self::default().goal,
            _ => {}
        }
    }

    pub fn choose_scheme(&mut self, scheme: Scheme, snapshot: &Snapshot) {
        self.change(snapshot, |bench| bench.set_scheme(scheme));
    }

    pub fn step_scheme(&mut self, by: isize, snapshot: &Snapshot) {
        let present = self.scheme.or_else(|| Some(self.converter(snapshot)?.scheme));
        self.choose_scheme(next_of(&Scheme::ALL, present.unwrap_or_default(), by), snapshot);
    }

    /// A shift that was set by hand stays.
    pub fn step_modulus(&mut self, by: isize, snapshot: &Snapshot) {
        self.change(snapshot, |bench| {
            let (modulus, shift) = bench.by_hand(snapshot);
            bench.goal = Goal::Parameters { modulus: neighbour(&ROUND_MODULI, modulus, by > 0), shift };
        });
    }

    pub fn step_frequency(&mut self, by: i32, snapshot: &Snapshot) {
        let hz = self.request(snapshot).map_or(0, |request| request.hz);
        let next = neighbour(&USUAL_HZ, hz, by > 0).max(USUAL_HZ[0]);
        self.change(snapshot, |bench| bench.frequency = Frequency::Typed(next));
    }

    /// Back at the scheme's usual shift, the shift follows the modulus again.
    pub fn step_shift(&mut self, by: i32, snapshot: &Snapshot) {
        self.change(snapshot, |bench| {
            let (modulus, shift) = bench.by_hand(snapshot);
            bench.goal = Goal::Parameters { modulus, shift: None };
            let usual = bench.converter(snapshot).and_then(|usual| Some(usual.formula.mult_and_shift()?.1));
            let next = shift.or(usual).map(|shift| shift.saturating_add_signed(by).min(LARGEST_SHIFT));
            bench.goal = Goal::Parameters { modulus, shift: if next == usual { None } else { next } };
        });
    }

    /// Takes a typed value, and knows it by its unit or its first word.
    pub fn enter(&mut self, typed: &str, snapshot: &Snapshot) -> Result<(), String> {
        let typed = Typed::read(typed).map_err(|error| error.to_string())?;
        self.change(snapshot, |bench| bench.take(typed, snapshot))
    }

    fn take(&mut self, typed: Typed, snapshot: &Snapshot) -> Result<(), String> {
        let hz = self.request(snapshot).map(|request| request.hz).ok_or("Type a frequency first.");
        match (typed, self.goal) {
            (Typed::Frequency(hz), _) => self.frequency = Frequency::Typed(hz),
            (Typed::Scheme(scheme), _) => self.set_scheme(scheme),
            (Typed::Shift(Some(shift)), Goal::Audit(pair)) => self.goal = Goal::Audit(Pair { shift, ..pair }),
            (Typed::Shift(shift), _) => {
                self.goal = Goal::Parameters { modulus: self.by_hand(snapshot).0, shift }
            }
            (Typed::Modulus(modulus), _) => {
                self.goal = Goal::Parameters { modulus, shift: self.by_hand(snapshot).1 }
            }
            (Typed::Accuracy { range, max_error }, _) => {
                let goal = Goal::Accuracy { range, max_error };
                Request { hz: hz?, scheme: None, goal }.converter().map_err(|error| error.to_string())?;
                (self.scheme, self.goal) = (None, goal);
            }
            (Typed::Mult { mult, shift }, _) => {
                let pair = match shift {
                    Some(shift) => Pair { mult, shift },
                    None => Pair::with_likeliest_shift(mult, hz?),
                };
                self.scheme.take_if(|scheme| !audit::SCHEMES.contains(scheme));
                self.goal = Goal::Audit(pair);
            }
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
