//! How the lateness of sleeps is distributed.

use super::findings::{CallLateness, plain};
use super::observation::SleepCall;
use crate::app::base::chart::axis::{Axis, Scale, span};
use crate::app::base::chart::model::{Bar, Chart, Role, Shape};
use crate::app::base::show;

/// Where the bars start, so that one of a single sleep has a height.
const BELOW_ONE: f64 = 0.5;
/// Fewer sleeps than this have no shape.
const FEWEST_SLEEPS: u64 = 10;

/// Plain sleeps beside those without slack. Both scales are logarithmic, so that one very late sleep shows.
pub fn distribution(calls: &[CallLateness], whose: &str) -> Option<Chart> {
    let bars = |late: &CallLateness| -> Vec<_> {
        let bins = late.distribution.bins();
        bins.map(|(edges, count)| Bar { from: edges.start, to: edges.end, height: count as f64 }).collect()
    };
    let with_slack = bars(plain(calls).filter(|late| late.wakeups >= FEWEST_SLEEPS)?);
    let without =
        calls.iter().find(|late| late.call == SleepCall::NanosleepNoSlack).map(bars).unwrap_or_default();
    let all = || with_slack.iter().chain(&without);
    let (lateness, (_, tallest)) =
        (span(all().flat_map(|bar| [bar.from, bar.to]))?, span(all().map(|bar| bar.height))?);
    let counts = (0..19).map(|power| 10_f64.powi(power));
    let mut chart = Chart::new(
        format!("Lateness on {whose}"),
        Axis::decades(lateness, show::time).named("late by"),
        Axis::new(Scale::Log, (BELOW_ONE, tallest.max(10.0)), counts, |count| show::count(count as u64))
            .named("sleeps"),
    );
    for (role, bars, name) in [(Role::OtherData, without, "no slack"), (Role::Data, with_slack, "nanosleep")]
    {
        chart.add(role, Shape::Bars(bars));
        chart.explain(role, name);
    }
    Some(chart)
}
