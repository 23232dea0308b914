//! A profiler that samples a loop.

use serde::Deserialize;

use super::drawing::{Drawing, bar, ranges};
use crate::app::base::chart::{Axis, Role};
use crate::app::base::show;
use crate::app::cpi::{Period, sample_loop};
use crate::app::lessons::values::Whole;

/// The parts of the loop, and the cycles that each takes.
const PARTS: [(&str, u64); 3] = [("add", 10), ("multiply", 30), ("divide", 60)];
const SEED: u64 = 4;
/// A profile counts as right if no share is off by more than this many percentage points.
const TOLERATED_POINTS: f64 = 2.0;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sampling {
    samples: Whole<1, 100_000>,
    /// Cycles.
    period: Whole<1, 1_000_000_000>,
    #[serde(default)]
    randomised: bool,
}

impl Sampling {
    pub fn draw(&self) -> Drawing {
        let base = self.period.0.into();
        let period = if self.randomised { Period::randomised(base) } else { Period::fixed(base) };
        let shares = sample_loop(&PARTS.map(|(_, cycles)| cycles), period, self.samples.0, SEED);
        let percent =
            |name, share: f64, role| bar(name, 100.0 * share, role, format!("{:.1}%", 100.0 * share));
        let rows = PARTS.into_iter().zip(&shares).flat_map(|((name, _), share)| {
            [
                percent(format!("{name}: true share"), share.true_share, Role::OtherData),
                percent("  share of the samples".into(), share.sampled_share, Role::Data),
            ]
        });
        let worst = shares
            .iter()
            .map(|share| 100.0 * (share.sampled_share - share.true_share).abs())
            .fold(0.0, f64::max);
        let outcome = format!(
            "With {} the result is {}: the worst share is off by {worst:.1} percentage points (we allow {TOLERATED_POINTS} points).",
            show::counted(self.samples.0.into(), "sample"),
            if worst > TOLERATED_POINTS { "wrong" } else { "right" },
        );
        let key = "There is a pair of bars for each part of the loop. The upper bar is the share of the time that the part \
            really takes, and the lower bar is the share of the samples that landed in it. A good profiler makes them equal.";
        let axis = Axis::linear((0.0, 100.0), |share| format!("{share}%")).named("share");
        Drawing::model(
            "samples of a loop that takes 100 cycles",
            ranges(axis, rows, Vec::new()),
            outcome,
            key,
        )
    }
}
