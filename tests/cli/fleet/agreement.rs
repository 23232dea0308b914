//! Whether the hosts of a fleet agree with each other, and keep the user's limits.

use serde_json::{Value, json};

use super::compare::{Folder, with};
use super::{column, run};

const WITNESSED: &str = "check --simulate true-time --cpus 0-1 --duration 1s";

/// A sound host's report, but with an NTP server for each offset, in milliseconds and good to half of one.
fn at_offsets(report: &Value, offsets: &[f64]) -> Value {
    let witness = |offset: &f64| {
        json!({"name": "ntp", "independent": true, "answering": true,
            "offset_low_ns": (offset - 0.5) * 1e6, "offset_high_ns": (offset + 0.5) * 1e6})
    };
    with(report, "/true_time/witnesses", offsets.iter().map(witness).collect())
}

fn files_with(fleet: &Value, id: &str) -> Vec<String> {
    let reports = fleet["reports"].as_array().unwrap().iter();
    let odd = reports.filter(|entry| column(&entry["reasons"], "id").contains(&id));
    let mut files: Vec<_> =
        odd.map(|entry| entry["file"].as_str().unwrap().replace("./", "").replace(".json", "")).collect();
    files.sort();
    files
}

#[test]
fn two_hosts_that_are_850_ms_apart_are_both_odd_and_the_worst_pair() {
    let folder = Folder::new();
    for (name, offset) in [("a", 400), ("b", -450)] {
        folder.run(&format!("{WITNESSED} --inject all:wall-offset={offset}ms --output {name}.json"));
    }
    let fleet = folder.run("compare a.json b.json --json").expect(1).json();
    assert_eq!(files_with(&fleet, "odd-time-offset"), ["a", "b"]);
    let pair = &fleet["time"]["worst_pair"];
    let [low, high] = ["low_ns", "high_ns"].map(|end| pair[end].as_f64().unwrap() / 1e6);
    assert!(pair["ahead"] == "a.json" && pair["behind"] == "b.json", "{pair}");
    assert!((845.0..=850.0).contains(&low) && (850.0..855.0).contains(&high), "{pair}");
}

#[test]
fn only_hosts_that_are_proved_apart_from_the_rest_are_odd() {
    let sound = run(&format!("{WITNESSED} --json")).expect(0).json();
    let mut random = fastrand::Rng::with_seed(1);
    let mut scattered = |reach: f64| Vec::from_iter((0..199).map(|_| (2.0 * random.f64() - 1.0) * reach));
    let cases: [(Vec<f64>, &[f64], &[usize]); 9] = [
        (scattered(0.5), &[20.0], &[0]),
        (scattered(5.0), &[-20.0], &[0]),
        (scattered(0.2), &[4.0, 1.5], &[0]),
        (scattered(5.0), &[], &[]),
        (vec![0.0], &[20.0], &[0]),
        (vec![0.0], &[2.0], &[]),
        (vec![0.0; 3], &[30.0, 30.0, 30.0], &[0, 1, 2]),
        (vec![50.0; 4], &[], &[]),
        (vec![50.0; 4], &[0.0], &[0]),
    ];
    for (rest, others, odd) in cases {
        let folder = Folder::new();
        for (kind, offsets) in [("rest", &rest[..]), ("other", others)] {
            for (index, &offset) in offsets.iter().enumerate() {
                folder.save(&format!("{kind}{index}"), at_offsets(&sound, &[offset]));
            }
        }
        let fleet = folder.run("compare . --json").expect((!odd.is_empty()).into()).json();
        let expected = Vec::from_iter(odd.iter().map(|index| format!("other{index}")));
        assert_eq!(files_with(&fleet, "odd-time-offset"), expected, "{others:?}");
        assert_eq!(fleet["groups"][0]["outliers"], odd.len());
        let all = || rest.iter().chain(others).copied();
        let spread = all().reduce(f64::max).unwrap() - all().reduce(f64::min).unwrap();
        let bound = fleet["time"]["worst_pair"]["high_ns"].as_f64().unwrap() / 1e6;
        assert!((bound - spread - 1.0).abs() < 1e-6, "{bound} for {spread}");
    }
}

#[test]
fn witnesses_that_disagree_widen_an_offset_and_a_host_without_one_is_named() {
    let (folder, sound) = (Folder::new(), run(&format!("{WITNESSED} --json")).expect(0).json());
    folder.save("agreed", at_offsets(&sound, &[0.0, 0.5]));
    folder.save("outvoted", at_offsets(&sound, &[0.0, 0.0, 70.0]));
    folder.save("split", at_offsets(&sound, &[0.0, 70.0]));
    folder.save("none", at_offsets(&sound, &[]));
    let far = at_offsets(&sound, &[70.0]);
    folder.save("own", with(&far, "/true_time/witnesses/0/independent", json!(false)));
    folder.save("lost", with(&far, "/true_time/witnesses/0/answering", json!(false)));
    let fleet = folder.run("compare . --json").expect(0).json();
    let reports = fleet["reports"].as_array().unwrap().iter();
    let bounds =
        reports.filter_map(|entry| entry["offset_low_ns"].as_f64().zip(entry["offset_high_ns"].as_f64()));
    assert_eq!(Vec::from_iter(bounds), [(0.0, 5e5), (-5e5, 5e5), (-5e5, 705e5)]);
    assert_eq!(fleet["time"]["without_witness"], json!(["./lost.json", "./none.json", "./own.json"]));
    assert!(
        fleet["time"]["worst_pair"]["high_ns"] == 71e6 && fleet["time"]["furthest_proved_pair"].is_null()
    );
    assert!(folder.run("compare .").out.contains("lost.json, none.json, own.json"));
}

#[test]
fn a_limit_fails_a_host_only_on_proof_and_passes_it_only_on_proof() {
    let folder = Folder::new();
    folder.run(&format!(
        "{WITNESSED} --inject all:wall-offset=20ms --inject all:stall=300ms@400ms --output a.json"
    ));
    folder.run("check --simulate kvm-clock --output unwitnessed.json").expect(0);
    for (arguments, code) in [
        ("a.json --max-time-error 10ms", 2),
        ("a.json --max-time-error 20ms", 3),
        ("a.json --max-time-error 30ms", 0),
        ("unwitnessed.json --max-time-error 1s", 3),
        ("a.json --max-stall 200ms", 2),
        ("a.json --max-stall 1s", 0),
        ("unwitnessed.json --max-stall 1ms", 3),
        ("a.json --max-read-cost 10ns", 2),
        ("a.json --max-read-cost 100ns", 0),
        ("--change unwitnessed.json a.json --max-stall 200ms", 2),
    ] {
        let found = folder.run(&format!("compare {arguments}"));
        assert_eq!(
            (found.code, found.out.contains("over-limit")),
            (code, code == 2),
            "{arguments}: {}",
            found.out
        );
    }
}

#[test]
fn the_page_has_the_verdict_the_outliers_and_charts_and_text_stays_text() {
    let sound = run(&format!("{WITNESSED} --json")).expect(0).json();
    for hosts in [2, 40] {
        let folder = Folder::new();
        (1..hosts).for_each(|index| folder.save(&format!("a{index}"), &sound));
        folder.save("<b>", with(&at_offsets(&sound, &[20.0]), "/label", json!("<script>")));
        let page = folder.run("compare . --format html").expect(1).out;
        for part in [
            "SIMULATED",
            "verdict warn",
            "&lt;b&gt;.json",
            "odd-time-offset",
            "Offset of",
            "Rate ",
            "Read cost",
        ] {
            assert!(page.contains(part), "{part} with {hosts} hosts");
        }
        assert!(!page.contains("<b>") && !page.contains("<script") && !page.contains("NaN"));
    }
}
