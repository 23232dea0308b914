//! The answer to a request for a conversion, in the figures and sentences that `convert` and its screen share.

use super::{Conversion, SchemeSummary, Solved, budget};
use crate::app::base::chart::Chart;
use crate::app::base::show;
use crate::app::calibration::report::CalibrationSection;
use crate::app::conversion::budget::{ErrorBudget, ErrorSource, error_over};
use crate::app::conversion::request::{Goal, Impossible, Request};
use crate::app::conversion::trade_off::AtShift;
use crate::app::conversion::{chart, solve};
use crate::counter::conversion::{Converter, DEFAULT_MODULUS, Scheme, multiplier};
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
        let section = Conversion::of(&self.converter, ticks, self.calibration.as_ref());
        let audited = if let Goal::Audit(pair) = self.request.goal { Some(pair) } else { None };
        Conversion {
            modulus_ns: if audited.is_some() { None } else { section.modulus_ns },
            exact_at_hz: audited.map(|pair| pair.exact_at_hz()),
            schemes: self.every_scheme.iter().map(|other| SchemeSummary::of(other, cost(other))).collect(),
            solved: self.solved(),
            ..section
        }
    }

    pub fn against_shift(&self) -> Option<Chart> {
        Some(chart::against_shift(&self.converter, AtShift::of(&self.converter)?))
    }

    /// `None` without a modulus to choose.
    pub fn against_modulus(&self, calibration_ppb: Option<f64>) -> Option<Chart> {
        match self.request.goal {
            Goal::Parameters { shift, .. } => chart::against_modulus(&self.converter, shift, calibration_ppb),
            Goal::Accuracy { .. } => {
                chart::against_modulus(&self.converter, self.converter.unusual_shift(), calibration_ppb)
            }
            Goal::Audit(_) => None,
        }
    }

    /// How well it converts, which error is the larger, and what would lessen it.
    pub fn summary(&self) -> String {
        let sentences =
            [Some(self.accuracy()), Some(self.larger_error()), self.better_modulus(), self.better_mult()];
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
        let subject = match self.request.goal {
            Goal::Audit(_) => "this pair",
            _ => converter.scheme.name(),
        };
        format!("At {}, {subject} {claim}.", exact_frequency(converter.hz))
    }

    /// Of a given pair: whether rounding explains its error, or else which frequency it was made for.
    fn better_mult(&self) -> Option<String> {
        let Goal::Audit(pair) = self.request.goal else { return None };
        let [down, nearest, up] = [Scheme::Single, Scheme::Kernel, Scheme::Wide]
            .map(|rounding| multiplier(rounding, self.request.hz, pair.shift));
        Some(match u128::from(pair.mult) {
            mult if mult == nearest => "No other mult does better at this shift.".into(),
            mult if mult == down || mult == up => format!("Rounded to nearest, mult would be {nearest}."),
            _ => format!(
                "It suits {}; for this frequency and shift, mult would be {nearest}.",
                show::frequency(pair.exact_at_hz())
            ),
        })
    }

    fn larger_error(&self) -> String {
        let Some(budget) = self.budget_of(&self.converter) else {
            let cause = if let Goal::Audit(_) = self.request.goal { "the pair's" } else { "rounding" };
            return format!("Nothing was calibrated, so that is {cause} alone.");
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
        Goal::Audit(pair) => [Some(format!("--mult {}", pair.mult)), Some(format!("--shift {}", pair.shift))],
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
