//! Random machines with random witnesses, sound and unsound. Every statement is held against the planted truth.

use fastrand::Rng;

use super::size;
use super::unsound::heard_by;
use crate::app::run::tests::*;
use crate::app::true_time::model::WitnessModel;
use crate::app::true_time::observation::WitnessKind;
use crate::counter::interval::RealInterval;
use crate::counter::units::{Nanos, SECOND};

const RATE_LIMIT_PPM: f64 = 500.0;
const TIME_LIMIT: f64 = 100e6;

struct Truth {
    raw_ppm: f64,
    monotonic_ppm: f64,
    first_offset: f64,
}

impl Truth {
    fn offsets(&self, until: Nanos) -> RealInterval {
        let last = self.first_offset + until as f64 * self.monotonic_ppm / 1e6;
        RealInterval::around(self.first_offset, 1e3).hull(RealInterval::around(last, 1e3))
    }
}

/// A server that is steadily wrong cannot be told from a wrong machine, so it comes with sound ones.
fn some_witnesses(random: &mut Rng, has_one: &mut [bool; 2]) -> String {
    let (ppm, offset) = (size(random, 3e3, 6e5), size(random, 3e8, 1e13));
    let (jitter, wild) = (size(random, 1e4, 1e7).abs(), size(random, 2e7, 2e9).abs());
    let company = if random.bool() { "ntp" } else { "ntp,ntp" };
    match random.u32(..11) {
        0 if !std::mem::replace(&mut has_one[0], true) => "rtc".into(),
        1 if !std::mem::replace(&mut has_one[1], true) => "chrony".into(),
        2 => "ptp".into(),
        3 => format!("ntp jitter={jitter}ns dispersion={jitter}ns"),
        4 => format!("ntp free-running rate={ppm}ppm offset={offset}ns"),
        5 => "ntp own-clock".into(),
        6 => format!("ntp jitter={wild}ns"),
        7 => format!("ptp rate={ppm}ppm"),
        8 => format!("ntp rate={ppm}ppm,{company}"),
        9 => format!("ntp offset={offset}ns,{company}"),
        _ => "ntp".into(),
    }
}

fn is_honest(model: &WitnessModel) -> bool {
    model.rate_ppm == 0.0 && model.offset == 0 && model.jitter <= model.dispersion && !model.is_free_running
}

fn false_statement(snapshot: &Snapshot, models: &[WitnessModel], truth: &Truth) -> Option<&'static str> {
    let has = |id| snapshot.findings.iter().any(|finding| finding.id() == id);
    let (true_time, offsets) = (&snapshot.true_time, truth.offsets(snapshot.now));
    let (is_raw_wrong, is_rate_wrong) =
        (truth.raw_ppm.abs() > RATE_LIMIT_PPM, truth.monotonic_ppm.abs() > RATE_LIMIT_PPM);
    let may_be_wrong_time = offsets.largest_size() > TIME_LIMIT;
    // Both lists are in the order of kinds, and of places within a kind.
    let pairs = || true_time.witnesses.iter().zip(models);
    let misses = |bounds: Option<RealInterval>, truth| bounds.is_some_and(|bounds| !bounds.overlaps(truth));
    let raw = RealInterval::around(truth.raw_ppm, 0.0);
    let has_honest =
        |kinds: &[WitnessKind]| models.iter().any(|model| is_honest(model) && kinds.contains(&model.kind));
    let has_honest_server = has_honest(&[WitnessKind::Ntp, WitnessKind::Chrony]);
    let has_steady_liar =
        models.iter().any(|model| !model.is_free_running && (model.rate_ppm != 0.0 || model.offset != 0));
    let figures =
        |id| wording::findings(snapshot).into_iter().find(|text| text.id == id).map(|text| text.figures);
    let between =
        |id, low, high| figures(id).map(|figures| RealInterval { low: figures[low], high: figures[high] });
    let rates = between(FindingId::WrongRate, "rate_low_ppm", "rate_high_ppm");
    let statements = [
        (snapshot.verdict == Verdict::Fail && !(is_raw_wrong && is_rate_wrong), "fails a sound machine"),
        (has(FindingId::WrongRate) && !is_raw_wrong && !is_rate_wrong, "a right rate is called wrong"),
        (has(FindingId::WrongTime) && !may_be_wrong_time, "a right time is called wrong"),
        (
            misses(rates, raw) && misses(rates, RealInterval::around(truth.monotonic_ppm, 0.0)),
            "the finding's rate",
        ),
        (
            misses(between(FindingId::WrongTime, "offset_low_ns", "offset_high_ns"), offsets),
            "the finding's offset",
        ),
        (
            has(FindingId::WitnessesDisagree)
                && models.iter().all(|model| is_honest(model) || model.is_free_running),
            "honest witnesses disagree",
        ),
        (true_time.yes() == Some(false) && !is_rate_wrong && !may_be_wrong_time, "a false no"),
        (true_time.yes() == Some(true) && is_rate_wrong, "a yes at a wrong rate"),
        (
            true_time.yes() == Some(true) && has_honest_server && offsets.least_size() > TIME_LIMIT,
            "a yes at a wrong time",
        ),
        (
            true_time.yes() == Some(true) && models.iter().all(|model| model.is_free_running),
            "a yes by a free-running server",
        ),
        (
            pairs().any(|(one, model)| {
                is_honest(model) && (misses(one.rate, raw) || misses(one.offset, offsets))
            }),
            "an honest witness's bounds",
        ),
        (
            pairs()
                .any(|(one, model)| is_honest(model) && model.kind == WitnessKind::Ntp && one.is_outvoted()),
            "an honest server is outvoted",
        ),
        (
            has_honest_server
                && !has_steady_liar
                && offsets.least_size() > 2.0 * TIME_LIMIT
                && !has(FindingId::WrongTime),
            "a wrong time is missed",
        ),
        (
            has_honest(&[WitnessKind::Chrony])
                && !has_steady_liar
                && truth.raw_ppm.abs() > 600.0
                && !has(FindingId::WrongRate),
            "a wrong rate is missed",
        ),
    ];
    statements.into_iter().find_map(|(is_false, what)| is_false.then_some(what))
}

#[test]
fn no_statement_on_true_time_is_false_whatever_the_witnesses() {
    // In fewer, chance decides whether each answer gets its share.
    let (mut answers, count) = ([0; 3], rounds(600).end.max(100));
    assert_none_wrong((0..count).filter_map(|seed| {
        let mut random = Rng::with_seed(seed);
        let mut sometimes =
            |least, most| if random.u32(..3) == 0 { size(&mut random, least, most) } else { 0.0 };
        let (raw_ppm, first_offset, any_slew) =
            (sometimes(10.0, 1e5), sometimes(1e6, 1e13), sometimes(10.0, 8e4));
        let slew = if seed % 7 == 0 { -raw_ppm } else { any_slew };
        let faults =
            format!("all:miscalibrated={raw_ppm}ppm all:slew={slew}ppm all:wall-offset={first_offset}ns");
        let mut has_one = [false; 2];
        let witnesses: Vec<_> =
            (0..random.u32(1..=3)).map(|_| some_witnesses(&mut random, &mut has_one)).collect();
        let duration = [CHECK_DURATION, 5 * SECOND, 12 * SECOND][random.usize(..3)];
        let scenario = Scenario { seed, duration, ..heard_by(&witnesses.join(","), &faults) };
        let snapshot = check(&scenario);
        answers[snapshot.true_time.yes().map_or(2, usize::from)] += 1;
        let truth = Truth { raw_ppm, monotonic_ppm: raw_ppm + slew, first_offset };
        let what = false_statement(&snapshot, &scenario.witnesses, &truth)?;
        Some(format!("seed {seed}, {duration} ns, {witnesses:?}, {faults}: {what}: {}", charges(&snapshot)))
    }));
    println!("no, yes, unknown: {answers:?}");
    assert!(answers.iter().all(|&given| given > count / 10), "{answers:?}");
}
