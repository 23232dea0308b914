//! How the stalls' lengths are distributed.

use super::findings::CpuStalls;
use super::observation::{LONG_STALL, StallSizes};
use crate::app::base::chart::axis::{Axis, Scale, span};
use crate::app::base::chart::model::{Bar, Chart, Role, Shape};
use crate::app::base::show;

/// Where the bars start, so that one of a single stall has a height.
const BELOW_ONE: f64 = 0.5;

/// For these CPUs together. Both scales are logarithmic, so that one long stall shows. `None` without a stall.
pub fn distribution<'a>(cpus: impl IntoIterator<Item = &'a CpuStalls>, whose: &str) -> Option<Chart> {
    let mut sizes = StallSizes::default();
    cpus.into_iter().for_each(|cpu| sizes.absorb(&cpu.sizes));
    let bars: Vec<_> =
        sizes.bins().map(|bin| Bar { from: bin.from, to: bin.to, height: bin.count as f64 }).collect();
    let (lengths, (_, tallest)) =
        (span(bars.iter().flat_map(|bar| [bar.from, bar.to]))?, span(bars.iter().map(|bar| bar.height))?);
    let mut chart = Chart::new(
        format!("Lengths of {} on {whose}", show::counted(sizes.count(), "stall")),
        Axis::decades(lengths, show::time).named("length"),
        Axis::new(
            Scale::Log,
            (BELOW_ONE, tallest.max(10.0)),
            (0..19).map(|power| 10_f64.powi(power)),
            |count| show::count(count as u64),
        )
        .named("stalls"),
    );
    let (long, short): (Vec<_>, _) = bars.into_iter().partition(|bar| bar.from.round() >= LONG_STALL as f64);
    if !long.is_empty() {
        chart.explain(Role::Doubtful, format!("over {}", show::time(LONG_STALL as f64)));
    }
    chart.add(Role::Data, Shape::Bars(short));
    chart.add(Role::Doubtful, Shape::Bars(long));
    Some(chart)
}
