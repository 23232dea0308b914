//! One axis of a chart: its range, its scale and its labelled ticks.

use crate::app::base::show;
use crate::counter::units::{DAY, HOUR, MINUTE, SECOND};

/// A linear axis offers about this many ticks. Few of them fit in a small panel.
const WANTED_TICKS: f64 = 8.0;
/// On a linear axis, a value that is this many times smaller than the largest cannot be told from zero.
const MOST_LINEAR_RANGE: f64 = 30.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    Linear,
    Log,
    /// Linear within one unit of zero, and logarithmic beyond, either way.
    SignedLog,
    /// The same, with a unit of this size.
    SignedLogBeyond(f64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tick {
    pub value: f64,
    pub label: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    /// What is measured along it.
    pub name: String,
    pub scale: Scale,
    pub low: f64,
    pub high: f64,
    /// The most wanted first. Whoever draws them leaves out those that would collide.
    pub ticks: Vec<Tick>,
}

impl Axis {
    /// Those of `ticks` that lie outside the range are left out.
    pub fn new(
        scale: Scale,
        (low, high): (f64, f64),
        ticks: impl IntoIterator<Item = f64>,
        label: impl Fn(f64) -> String,
    ) -> Self {
        let inside = ticks.into_iter().filter(|value| (low..=high).contains(value));
        Self {
            name: String::new(),
            scale,
            low,
            high,
            ticks: inside.map(|value| Tick { value, label: label(value) }).collect(),
        }
    }

    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Labelled at round values.
    pub fn linear((low, high): (f64, f64), label: impl Fn(f64) -> String) -> Self {
        Self::new(
            Scale::Linear,
            (low, high),
            multiples(round_step((high - low) / WANTED_TICKS), low, high),
            label,
        )
    }

    /// Widened to hold zero. It is linear unless that would squash a value of the size of `detail`.
    pub fn through_zero((low, high): (f64, f64), detail: f64, label: impl Fn(f64) -> String) -> Self {
        let (range, unit) = ((low.min(0.0), high.max(0.0)), detail.max(1.0));
        let reach = high.max(-low);
        if reach <= MOST_LINEAR_RANGE * unit {
            return Self::linear(range, label);
        }
        let powers = (unit.log10().ceil() as i32..=reach.log10().floor() as i32).rev();
        let ticks = powers.flat_map(|power| [1.0, -1.0].map(|sign| sign * 10_f64.powi(power)));
        Self::new(Scale::SignedLogBeyond(unit), range, [0.0].into_iter().chain(ticks), label)
    }

    /// The nanoseconds since a run began, labelled as a clock would be. It is at least a second long.
    pub fn run_time(first: f64, last: f64) -> Self {
        let last = last.max(first + SECOND as f64);
        let rough = (last - first) / WANTED_TICKS;
        let on_a_clock = [
            5 * SECOND,
            15 * SECOND,
            30 * SECOND,
            MINUTE,
            5 * MINUTE,
            15 * MINUTE,
            30 * MINUTE,
            HOUR,
            3 * HOUR,
            6 * HOUR,
        ];
        let step = match on_a_clock.into_iter().map(|step| step as f64).find(|&step| step >= rough) {
            _ if rough <= 2.0 * SECOND as f64 => round_step(rough),
            Some(step) => step,
            None => round_step(rough / DAY as f64).max(1.0) * DAY as f64,
        };
        let label = |nanos: f64| {
            let (seconds, milliseconds) = ((nanos / 1e9 + 1e-6) as i64, (nanos / 1e6).round() as i64 % 1_000);
            if last <= show::LATE_IN_A_RUN as f64 || nanos == 0.0 {
                format!("{} s", show::number(nanos / 1e9))
            } else if first > last - first || step < MINUTE as f64 {
                // Three digits would not tell the ticks of a short, late stretch apart.
                let clock = format!(
                    "{}:{:02}:{:02}.{milliseconds:03}",
                    seconds / 3_600,
                    seconds / 60 % 60,
                    seconds % 60
                );
                clock.trim_end_matches('0').trim_end_matches('.').to_owned()
            } else {
                show::time(nanos)
            }
        };
        Self::new(Scale::Linear, (first, last), multiples(step, first, last), label).named("time in the run")
    }

    /// Widened to whole decades, and labelled at each.
    pub fn decades((low, high): (f64, f64), label: impl Fn(f64) -> String) -> Self {
        let first = low.log10().floor().clamp(-30.0, 30.0) as i32;
        let last = (high.log10().ceil().clamp(-30.0, 30.0) as i32).max(first + 1);
        let ticks = [last].into_iter().chain(first..last).map(|power| 10_f64.powi(power));
        Self::new(Scale::Log, (10_f64.powi(first), 10_f64.powi(last)), ticks, label)
    }

    /// The ticks to draw, each with its place: those that have one, and do not collide with a more wanted tick.
    pub fn fitting_ticks<P>(
        &self,
        place: impl Fn(&Tick) -> Option<P>,
        collide: impl Fn(&P, &P) -> bool,
    ) -> Vec<(P, &Tick)> {
        let mut kept: Vec<(P, &Tick)> = Vec::new();
        for (at, tick) in self.ticks.iter().filter_map(|tick| Some((place(tick)?, tick))) {
            if !kept.iter().any(|(other, _)| collide(&at, other)) {
                kept.push((at, tick));
            }
        }
        kept
    }

    /// Where a value lies: from 0 at the low end to 1 at the high end. One beyond an end lies at that end.
    pub fn place(&self, value: f64) -> f64 {
        let scaled = |value: f64| match self.scale {
            Scale::Linear => value,
            Scale::Log => value.max(f64::MIN_POSITIVE).ln(),
            Scale::SignedLog => value.asinh(),
            Scale::SignedLogBeyond(unit) => (value / unit).asinh(),
        };
        let place = (scaled(value) - scaled(self.low)) / (scaled(self.high) - scaled(self.low));
        if place.is_nan() { 0.5 } else { place.clamp(0.0, 1.0) }
    }
}

/// The least of 1, 2, 5, 10, 20 and so on, or of their tenths, that is at least `rough`.
fn round_step(rough: f64) -> f64 {
    let decade = 10_f64.powf(rough.log10().floor());
    decade * [1.0, 2.0, 5.0].into_iter().find(|factor| factor * decade >= rough).unwrap_or(10.0)
}

/// The multiples of `step` in a range: zero, then every fourth, every second, and the rest. So whichever fit are evenly spaced.
fn multiples(step: f64, low: f64, high: f64) -> Vec<f64> {
    if !step.is_normal() {
        return vec![low];
    }
    let first = (low / step).ceil() as i64;
    let mut counts: Vec<i64> =
        (first..=(high / step).floor() as i64).take(2 * WANTED_TICKS as usize).collect();
    tiny_sort::stable::sort_by_key(&mut counts, |count| std::cmp::Reverse(count.trailing_zeros()));
    counts.into_iter().map(|count| count as f64 * step).collect()
}

/// The least and the greatest of some values.
pub fn span(values: impl IntoIterator<Item = f64>) -> Option<(f64, f64)> {
    values
        .into_iter()
        .filter(|value| value.is_finite())
        .map(|value| (value, value))
        .reduce(|(low, high), (value, _)| (low.min(value), high.max(value)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis) -> Vec<String> {
        axis.ticks.into_iter().map(|tick| tick.label).collect()
    }

    #[test]
    fn ticks_are_round_and_the_coarsest_come_first() {
        assert_eq!(
            labels(Axis::linear((-47.0, 93.0), show::number)),
            ["0", "80", "-40", "40", "-20", "20", "60"]
        );
        assert_eq!(labels(Axis::run_time(0.0, 17.0 * MINUTE as f64)), ["0 s", "10 min", "5 min", "15 min"]);
        let late = 5.0 * HOUR as f64;
        assert_eq!(labels(Axis::run_time(late, late + 1.5e9))[..3], ["5:00:00", "5:00:00.8", "5:00:00.4"]);
        assert_eq!(labels(Axis::linear((3.0, 3.0), show::number)), ["3"]);
    }
}
