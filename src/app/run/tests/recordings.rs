use std::io::{Cursor, Read};

use crate::app::report::Report;
use crate::app::run::recording::reader::Replay;
use crate::app::run::settings::SourceKind;
use crate::app::run::tests::*;
use crate::counter::units::SECOND;

/// The bytes of a recorded check, and its report.
pub fn record(scenario: &Scenario) -> (Vec<u8>, Report) {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut engine) = (folder.path().join("recording"), start_check(scenario));
    engine.record(&path, false).unwrap();
    let report = Report::of(&engine.run(|_| true).unwrap());
    assert!(engine.finish());
    (std::fs::read(path).unwrap(), report)
}

pub fn replay(bytes: &[u8]) -> anyhow::Result<(Snapshot, Option<String>)> {
    let replay = Replay::read(Cursor::new(bytes.to_vec()))?;
    let header = replay.header.clone();
    let mut engine = Engine::new(Box::new(replay), header.settings, header.provenance);
    Ok((engine.run(|_| true)?, engine.notice().map(|notice| notice.to_string())))
}

pub fn unpacked(bytes: &[u8]) -> String {
    let mut text = String::new();
    flate2::read::MultiGzDecoder::new(bytes).read_to_string(&mut text).unwrap();
    text
}

#[test]
fn a_replay_differs_only_in_its_source() {
    for faults in
        ["", "1:drift=9ppm 2:glitch=1us/1ms", "1:starved", "all:suspend=1h@100ms all:clocksource=hpet@200ms"]
    {
        let (bytes, original) = record(&machine("0-3", faults));
        let edited = format!("\u{feff}{}", unpacked(&bytes).replace('\n', "\r\n\r\n"));
        for form in [&bytes[..], edited.as_bytes()] {
            let (snapshot, notice) = replay(form).unwrap();
            assert_eq!(
                Report::of(&snapshot).to_json(),
                Report { source: SourceKind::Replay, ..original.clone() }.to_json()
            );
            assert_eq!(notice, None);
        }
    }
}

#[test]
fn a_cut_anywhere_loses_under_a_second_and_says_so() {
    let bytes = record(&Scenario { duration: 4 * SECOND, ..machine("0-1", "") }).0;
    let mut reached = 0;
    for length in (400..bytes.len()).step_by(bytes.len() / 40) {
        for padding in [0, 4096] {
            let (snapshot, notice) = replay(&[&bytes[..length], &vec![0; padding]].concat()).unwrap();
            assert!(notice.unwrap().contains("cut short") && snapshot.verdict != Verdict::Fail);
            assert!((reached..reached + SECOND).contains(&snapshot.now), "{reached} to {}", snapshot.now);
            reached = snapshot.now;
        }
    }
    assert!(reached > 3 * SECOND);
}

#[test]
fn kinds_of_observation_from_a_later_version_are_skipped_counted_and_reported() {
    let (bytes, original) = record(&machine("0-1", "1:offset=1us"));
    let later =
        "{\"at\":5,\"seen\":{\"sundial\":{\"hour\":3}}}\n".repeat(2) + "{\"at\":6,\"seen\":\"eclipse\"}\n";
    let text = unpacked(&bytes).replacen('\n', &format!("\n{later}"), 1);
    let (snapshot, notice) = replay(text.as_bytes()).unwrap();
    let report = Report::of(&snapshot);
    assert_eq!((&report.findings, &report.incomplete), (&original.findings, &notice));
    assert!(notice.unwrap().contains("1 of kind 'eclipse', 2 of kind 'sundial'"));

    let damaged = replay(text.replace("sundial", "local").as_bytes()).unwrap_err();
    assert!(damaged.to_string().contains("line 2 is no observation"), "{damaged}");
}

#[test]
fn refusals_name_the_cause() {
    let (mut bytes, report) = record(&Scenario { duration: 2 * SECOND, ..machine("0-1", "") });
    let text = unpacked(&bytes);
    bytes[1_000] ^= 1;
    for (file, cause) in [
        (text.replace("\"version\":1", "\"version\":2").into_bytes(), "use a newer clockscope"),
        (text.replace("\"cpu\":1", "\"cpu\":9").into_bytes(), "CPUs or times that the run did not have"),
        (format!("My recording\n{text}").into_bytes(), "does not start with the header"),
        (report.to_json().into_bytes(), "it is a report"),
        (vec![b'x'; 5 << 20], "limit of 4 MiB"),
        (Vec::new(), "does not start with the header"),
        (bytes, "damaged"),
    ] {
        let error = replay(&file).map(|_| ()).unwrap_err();
        assert!(format!("{error:#}").contains(cause), "{cause}: {error:#}");
    }
}
