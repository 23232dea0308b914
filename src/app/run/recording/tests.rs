//! Recordings that do not fit their limit or their disk.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::dropped::{DropCause, DroppedStretch};
use super::{Header, Recorder, USUAL_LIMIT};
use crate::app::report::Report;
use crate::app::run::observation::{Observation, ObservationKind};
use crate::app::run::plan::LONG_SIMULATION_PERIOD;
use crate::app::run::settings::Incompleteness;
use crate::app::run::tests::*;
use crate::app::watch::watcher::Watch;
use crate::counter::units::{MILLISECOND, Nanos, SECOND};

const KIB: u64 = 1 << 10;

/// A folder with one recording, on a disk of which the test sets the size.
struct Disk {
    folder: tempfile::TempDir,
    size: Arc<AtomicU64>,
}

fn bytes_in(folder: &std::path::Path) -> u64 {
    // A copy may be renamed while the folder is listed.
    let files = fs::read_dir(folder).unwrap().filter_map(|entry| entry.ok()?.metadata().ok());
    let sizes: std::collections::BTreeMap<_, _> =
        files.map(|file| (std::os::unix::fs::MetadataExt::ino(&file), file.len())).collect();
    sizes.values().sum()
}

impl Disk {
    fn of(size: u64) -> Self {
        Self { folder: tempfile::tempdir().unwrap(), size: Arc::new(size.into()) }
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("recording")
    }

    /// Records a watch. `each_step` is told the time. Gives the result, and the most that was on the disk at any step.
    fn record(
        &self,
        scenario: &Scenario,
        seconds: Nanos,
        limit: u64,
        mut each_step: impl FnMut(Nanos),
    ) -> Recorded {
        let plan = Plan::Watch { duration: Some(seconds * SECOND), period: LONG_SIMULATION_PERIOD };
        let mut engine = start(scenario, plan, Scope::Everything);
        let (folder, size) = (self.folder.path().to_owned(), self.size.clone());
        let free = move |_: &fs::File| Some(size.load(Ordering::Relaxed).saturating_sub(bytes_in(&folder)));
        let header = Header::new(engine.evidence.settings, engine.evidence.provenance.clone());
        engine.recorder =
            Some(Recorder::on_disk(Box::new(free), &self.path(), false, limit, &header).unwrap());
        let mut most_bytes = 0;
        let snapshot = engine.run(|time| {
            each_step(time);
            most_bytes = most_bytes.max(bytes_in(self.folder.path()));
            true
        });
        let is_whole = engine.finish();
        assert_eq!(fs::read_dir(&self.folder).unwrap().count(), 1);
        Recorded { snapshot: snapshot.unwrap(), most_bytes, is_whole }
    }

    fn engine(&self) -> Engine {
        let settings = Engine::recorded_settings(&self.path()).unwrap();
        Engine::start(&Origin::Replay(self.path()), Plan::Explore, settings).unwrap()
    }

    fn replay(&self) -> Snapshot {
        self.engine().run(|_| true).unwrap()
    }

    fn observations(&self) -> Vec<Observation> {
        let text =
            std::io::read_to_string(flate2::read::MultiGzDecoder::new(fs::File::open(self.path()).unwrap()));
        text.unwrap().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }
}

struct Recorded {
    snapshot: Snapshot,
    most_bytes: u64,
    is_whole: bool,
}

fn within(limit: u64, cpus: &str, faults: &str, seconds: Nanos) -> (Disk, Snapshot) {
    let disk = Disk::of(u64::MAX);
    let recorded = disk.record(&machine(cpus, faults), seconds, limit, |_| ());
    assert!(recorded.is_whole && recorded.most_bytes <= limit, "{} bytes", recorded.most_bytes);
    (disk, recorded.snapshot)
}

fn dropped(snapshot: &Snapshot) -> &[DroppedStretch] {
    Incompleteness::dropped(&snapshot.incomplete)
}

fn is_kept(snapshot: &Snapshot, from: Nanos, until: Nanos) -> bool {
    dropped(snapshot).iter().all(|stretch| stretch.until <= from || stretch.from >= until)
}

/// The second and the microseconds of each step of a counter.
fn steps(snapshot: &Snapshot) -> Vec<(Nanos, i64)> {
    let ids = [Some(FindingId::CounterJump), Some(FindingId::CounterBackwards)];
    let steps = snapshot.events.iter().filter(|event| ids.contains(&event.id));
    steps.map(|event| (event.at / SECOND, (event.size_nanos.unwrap() / 1e3).round() as i64)).collect()
}

fn episode(cpu: i64, micros: i64, second: Nanos) -> String {
    format!("{cpu}:offset={micros}us@{second}s {cpu}:offset=-{micros}us@{}s ", second + 1)
}

#[test]
fn seven_faults_of_a_second_are_kept_with_their_sizes_and_the_quiet_around_them() {
    let faults: String = (1..=7).map(|day| episode(day % 4, 100 + 10 * day, 250 * day)).collect();
    let (disk, run) = within(768 * KIB, "0-3", &faults, 2_000);
    let replay = disk.replay();
    let expected = (1..=7).flat_map(|day| [(250 * day, 100 + 10 * day), (250 * day + 1, -100 - 10 * day)]);
    assert_eq!(steps(&replay), Vec::from_iter(expected));
    assert_eq!(charges(&replay), charges(&run));
    assert!(
        dropped(&replay).len() >= 6
            && dropped(&replay).iter().all(|stretch| stretch.cause == DropCause::Quiet)
    );
    assert!((1..=7).all(|day| is_kept(&replay, (250 * day - 9) * SECOND, (250 * day + 10) * SECOND)));

    let (mut engine, mut told) = (disk.engine(), Vec::new());
    let mut watch = Watch::new(&mut engine);
    while let Some(look) = watch.next_look(|| true).unwrap() {
        told.extend(look.news.into_iter().map(|item| item.event.severity));
    }
    assert!(told.len() >= 14 && told.iter().all(|&severity| severity == Severity::Fail), "{told:?}");
}

#[test]
fn a_replay_lists_exactly_what_is_missing_and_a_quiet_machine_still_passes() {
    let [(whole, _), (thinned, _)] = [USUAL_LIMIT, 128 * KIB].map(|limit| within(limit, "0-1", "", 400));
    let (replay, mut kept, mut expected) = (thinned.replay(), thinned.observations(), whole.observations());
    kept.retain(|observation| !matches!(observation.seen, ObservationKind::Dropped(_)));
    expected.retain(|observation| is_kept(&replay, observation.at, observation.at + 1));
    assert!(kept == expected, "{} of {}", kept.len(), expected.len());
    assert!(dropped(&whole.replay()).is_empty());

    let (report, [missing]) = (Report::of(&replay), dropped(&replay)) else {
        panic!("{:?}", replay.incomplete)
    };
    assert_eq!(report.verdict, Verdict::Pass, "{}", report.summary);
    assert!(report.incomplete.unwrap().contains("dropped time without a warning or failure"));
    let observed = report.observed.unwrap();
    assert!(missing.length() > 200 * SECOND && observed.longest_blind_ns >= missing.length());
    assert_eq!(observed.dropped.len(), 1);

    let mut part = thinned.engine();
    part.keep_only(Some(Moment::After(100 * SECOND)), None).unwrap();
    assert_eq!(dropped(&part.run(|_| true).unwrap()), [DroppedStretch { from: 100 * SECOND, ..*missing }]);
}

#[test]
fn nothing_is_concluded_across_a_dropped_stretch_that_the_run_did_not_find() {
    let cases = [
        // Each is harmless, and their sum would be a jump.
        "all:wall-step=600ms@60s all:wall-step=600ms@80s all:wall-step=600ms@100s",
        "all:suspend=1h@60s all:suspend=1h@90s",
        "all:stall=700ms@60s 1:stall=3s@90s",
        "all:clocksource=hpet@100s",
        "1:offset=5us",
        "1:drift=2ppm@100s",
        "1:offset=50us@100s",
        "all:wall-step=-3s@100s",
        "1:stuck@100s",
    ];
    assert_none_wrong(cases.into_iter().filter_map(|faults| {
        let (disk, run) = within(160 * KIB, "0-2", faults, 300);
        let replay = disk.replay();
        let is_right = !dropped(&replay).is_empty()
            && charges(&replay) == charges(&run)
            && replay.date_at(replay.now) == run.date_at(run.now)
            && replay.stalls.longest <= run.stalls.longest;
        (!is_right)
            .then(|| format!("{faults}: {} for {}; {:?}", charges(&replay), charges(&run), dropped(&replay)))
    }));
}

#[test]
fn of_more_faults_than_fit_the_first_the_largest_and_the_latest_are_kept() {
    let size = |number| if number == 12 { 900 } else { 100 };
    let faults: String = (1..=40).map(|number| episode(1, size(number), 12 * number)).collect();
    let replay = within(128 * KIB, "0-2", &faults, 490).0.replay();
    let found = steps(&replay);
    assert!([(12, 100), (144, 900), (480, 100)].iter().all(|step| found.contains(step)), "{found:?}");
    // One of three CPUs sits out each round, so the end of its fault may be seen over a second later.
    assert!(
        found.iter().all(|&(second, micros)| second % 12 < 3 && micros.abs() == size(second / 12)),
        "{found:?}"
    );
    let is_listed = |&number: &Nanos| {
        let at = 12 * number * SECOND + 500 * MILLISECOND;
        found.iter().any(|step| step.0 / 12 == number)
            || dropped(&replay)
                .iter()
                .any(|lost| lost.cause == DropCause::Faults && (lost.from..lost.until).contains(&at))
    };
    assert!(found.len() < 80 && (1..=40).all(|number| is_listed(&number)), "{:?}", dropped(&replay));
}

#[test]
fn a_small_disk_is_a_limit_and_is_never_filled() {
    let disk = Disk::of(300 * KIB);
    let recorded = disk.record(&machine("0-1", &episode(1, 100, 300)), 600, USUAL_LIMIT, |_| ());
    assert!(recorded.is_whole && recorded.most_bytes <= 150 * KIB, "{}", recorded.most_bytes);
    assert_eq!(steps(&disk.replay()), [(300, 100), (301, -100)]);
}

#[test]
fn a_disk_that_others_fill_costs_no_earlier_evidence_and_hides_no_failure() {
    for (fault_at, room_again_at, verdict) in
        [(20, 1_000, Verdict::Fail), (150, 1_000, Verdict::Inconclusive), (250, 160, Verdict::Fail)]
    {
        let disk = Disk::of(u64::MAX);
        let recorded = disk.record(&machine("0-1", &episode(1, 100, fault_at)), 300, USUAL_LIMIT, |time| {
            let is_full = (100..room_again_at).contains(&(time / SECOND));
            disk.size.store(if is_full { 0 } else { u64::MAX }, Ordering::Relaxed);
        });
        let report = Report::of(&disk.replay());
        assert!(!recorded.is_whole && recorded.snapshot.verdict == Verdict::Fail);
        assert_eq!(report.verdict, verdict, "{}", report.summary);
        assert!(
            verdict == Verdict::Fail || report.summary.contains("verdict was fail"),
            "{}",
            report.summary
        );
        let lost = &report.observed.unwrap().dropped[0];
        assert!(lost.cause == DropCause::NoRoom && (99.0..101.0).contains(&lost.from_s), "{lost:?}");
        assert_eq!(lost.until_s >= 300.0, room_again_at > 300, "{lost:?}");
    }
}

#[test]
fn a_file_that_has_taken_its_name_is_not_replaced() {
    let (disk, elsewhere) = (Disk::of(u64::MAX), tempfile::tempdir().unwrap());
    let moved = elsewhere.path().join("moved");
    let recorded = disk.record(&machine("0-1", ""), 200, 64 * KIB, |_| {
        if !moved.exists() {
            fs::rename(disk.path(), &moved).unwrap();
            fs::write(disk.path(), "precious").unwrap();
        }
    });
    assert!(!recorded.is_whole && moved.metadata().unwrap().len() <= 64 * KIB);
    assert_eq!(fs::read(disk.path()).unwrap(), b"precious");
}
