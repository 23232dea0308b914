//! What the system clocks cost, and how finely they move.

use serde::Deserialize;

use super::drawing::{Drawing, Picture, at, bar, ranges};
use crate::app::base::chart::{Axis, Chart, Role, span};
use crate::app::base::show;
use crate::app::base::time_reader::TimeReader;
use crate::app::cost;
use crate::app::cost::evidence::{Path, ReadCost};
use crate::app::lessons::values::Time;
use crate::app::run::snapshot::Snapshot;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{MICROSECOND, MILLISECOND, Nanos};

/// A longer list must repeat a clock.
const MOST_CLOCKS: usize = 32;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Costs {
    clocks: Vec<TimeReader>,
}

/// As a C program would name it.
fn name_in_c(reader: TimeReader) -> String {
    match reader {
        TimeReader::System(clock) => format!("CLOCK_{}", clock.name().to_uppercase().replace('-', "_")),
        TimeReader::Syscall(_) => "a forced system call".into(),
        other => other.to_string(),
    }
}

impl Costs {
    pub fn draw(&self, snapshot: &Snapshot) -> Drawing {
        let costs: Vec<&ReadCost> =
            self.clocks.iter().take(MOST_CLOCKS).filter_map(|&clock| snapshot.cost_of(clock)).collect();
        let longest = span(costs.iter().map(|cost| cost.median));
        let shown = longest.zip(snapshot.cost_of(TimeReader::MONOTONIC)).map(|((_, longest), monotonic)| {
            let rows = costs.iter().map(|cost| {
                bar(
                    name_in_c(cost.reader),
                    cost.median,
                    cost::chart::role(cost.path),
                    show::time(cost.median),
                )
            });
            let coarse =
                costs.iter().find(|cost| cost.reader == TimeReader::System(SystemClock::MonotonicCoarse));
            let saving = coarse.map(|coarse| {
                format!(" The coarse clock saves {}.", show::time(monotonic.median - coarse.median))
            });
            let saving = saving.unwrap_or_default();
            let outcome = format!(
                "The clocksource is `{}`. A read of `CLOCK_MONOTONIC` takes {}, and {}.{saving}",
                snapshot.host.facts.clocksource.clone().map_or("unknown".into(), String::from),
                show::time(monotonic.median),
                if monotonic.path == Path::Syscall {
                    "needs a system call"
                } else {
                    "is answered by the vDSO"
                },
            );
            (
                ranges(Axis::linear((0.0, longest), show::time).named("time for one read"), rows, Vec::new()),
                outcome,
            )
        });
        let key = "Each bar is the usual time that one read takes, so shorter is better. A name that starts with `CLOCK_` \
            is read by `clock_gettime`. If such a bar is about as long as a forced system call, the vDSO is not helping.";
        Drawing::measured(snapshot, "the cost of reading the time", shown, key)
    }
}

/// A clock's value over a few milliseconds, and what it makes of a short job.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resolution {
    resolution: Time<1, { 10 * MILLISECOND }>,
}

impl Resolution {
    pub fn draw(&self) -> Drawing {
        const SHOWN: Nanos = 12 * MILLISECOND;
        const JOB: Nanos = 700 * MICROSECOND;
        const POINTS: Nanos = 600;
        let resolution = self.resolution.0;
        let reading = |time: Nanos| time - time % resolution;
        let axis = |name| Axis::linear((0.0, SHOWN as f64), show::time).named(name);
        let mut chart = Chart::new("", axis("time that has really passed"), axis("what the clock says"));
        let times = (0..POINTS).map(|index| index * SHOWN / POINTS);
        chart.line(Role::Data, times.map(|time| at(time as f64, reading(time) as f64)));
        let (least, job) = (reading(JOB), show::time(JOB as f64));
        let outcome = match least == JOB {
            true => format!("The line is straight. A job that takes {job} is measured as {job}."),
            false => format!(
                "The clock stands still, then moves by {} at once. A job that takes {job} is measured as either {} or {}, \
                depending on when it starts.",
                show::time(resolution as f64),
                show::time(least as f64),
                show::time((least + resolution) as f64),
            ),
        };
        let key = "Time passes from left to right, and the height of the line is what the clock says at that moment. \
            A perfect clock gives a straight diagonal. Wherever the line is flat, two reads give the same value.";
        Drawing::model("what a clock says as time passes", Picture::Chart(chart), outcome, key)
    }
}
