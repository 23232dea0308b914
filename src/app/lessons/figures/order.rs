//! Readings that come out in the wrong order, and why.

use serde::Deserialize;

use super::drawing::{Drawing, Picture, at, ranges, row, table};
use crate::app::base::chart::{Axis, Chart, Mark, Role, Shape};
use crate::app::base::show;
use crate::app::base::time_reader::TimeReader;
use crate::app::base::widgets::percent;
use crate::app::lessons::values::Time;
use crate::app::run::snapshot::Snapshot;
use crate::counter::units::{MICROSECOND, MILLISECOND};

/// About what it takes Linux to move a thread to another CPU, in nanoseconds.
pub const MIGRATION_TIME: f64 = 9_000.0;

/// A thread reads on CPU 1, is moved, and reads on CPU 0.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Migration {
    /// By how much CPU 1 is ahead.
    shift: Time<0, { 100 * MICROSECOND }>,
}

impl Migration {
    pub fn draw(&self) -> Drawing {
        const SHOWN: f64 = 20_000.0;
        const FIRST_READ_AT: f64 = 4_000.0;
        const LEAST_DISTANCE: f64 = 2_000.0;
        let (shift, second_read_at) = (self.shift.0 as f64, FIRST_READ_AT + MIGRATION_TIME);
        let (first, second) = (at(FIRST_READ_AT, FIRST_READ_AT + shift), at(second_read_at, second_read_at));
        // The chart keeps to the two readings, so that even close ones stand at different heights.
        let margin = 0.6 * (first.y - second.y).abs().max(LEAST_DISTANCE);
        let (bottom, top) = ((first.y.min(second.y) - margin).max(0.0), first.y.max(second.y) + margin);
        let counter =
            |ahead: f64| [bottom, top].map(|y| (y - ahead).clamp(0.0, SHOWN)).map(|x| at(x, x + ahead));
        let mut chart = Chart::new(
            "",
            Axis::linear((0.0, SHOWN), show::time).named("time that has really passed"),
            Axis::linear((bottom, top), show::time).named("counter, as a time"),
        );
        chart.line(Role::OtherData, counter(shift));
        chart.line(Role::Data, counter(0.0));
        for (role, read, cpu) in [(Role::OtherData, first, 1), (Role::Data, second, 0)] {
            chart.add(role, Shape::Dot(read));
            let place = at(read.x + 0.05 * SHOWN, read.y);
            chart.label(role, place, format!("CPU {cpu} reads {}", show::time(read.y)));
        }
        let (real, seen) = (show::time(MIGRATION_TIME), second.y - first.y);
        let outcome = match shift {
            0.0 => format!("The two counters lie on one line. The thread measures {real}, which is right."),
            _ if seen >= 0.0 => format!(
                "The thread measures {} in place of {real}. That is wrong, but it looks quite believable: a shift \
                smaller than the time of the move stays hidden.",
                show::time(seen)
            ),
            _ => format!(
                "The second reading is lower than the first. The thread measures {} in place of {real}: time seems to \
                have run backwards.",
                show::time(seen)
            ),
        };
        let key = "Each line is one CPU's counter, rising as time passes from left to right. The left dot is the thread's \
            first read, on CPU 1, and the right dot is its second, on CPU 0. The thread sees only the heights of the dots.";
        Drawing::model("a thread moves from CPU 1 to CPU 0", Picture::Chart(chart), outcome, key)
    }
}

/// When a load and the counter read after it really happen.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reordering {
    fenced: bool,
}

impl Reordering {
    pub fn draw(&self) -> Drawing {
        /// All in nanoseconds. Both counters show the true time.
        const LOAD_TIME: f64 = 80.0;
        const READ_TIME: f64 = 8.0;
        const THEIR_READ_AT: f64 = 30.0;
        const OUR_BARE_READ_AT: f64 = 2.0;
        let read_at = if self.fenced { LOAD_TIME } else { OUR_BARE_READ_AT };
        let gives = |nanos| format!("value: {}", show::number(nanos));
        let rows = [
            Some(row("theirs = published", 0.0..=LOAD_TIME, Role::OtherData, gives(THEIR_READ_AT))),
            self.fenced
                .then(|| row("_mm_lfence()", OUR_BARE_READ_AT..=LOAD_TIME, Role::Reference, "waits".into())),
            Some(row("mine = __rdtsc()", read_at..=read_at + READ_TIME, Role::Data, gives(read_at))),
        ];
        let mark = Mark {
            value: THEIR_READ_AT,
            name: "the other CPU reads and publishes".into(),
            role: Role::Chosen,
        };
        let outcome = match read_at < THEIR_READ_AT {
            true => {
                "The counter is read while the load is still under way. So `mine` is smaller than `theirs`, although it \
                comes later in the program: time seems to run backwards."
            }
            false => {
                "The fence holds the read back until the load has finished. So `mine` is larger than `theirs`, as the \
                order of the program promises."
            }
        };
        let key = "Each row is one line of the program, in the order in which it was written. Its bar shows when the core \
            really works on it. The upright line is the moment at which the other CPU reads the value that the load brings.";
        let axis = Axis::linear((0.0, 100.0), show::time).named("time");
        let picture = ranges(axis, rows.into_iter().flatten(), vec![mark]);
        Drawing::model("when each line really runs, at one tick to a ns", picture, outcome.into(), key)
    }
}

/// How often a machine's bare and fenced reads went backwards.
pub fn fences(snapshot: &Snapshot) -> Drawing {
    const READS: [(TimeReader, &str); 3] = [
        (TimeReader::Counter, "rdtsc alone"),
        (TimeReader::CounterAfterLoads, "lfence, then rdtsc"),
        (TimeReader::CounterOrdered, "lfence on both sides"),
    ];
    let order_of =
        |wanted| snapshot.reader_orders.iter().find(|(reader, _)| *reader == wanted).map(|(_, order)| order);
    let rows = READS.into_iter().filter_map(|(reader, name)| {
        let (order, cost) = (order_of(reader)?, snapshot.cost_of(reader).map(|cost| show::time(cost.median)));
        Some([
            name.into(),
            show::grouped(order.reads),
            percent(order.violations, order.reads),
            cost.unwrap_or_default(),
        ])
    });
    let shown = order_of(TimeReader::Counter).zip(order_of(TimeReader::CounterAfterLoads)).map(|(bare, fenced)| {
        let outcome = match (bare.violations, fenced.violations) {
            (0, 0) => "No read of either kind has gone backwards so far. That is no promise: another processor, or other code \
                around the read, may behave otherwise.",
            (_, 0) => "Reads without a fence went backwards, and those after a fence never did. That proves no shift: \
                it may be only the order of the instructions.",
            _ => "Even reads with fences went backwards, so the counters really differ. A fence puts instructions in order; \
                it cannot mend a shift.",
        };
        (table(["How the counter is read", ">Reads so far", ">Went backwards", ">Cost of one"], rows), outcome.into())
    });
    let key = "One CPU keeps publishing its counter. Another loads that value and then reads its own counter, in the way that \
        the row names. A read went backwards if it gave less than the value that was loaded before it.";
    Drawing::between_cpus(snapshot, "reads with and without a fence", shown, key)
}

/// Whether a machine's counter and its monotonic clock went backwards between CPUs.
pub fn system_clock(snapshot: &Snapshot) -> Drawing {
    let of_clock = snapshot.reader_orders.iter().find(|(reader, _)| *reader == TimeReader::MONOTONIC);
    let shown = of_clock.map(|(_, of_clock)| {
        let rows = [("The counter", &snapshot.order), ("CLOCK_MONOTONIC", of_clock)].map(|(name, order)| {
            [name.into(), show::grouped(order.reads), percent(order.violations, order.reads)]
        });
        let outcome = match (snapshot.order.violations, of_clock.violations) {
            (0, 0) => "Neither has gone backwards so far.",
            (_, 0) if snapshot.is_clock_made_from_counter() => "The counter went backwards, and the system clock has not been seen to so far.",
            (_, 0) => "The counter still goes backwards, but the system clock no longer comes from it.",
            _ if snapshot.is_clock_made_from_counter() => {
                "`CLOCK_MONOTONIC` goes backwards too, despite its name: the vDSO reads the counter of the CPU that it runs on."
            }
            _ => "`CLOCK_MONOTONIC` goes backwards, although it does not come from the counter.",
        };
        (table(["Read on one CPU, then on another", ">Reads so far", ">Went backwards"], rows), outcome.into())
    });
    let key = "A read went backwards if it gave less than one that another CPU had made before it.";
    Drawing::between_cpus(snapshot, "the counter and a system clock", shown, key)
}

/// A thread that reads on each of four CPUs in turn.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Chain {
    /// By how much each CPU is ahead of the one before it.
    shift: Time<{ -MILLISECOND }, MILLISECOND>,
    #[serde(default)]
    closed: bool,
}

impl Chain {
    pub fn draw(&self) -> Drawing {
        const FIRST_READING: f64 = 10.0 * MICROSECOND as f64;
        let path = if self.closed { &[0, 1, 2, 3, 0][..] } else { &[0, 1, 2, 3] };
        let reading = |(&cpu, moves): (&i64, u32)| {
            FIRST_READING + f64::from(moves) * MIGRATION_TIME + (cpu * self.shift.0) as f64
        };
        let readings: Vec<f64> = path.iter().zip(0..).map(reading).collect();
        let rows = path.iter().zip(&readings).enumerate().map(|(index, (cpu, &reading))| {
            let change = index.checked_sub(1).map(|before| reading - readings[before]);
            let remark = |change: f64| if change < 0.0 { "BACKWARDS" } else { "rose" };
            [
                format!("CPU {cpu}"),
                show::time((cpu * self.shift.0) as f64),
                show::time(reading),
                change.map(show::time).unwrap_or_default(),
                change.map_or("", remark).into(),
            ]
        });
        let outcome = match (readings.is_sorted(), self.shift.0) {
            (false, _) => "A reading fell, so the test has caught the shift.".into(),
            (true, 0) => "Every reading rose, and the counters do agree.".into(),
            (true, shift) => {
                format!(
                    "Every reading rose, so the test passes, although CPU 3 is {} off CPU 0.",
                    show::time(3.0 * shift as f64)
                )
            }
        };
        let key = "Each row is one read, in the order in which the thread makes them. Every move takes 9 µs. The second column \
            is the truth, which the test does not know: it sees only the readings and their changes.";
        let picture = table(["Read on", ">Really ahead by", ">Reading", ">Change", ""], rows);
        Drawing::model("one thread visits four CPUs", picture, outcome, key)
    }
}
