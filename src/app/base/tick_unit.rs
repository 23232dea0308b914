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
    pub fn time(nanos_per_tick: Option<f64>) -> Self {
        Self { nanos_per_tick }
    }

    /// The amount in this unit, for a place on an axis.
    pub fn value(self, ticks: i64) -> f64 {
        ticks as f64 * self.nanos_per_tick.unwrap_or(1.0)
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
                format!("{} ±{}", self.signed_label(self.value(interval.middle())), self.half_width(interval))
            }
        }
    }

    pub fn half_width(self, interval: Interval) -> String {
        self.bound(interval.width() / 2 + 1)
    }

    pub fn name_axis(self, axis: Axis, name: &str) -> Axis {
        axis.named(if self.nanos_per_tick.is_some() { name.into() } else { format!("{name}, ticks") })
    }

    /// An axis that holds zero and these values. It turns logarithmic if it would otherwise squash a value of `detail`.
    pub fn axis(self, name: &str, (low, high): (f64, f64), detail: f64) -> Axis {
        self.name_axis(Axis::through_zero((low, high), detail, |value| self.signed_label(value)), name)
    }
}
