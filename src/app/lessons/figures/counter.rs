//! What the counter is, and what it counts.

use serde::Deserialize;

use super::drawing::{Drawing, bar, ranges, table};
use crate::app::base::chart::{Axis, Role};
use crate::app::base::show;
use crate::app::lessons::values::Frequency;
use crate::app::run::snapshot::Snapshot;
use crate::counter::units::{SECOND, elapsed};

/// Two readings of a machine's counter, beside the time.
pub fn readings(snapshot: &Snapshot) -> Drawing {
    let shown = snapshot.calibration().map(|calibration| {
        let (first, latest, hz) = (calibration.first, calibration.latest, calibration.estimate.hz);
        let seconds = format!("{:.3}", (latest.nanos - first.nanos) as f64 / SECOND as f64);
        let ticks = show::grouped(elapsed(first.ticks, latest.ticks));
        let rows = [
            ["First reading".into(), show::grouped(first.ticks), "0.000".into()],
            ["Latest reading".into(), show::grouped(latest.ticks), seconds.clone()],
            ["Difference".into(), ticks, seconds],
        ];
        let outcome =
            format!("This counter rises by about {} million ticks in each second.", show::number(hz / 1e6));
        (table(["", ">Value of the counter", ">Seconds, according to Linux"], rows), outcome)
    });
    let key = "The first row is the value that the counter had when this page was opened, and the second is its latest \
        value. Beside each is the time that Linux says has passed. Dividing the two differences gives the ticks in a second.";
    Drawing::measured(snapshot, "two readings of the counter", shown, key)
}

/// Cycles beside ticks, for one millisecond at each of three speeds.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cycles {
    /// Without it, the counter follows the core.
    counter: Option<Frequency>,
}

impl Cycles {
    pub fn draw(&self) -> Drawing {
        const SPEEDS: [(&str, f64); 3] = [("resting", 1e9), ("busy", 2.6e9), ("flat out", 4e9)];
        let in_a_millisecond = |name: String, hz: f64, role, unit: &str| {
            bar(name, hz / 1e3, role, format!("{} {unit:6}", show::number(hz / 1e3)))
        };
        let rows = SPEEDS.into_iter().flat_map(|(name, core_hz)| {
            let counter_hz = self.counter.map_or(core_hz, |counter| counter.0 as f64);
            [
                in_a_millisecond(
                    format!("Core {name}, {}", show::frequency(core_hz)),
                    core_hz,
                    Role::OtherData,
                    "cycles",
                ),
                in_a_millisecond("  its counter".into(), counter_hz, Role::Data, "ticks"),
            ]
        });
        let most = self.counter.map_or(0.0, |counter| counter.0 as f64).max(SPEEDS[2].1) / 1e3;
        let axis = Axis::linear((0.0, most), |count| format!("{}", count / 1e6))
            .named("millions in one millisecond");
        let outcome = match self.counter {
            Some(Frequency(hz)) => format!(
                "A millisecond is always {} ticks, so this counter is a clock. But a tick is anything from {} to {} cycles.",
                show::grouped(hz / 1_000),
                show::number(SPEEDS[0].1 / hz as f64),
                show::number(SPEEDS[2].1 / hz as f64),
            ),
            None => "Ticks and cycles are the same here. One millisecond can be one million ticks or four million, so \
                this counter is useless as a clock."
                .into(),
        };
        let key = "There is a pair of bars for each speed of the core. The upper bar counts the core's cycles in one \
            millisecond, and the lower bar counts the ticks in the same millisecond. A counter can serve as a clock \
            only if the three lower bars are equally long.";
        Drawing::model("cycles and ticks in one millisecond", ranges(axis, rows, Vec::new()), outcome, key)
    }
}
