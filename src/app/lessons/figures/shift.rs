//! How ordered reads bound a shift. The counters of these models tick once a nanosecond.

use std::ops::RangeInclusive;

use serde::Deserialize;

use super::drawing::{Drawing, Picture, at, ranges, row, zero_and_truth};
use super::order::MIGRATION_TIME;
use crate::app::base::chart::{Axis, Chart, NamedRange, Role, Shape, span};
use crate::app::base::show;
use crate::app::lessons::values::{Time, Whole};
use crate::app::run::snapshot::Snapshot;
use crate::counter::units::MICROSECOND;

/// The least time that a value takes to another CPU, in nanoseconds.
const LEAST_LATENCY: f64 = 50.0;
const SEED: u64 = 4;
const AXIS_NAME: &str = "how far CPU 1 is ahead of CPU 0, in ns";

/// By how much CPU 1 is ahead of CPU 0.
type Shift = Time<{ -MICROSECOND }, MICROSECOND>;

fn interval_row(name: impl Into<String>, interval: RangeInclusive<f64>, role: Role) -> NamedRange {
    let low = if interval.start().is_finite() { show::signed(*interval.start()) } else { "?".into() };
    let figure = format!("{low} to {}", show::signed(*interval.end()));
    row(name, interval, role, figure)
}

fn role_of(interval: &RangeInclusive<f64>) -> Role {
    if interval.contains(&0.0) { Role::Good } else { Role::Bad }
}

fn against_the_truth(rows: impl IntoIterator<Item = NamedRange>, shift: f64, reach: f64) -> Picture {
    let axis = Axis::linear((-reach, reach), show::signed).named(AXIS_NAME);
    ranges(axis, rows, zero_and_truth("no shift", Some((shift, format!("{} ns", show::signed(shift))))))
}

/// The three reads of one probe, in time.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ThreeReads {
    shift: Shift,
}

impl ThreeReads {
    pub fn draw(&self) -> Drawing {
        /// Nanoseconds.
        const READS_AT: [f64; 3] = [0.0, 100.0, 200.0];
        const FIRST_READING: f64 = 1_000.0;
        let [first, middle, last] = READS_AT.map(|time| FIRST_READING + time);
        let middle = middle + self.shift.0 as f64;
        let values = (middle.min(first) - 20.0, middle.max(last + 100.0) + 20.0);
        let mut chart = Chart::new(
            "",
            Axis::linear((-10.0, 290.0), show::time).named("time that has really passed"),
            Axis::linear(values, show::number).named("value read"),
        );
        let reads = [at(READS_AT[0], first), at(READS_AT[1], middle), at(READS_AT[2], last)];
        [first, last].into_iter().for_each(|y| chart.add(Role::Reference, Shape::Level { y }));
        chart.line(Role::Reference, reads);
        for (read, (name, cpu)) in reads.into_iter().zip([("first", 0), ("middle", 1), ("last", 0)]) {
            let role = if cpu == 0 { Role::Data } else { Role::OtherData };
            chart.add(role, Shape::Dot(read));
            chart.label(
                role,
                at(read.x + 6.0, read.y),
                format!(" CPU {cpu}: {name} {} ", show::number(read.y)),
            );
        }
        let (low, high) = (middle - last, middle - first);
        let outcome = format!(
            "The shift is at least `middle - last` = {} and at most `middle - first` = {}. {}",
            show::signed(low),
            show::signed(high),
            if (low..=high).contains(&0.0) {
                "Zero lies between the two, so the counters may agree."
            } else {
                "Zero is ruled out, so a shift is proved."
            },
        );
        let key = "Time passes from left to right. Each dot is one read, and its height is the value that it gave. \
            While `middle` lies between the two dotted levels, the counters may agree.";
        Drawing::model(
            "the three reads of one probe, at one tick to a ns",
            Picture::Chart(chart),
            outcome,
            key,
        )
    }
}

/// The intervals of many probes, and their overlap.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Probes {
    count: Whole<1, 100_000>,
    shift: Shift,
    /// The mean of the delay that comes on top of the least latency.
    delay: Time<0, { 10 * MICROSECOND }>,
    #[serde(default)]
    one_way: bool,
}

impl Probes {
    /// Up to this many probes each get a row. Of more, only the first and those that set the bounds do.
    const MOST_ROWS: usize = 4;

    fn intervals(&self) -> Vec<RangeInclusive<f64>> {
        let (shift, mut random) = (self.shift.0 as f64, fastrand::Rng::with_seed(SEED));
        let mut latency = || (LEAST_LATENCY - self.delay.0 as f64 * (1.0 - random.f64()).ln()).floor();
        let probe = |_| {
            let (there, back) = (latency(), latency());
            (if self.one_way { f64::NEG_INFINITY } else { shift - back })..=shift + there
        };
        (0..self.count.0).map(probe).collect()
    }

    pub fn draw(&self) -> Drawing {
        let (all, shift) = (self.intervals(), self.shift.0 as f64);
        let best = |tightness: fn(&RangeInclusive<f64>) -> f64| {
            (0..all.len()).max_by(|&a, &b| tightness(&all[a]).total_cmp(&tightness(&all[b]))).unwrap_or(0)
        };
        let (best_low, best_high) = (best(|interval| *interval.start()), best(|interval| -interval.end()));
        let overlap = *all[best_low].start()..=*all[best_high].end();
        let is_shown =
            |index: &usize| all.len() <= Self::MOST_ROWS || [0, best_low, best_high].contains(index);
        let rows = (0..all.len()).filter(is_shown).map(|index| {
            interval_row(format!("Probe {}", show::grouped(index as u64 + 1)), all[index].clone(), Role::Data)
        });
        let name = format!("Overlap of {}", show::grouped(self.count.0));
        let rows =
            rows.chain((all.len() > 1).then(|| interval_row(name, overlap.clone(), role_of(&overlap))));
        let (low, high) = (show::signed(*overlap.start()), show::signed(*overlap.end()));
        let outcome = match (overlap.contains(&0.0), self.one_way) {
            (true, true) => format!(
                "The shift is at most {high} ns, but there is no lower bound. All of that could be delay, so no shift is proved."
            ),
            (false, true) => {
                format!("The shift is at most {high} ns. Zero is ruled out, so a shift is proved.")
            }
            (true, false) => format!(
                "The shift lies between {low} and {high} ns. Zero is still possible, so no shift is proved."
            ),
            (false, false) => format!(
                "The shift lies between {low} and {high} ns. Zero is ruled out, so a shift is proved."
            ),
        };
        let key = "Each bar is the interval that one probe gives for the shift, and the last is the part that all of them \
            share. An arrow means that a bar goes on beyond the picture. Of many probes, only the first is shown, and \
            those that gave the best lower and upper bound. A bar that does not touch the upright line proves a shift.";
        let reach = (3.0 * shift.abs()).max(8.0 * LEAST_LATENCY);
        Drawing::model(
            "the interval that each probe gives",
            against_the_truth(rows, shift, reach),
            outcome,
            key,
        )
    }
}

/// The narrowest interval that each method can give.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Methods {
    shift: Time<{ -100 * MICROSECOND }, { 100 * MICROSECOND }>,
}

impl Methods {
    pub fn draw(&self) -> Drawing {
        const FLOORS: [(&str, f64); 3] =
            [("switch", MIGRATION_TIME), ("cas", 2.0 * LEAST_LATENCY), ("stream", LEAST_LATENCY)];
        let shift = self.shift.0 as f64;
        let interval = |floor: f64| shift - floor..=shift + floor;
        let rows = FLOORS.map(|(name, floor)| {
            interval_row(
                format!("{name}, floor {}", show::time(floor)),
                interval(floor),
                role_of(&interval(floor)),
            )
        });
        let finders = FLOORS.into_iter().filter(|&(_, floor)| !interval(floor).contains(&0.0));
        let outcome = match &finders.map(|(name, _)| name).collect::<Vec<_>>()[..] {
            [] => "Every interval holds zero, so all three methods miss this shift.".into(),
            [one] => format!(
                "Only `{one}` rules out zero. The other two methods miss this shift, however long they run."
            ),
            [one, other] => {
                format!(
                    "Both `{one}` and `{other}` rule out zero. Only `switch`, the slowest, misses this shift."
                )
            }
            _ => "All three methods rule out zero, and so prove this shift.".into(),
        };
        let key = "Each bar is the narrowest interval that a method can ever give: the true shift, plus and minus the method's \
            floor. An arrow means that a bar goes on beyond the picture. A bar that does not touch the upright line proves the shift.";
        let reach = (2.0 * shift.abs()).max(5.0 * LEAST_LATENCY);
        Drawing::model(
            "the best that each method can do",
            against_the_truth(rows, shift, reach),
            outcome,
            key,
        )
    }
}

/// The intervals of a machine's CPUs: those that disagree first, and then as many others as fit.
pub fn measured(snapshot: &Snapshot) -> Drawing {
    const MOST_ROWS: usize = 4;
    let shifts = &snapshot.shifts;
    let mut cpus: Vec<_> = (shifts.per_cpu.iter().filter(|shift| shift.cpu != shifts.reference))
        .filter_map(|shift| {
            let interval = shift.interval?;
            // Rounded outwards, so that a bound stays a bound.
            Some((shift.cpu, snapshot.nanos(interval.low)?.floor()..=snapshot.nanos(interval.high)?.ceil()))
        })
        .collect();
    tiny_sort::stable::sort_by_key(&mut cpus, |(_, interval)| interval.contains(&0.0));
    let widest = span(cpus.iter().flat_map(|(_, interval)| [interval.start().abs(), interval.end().abs()]));
    let shown = widest.map(|(_, widest)| {
        let rows = (cpus.iter().take(MOST_ROWS))
            .map(|(cpu, interval)| interval_row(format!("CPU {cpu}"), interval.clone(), role_of(interval)));
        let name = format!("how far it is ahead of CPU {}, in ns", shifts.reference);
        let axis = Axis::linear((-1.2 * widest, 1.2 * widest), show::signed).named(name);
        let outcome = match &cpus[0] {
            (_, interval) if interval.contains(&0.0) => format!(
                "Every interval holds zero. No shift is proved, and none against CPU {} is larger than {}.",
                shifts.reference,
                show::bound(widest)
            ),
            (cpu, _) => format!("The interval of CPU {cpu} does not hold zero, so its shift is proved."),
        };
        (ranges(axis, rows, zero_and_truth("no shift", None)), outcome)
    });
    let key = "Each bar is the overlap of all the probes so far for one CPU. At most four CPUs are shown, and those that \
        disagree come first. The true shift lies somewhere on the bar, so a bar that does not touch the upright line proves a shift.";
    Drawing::between_cpus(snapshot, "the interval for each CPU's shift", shown, key)
}
