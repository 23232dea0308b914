//! Amounts of counter ticks, shown as ticks or as time.

use crate::app::base::chart::axis::Axis;
use crate::app::base::show;
use crate::counter::interval::Interval;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TickUnit {
    /// `None` shows ticks as they are.
    nanos_per_tick: Option<f64>,
}

impl TickUnit {
    pub const TICKS: Self = Self { nanos_per_tick: None };

    /// Time, once the frequency is known.
    pub const fn time(nanos_per_tick: Option<f64>) -> Self {
        Self { nanos_per_tick }
    }

    /// The amount in this unit, for a place on an axis.
    pub fn value(self, ticks: i64) -> f64 {
        self.real_value(ticks as f64)
    }

    /// The same for an amount that is no whole number of ticks.
    pub fn real_value(self, ticks: f64) -> f64 {
        ticks * self.nanos_per_tick.unwrap_or(1.0)
    }

    /// For a [`TickUnit::value`].
    pub fn label(self, value: f64) -> String {
        match self.nanos_per_tick {
            _ if value == 0.0 => "0".into(),
            Some(_) => show::time(value),
            None => show::number(value),
        }
    }

    pub fn signed_label(self, value: f64) -> String {
        show::with_sign(value, |value| self.label(value))
    }

    /// Never rounded towards zero.
    pub fn bound(self, ticks: i64) -> String {
        match self.nanos_per_tick {
            Some(_) => show::bound(self.value(ticks)),
            None => show::ticks(ticks),
        }
    }

    /// `±50 ns` for an interval that holds zero, and otherwise `+2 µs ±50 ns`, which says more than two ends that round alike.
    pub fn interval(self, interval: Interval) -> String {
        match interval.contains(0) {
            true => format!("±{}", self.bound(interval.largest_size())),
            false => {
                let (size, error) = self.size_and_error(self.value(interval.low), self.value(interval.high));
                format!("{size} {error}")
            }
        }
    }

    /// The middle of two values and how far it can be off, as `-900 ns` and `±210 ns`. Both are rounded to the second
    /// digit of the error, so that intervals which differ only by noise give one size.
    pub fn size_and_error(self, low: f64, high: f64) -> (String, String) {
        let digit = 10_f64.powf(((high - low) / 2.0).max(1.0).log10().floor() - 1.0);
        let size = (low.midpoint(high) / digit).round() * digit;
        let error = ((high - size).max(size - low) / digit).ceil() * digit;
        let error =
            if self.nanos_per_tick.is_some() { show::bound(error) } else { show::ticks(error.ceil() as i64) };
        (self.signed_label(size), format!("±{error}"))
    }

    pub fn name_axis(self, axis: Axis, name: &str) -> Axis {
        axis.named(if self.nanos_per_tick.is_some() { name.into() } else { format!("{name}, ticks") })
    }

    /// An axis that holds zero and these values. It turns logarithmic if it would otherwise squash a value of `detail`.
    pub fn axis(self, name: &str, (low, high): (f64, f64), detail: f64) -> Axis {
        self.name_axis(Axis::through_zero((low, high), detail, |value| self.signed_label(value)), name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_that_differ_by_noise_give_one_size_and_stay_inside_its_error() {
        let shown = [(-1_100, -696), (-1_104, -700)]
            .map(|(low, high)| TickUnit::time(Some(1.0)).interval(Interval { low, high }));
        assert_eq!(shown, ["-900 ns ±210 ns"; 2]);
    }
}
