//! The answer to a request for a conversion, in the figures and sentences that `convert` and its screen share.

use super::{Conversion, SchemeSummary, Solved, budget};
use crate::app::base::show;
use crate::app::calibration::report::CalibrationSection;
use crate::app::conversion::budget::{ErrorBudget, ErrorSource, error_over};
use crate::app::conversion::request::{Goal, Impossible, Request};
use crate::app::conversion::solve;
use crate::counter::conversion::{Converter, DEFAULT_MODULUS};
use crate::counter::units::{DAY, HOUR, MICROSECOND, MILLISECOND, MINUTE, Nanos, SECOND, Ticks, YEAR};

pub struct Answer {
    pub request: Request,
    pub converter: Converter,
    /// The chosen converter among the other schemes.
    pub every_scheme: Vec<Converter>,
    /// Where the frequency came from, unless the user gave it.
    pub calibration: Option<CalibrationSection>,
}

impl Answer {
    pub fn to(request: Request, calibration: Option<CalibrationSection>) -> Result<Self, Impossible> {
        let converter = request.converter()?;
        Ok(Self { request, converter, every_scheme: request.every_scheme(converter), calibration })
    }

    pub fn budget_of(&self, converter: &Converter) -> Option<ErrorBudget> {
        Some(budget(converter, self.calibration.as_ref()?))
    }

    pub fn calibration_ppb(&self) -> Option<f64> {
        self.budget_of(&self.converter).map(|budget| budget.calibration_ppb)
    }

    fn solved(&self) -> Option<Solved> {
        let Goal::Accuracy { range, .. } = self.request.goal else { return None };
        Some(Solved { range_ns: range, worst_error_ns: self.converter.worst_error(range)? })
    }

    /// `cost` gives the nanoseconds that a converter takes on this machine.
    pub fn section(&self, ticks: Option<Ticks>, cost: impl Fn(&Converter) -> Option<f64>) -> Conversion {
        Conversion {
            schemes: self.every_scheme.iter().map(|other| SchemeSummary::of(other, cost(other))).collect(),
            solved: self.solved(),
            ..Conversion::of(&self.converter, ticks, self.calibration.as_ref())
        }
    }

    /// How well it converts, which error is the larger, and what would lessen it.
    pub fn summary(&self) -> String {
        let sentences = [Some(self.accuracy()), Some(self.larger_error()), self.better_modulus()];
        sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    fn accuracy(&self) -> String {
        let (converter, holds) = (&self.converter, show::time(self.converter.range()));
        let claim = match self.solved() {
            Some(Solved { range_ns, worst_error_ns }) => {
                format!(
                    "converts up to {} to within {}",
                    show::time(range_ns as f64),
                    show::bound(worst_error_ns)
                )
            }
            None if converter.error_ppb() == 0.0 => format!("is off by under 1 ns, for up to {holds}"),
            None => format!(
                "is off by {} ns a second, for up to {holds}",
                show::number(converter.error_ppb().abs())
            ),
        };
        format!("At {}, {} {claim}.", exact_frequency(converter.hz), converter.scheme.name())
    }

    fn larger_error(&self) -> String {
        let Some(budget) = self.budget_of(&self.converter) else {
            return "Nothing was calibrated, so that is rounding alone.".into();
        };
        let calibration = match self.solved() {
            Some(solved) => {
                format!("up to {}", show::bound(error_over(budget.calibration_ppb, solved.range_ns as f64)))
            }
            None => format!("±{} ns a second", show::number(budget.calibration_ppb)),
        };
        match budget.dominant() {
            ErrorSource::Rounding => format!("Rounding error dominates; calibration adds {calibration}."),
            ErrorSource::Calibration => format!("Calibration error dominates, and adds {calibration}."),
        }
    }

    /// Only where the user chose the modulus and left the shift alone, and rounding is the error that matters.
    fn better_modulus(&self) -> Option<String> {
        let Goal::Parameters { shift: None, .. } = self.request.goal else { return None };
        if self.budget_of(&self.converter).is_some_and(|budget| budget.dominant() == ErrorSource::Calibration)
        {
            return None;
        }
        let better = solve::better_modulus(&self.converter)?;
        let error = match better.error_ppb().abs() {
            0.0 => "builds up no error".into(),
            ppb => format!("errs least: {} ns a second", show::number(ppb)),
        };
        Some(format!("A modulus of {} {error}.", show::time(better.modulus as f64)))
    }
}

/// `24 MHz` if that loses no digit, and otherwise `2,599,998,971 Hz`.
pub fn exact_frequency(hz: u64) -> String {
    let is_round = hz.to_string().trim_end_matches('0').len() <= 3 && hz < 1_000_000_000_000;
    if is_round { show::frequency(hz as f64) } else { format!("{} Hz", show::grouped(hz)) }
}

/// The command line that makes the same request.
pub fn command(request: &Request) -> String {
    let scheme = request.scheme.map(|scheme| format!("--scheme {}", scheme.name()));
    let goal = match request.goal {
        Goal::Parameters { modulus, shift } => [
            (modulus != DEFAULT_MODULUS).then(|| format!("--modulus {}", exact_duration(modulus))),
            shift.map(|shift| format!("--shift {shift}")),
        ],
        Goal::Accuracy { range, max_error } => [
            Some(format!("--range {}", exact_duration(range))),
            Some(format!("--max-error {}", exact_duration(max_error))),
        ],
    };
    let flags = [scheme].into_iter().chain(goal).flatten();
    flags.fold(format!("clockscope convert --hz {}", request.hz), |line, flag| format!("{line} {flag}"))
}

/// As a flag takes it, in the largest unit that loses nothing.
fn exact_duration(nanos: Nanos) -> String {
    let units = [
        (YEAR, "y"),
        (DAY, "d"),
        (HOUR, "h"),
        (MINUTE, "min"),
        (SECOND, "s"),
        (MILLISECOND, "ms"),
        (MICROSECOND, "us"),
    ];
    let (size, unit) = units.into_iter().find(|(size, _)| nanos % size == 0).unwrap_or((1, "ns"));
    format!("{}{unit}", nanos / size)
}
