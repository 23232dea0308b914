//! What happens to a machine's time while a program runs.

use serde::Deserialize;

use super::drawing::{Drawing, Picture, at, bar, ranges};
use crate::app::base::chart::{Axis, Chart, Role, Shape};
use crate::app::base::show;
use crate::app::lessons::values::{Rate, Time};
use crate::counter::units::{DAY, HOUR, MILLISECOND, MINUTE};

const AN_HOUR: f64 = HOUR as f64;

/// Minutes, for one hour.
fn hour_axis() -> Axis {
    Axis::linear((0.0, 60.0), |minutes| format!("{minutes} min")).named("time that has really passed")
}

/// How far wall time moves from a counter that was tied to it once.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Correction {
    slew: Option<Rate>,
    step: Option<Time<{ -DAY }, DAY>>,
}

impl Correction {
    pub fn draw(&self) -> Drawing {
        const STARTS_AT_MINUTE: f64 = 20.0;
        /// The axis reaches at least so far either way, so that no correction looks like none.
        const LEAST_REACH: f64 = 10.0 * MILLISECOND as f64;
        let (slew_ppm, step) =
            (self.slew.map_or(0.0, |slew| slew.0), self.step.map_or(0.0, |step| step.0 as f64));
        let at_the_end = step + slew_ppm / 1e6 * (AN_HOUR - STARTS_AT_MINUTE * MINUTE as f64);
        let reach = 1.25 * at_the_end.abs().max(step.abs()).max(LEAST_REACH);
        let mut chart = Chart::new(
            "",
            hour_axis(),
            Axis::linear((-reach, reach), show::time).named("wall time minus your time"),
        );
        chart.line(
            Role::Data,
            [at(0.0, 0.0), at(STARTS_AT_MINUTE, 0.0), at(STARTS_AT_MINUTE, step), at(60.0, at_the_end)],
        );
        if step != 0.0 || slew_ppm != 0.0 {
            chart.add(Role::Reference, Shape::Upright { x: STARTS_AT_MINUTE, text: "NTP acts".into() });
        }
        let outcome = if step != 0.0 {
            format!(
                "Wall time changes by {} in an instant, and the counter knows nothing of it.",
                show::time(step)
            )
        } else if slew_ppm != 0.0 {
            format!(
                "Wall time now runs at another rate than your time. After 40 minutes the two are {} apart, and the gap keeps growing.",
                show::time(at_the_end.abs())
            )
        } else {
            "The line stays at zero. Without NTP, wall time and your time share the crystal's error, and so keep together.".into()
        };
        let key = "\"Your time\" is what a program gets by reading wall time once and then adding the converted ticks. \
            The line is wall time minus that. A slope is a difference in rate, and an upright piece is a step.";
        Drawing::model(
            "wall time against a time that is kept by the counter",
            Picture::Chart(chart),
            outcome,
            key,
        )
    }
}

/// What a counter shows after the machine has been stopped.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pause {
    RunsOn,
    Restarts,
    ChangesRate,
}

impl Pause {
    pub fn draw(self) -> Drawing {
        /// Minutes.
        const STOPS_AT: f64 = 25.0;
        const FIRST_READ_AT: f64 = 20.0;
        const SECOND_READ_AT: f64 = 50.0;
        /// A host of 3.9 GHz after one of 2.6 GHz.
        const NEW_RATE: f64 = 1.5;
        let (event, resumes_at, resumes_with, rate) = match self {
            Self::RunsOn => ("suspend", 40.0, 40.0, 1.0),
            Self::Restarts => ("suspend", 40.0, 0.0, 1.0),
            Self::ChangesRate => ("live migration", STOPS_AT, STOPS_AT, NEW_RATE),
        };
        let afterwards = |minute: f64| at(minute, resumes_with + rate * (minute - resumes_at));
        let y = Axis::linear((0.0, 80.0), |minutes| format!("{minutes} min")).named("counter, as a time");
        let mut chart = Chart::new("", hour_axis(), y);
        chart.line(Role::Data, [at(0.0, 0.0), at(STOPS_AT, STOPS_AT)]);
        chart.line(Role::Data, [afterwards(resumes_at), afterwards(60.0)]);
        chart.add(Role::Reference, Shape::Upright { x: STOPS_AT, text: event.into() });
        if resumes_at > STOPS_AT {
            chart.add(Role::Reference, Shape::Upright { x: resumes_at, text: "awake again".into() });
        }
        let (first, second) = (at(FIRST_READ_AT, FIRST_READ_AT), afterwards(SECOND_READ_AT));
        [first, second].into_iter().for_each(|read| chart.add(Role::Chosen, Shape::Dot(read)));
        let what = match self {
            Self::RunsOn => "The counter ran on, unread, while the machine slept.",
            Self::Restarts => "The counter lost its power and started again from zero.",
            Self::ChangesRate => "From minute 25 on, the counter runs 1.5 times as fast.",
        };
        let outcome = format!(
            "{what} The two reads, shown as dots, are really {} min apart, and the counter makes that {} min.",
            second.x - first.x,
            second.y - first.y
        );
        let key = "The line is the counter, converted to minutes with the frequency that it had at the start. It is missing \
            while the machine sleeps. A program reads the counter at the two dots, and subtracts their heights.";
        Drawing::model("a counter before and after a pause", Picture::Chart(chart), outcome, key)
    }
}

/// One long gap between two reads, as the counter and another clock saw it.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gap {
    stall: Option<Time<0, HOUR>>,
    jump: Option<Time<0, HOUR>>,
}

impl Gap {
    pub fn draw(&self) -> Drawing {
        /// Nanoseconds for one turn of the loop.
        const USUAL_GAP: f64 = 20.0;
        let [stall, jump] = [self.stall, self.jump].map(|size| size.map_or(0.0, |size| size.0 as f64));
        let (by_other_clock, by_counter) = (USUAL_GAP + stall, USUAL_GAP + stall + jump);
        let rows = [
            ("By this counter", by_counter, Role::Data),
            ("By another clock", by_other_clock, Role::OtherData),
        ]
        .map(|(name, gap, role)| bar(name, gap, role, show::time(gap)));
        let outcome = match (stall > 0.0, jump > 0.0) {
            (_, true) => format!(
                "The counter counted {} that the other clock did not. That time never passed, so this is a jump, and the counter is at fault.",
                show::time(jump)
            ),
            (true, false) => "Both clocks counted the gap, so the time really passed. This is a stall: the counter is right, \
                and the thread was not running."
                .into(),
            (false, false) => "Both clocks saw only the time for one turn of the loop.".into(),
        };
        let key = "Both bars measure the same gap between two reads of a loop. The upper one is all that the counter can tell \
            you. The lower one comes from a clock that does not depend on this counter.";
        let axis = Axis::linear((0.0, by_counter), show::time).named("length of the gap");
        Drawing::model("one gap, measured by two clocks", ranges(axis, rows, Vec::new()), outcome, key)
    }
}
