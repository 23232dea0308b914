use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{FAULTY, HEALTHY, Outcome, column, in_project, run, run_in};

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With `count` copies of a healthy machine's report, which it also returns.
    fn of_healthy(count: usize) -> (Self, Value) {
        let (folder, report) = (Self::new(), run(&format!("{HEALTHY} --json")).expect(0).json());
        (0..count).for_each(|index| folder.save(&format!("a{index}"), &report));
        (folder, report)
    }

    pub fn save(&self, name: &str, content: impl ToString) {
        fs::write(self.0.path().join(format!("{name}.json")), content.to_string()).unwrap();
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        run_in(self.0.path(), arguments)
    }
}

pub fn with(report: &Value, pointer: &str, value: Value) -> Value {
    let mut changed = report.clone();
    *changed.pointer_mut(pointer).unwrap() = value;
    changed
}

#[test]
fn a_label_is_shown_unless_it_is_the_name_of_its_file() {
    let (folder, report) = (Folder::new(), run(&format!("{FAULTY} --label 1 --json")).expect(2).json());
    ["host-1", "1"].into_iter().for_each(|name| folder.save(name, &report));
    let text = folder.run("compare host-1.json 1.json").expect(2).out;
    assert!(
        text.contains("host-1.json (1)") && text.matches("(1)").count() == text.matches("host-1").count(),
        "{text}"
    );
}

#[test]
fn a_stored_schema_1_report_still_opens() {
    let entry = &run("compare tests/samples/report-schema-1.json --json").expect(2).json()["reports"][0];
    assert_eq!(column(&entry["reasons"], "id"), ["cpu-shift"]);
    assert_eq!((&entry["clocksource"], &entry["tested_cpus"]), (&json!("tsc"), &json!(3)));
    for figure in ["worst_pair_ns", "violations", "hz", "error_ppb", "monotonic_ns"] {
        assert!(entry[figure].as_f64().unwrap() > 0.0, "{figure}");
    }
}

#[test]
fn so_does_one_with_the_keys_that_it_gained_later() {
    let found = run("compare tests/samples/report-schema-1-with-witnesses.json --json").expect(2).json();
    assert_eq!(column(&found["reports"][0]["reasons"], "id")[..2], ["counter-jump", "clock-backwards"]);
}

#[test]
fn every_key_of_schema_1_is_still_written() {
    /// An estimate without bounds. The low and high projections beside it remain.
    const WITHDRAWN: &str = "/watch/clocks/projected_ns_per_day";
    fn assert_kept(old: &Value, new: &Value, path: &str) {
        match old {
            // These two have a key for each fact of the run.
            _ if path.ends_with("/unmeasured") || path.ends_with("/figures") => {}
            Value::Object(fields) => fields.iter().for_each(|(key, field)| {
                let path = format!("{path}/{key}");
                if path != WITHDRAWN {
                    assert_kept(field, new.get(key).unwrap_or_else(|| panic!("{path} is gone")), &path);
                }
            }),
            Value::Array(items) => {
                items.iter().zip(new.get(0)).for_each(|(old, new)| assert_kept(old, new, path))
            }
            _ => assert!(old.is_null() || new.is_null() || old.is_string() == new.is_string(), "{path}"),
        }
    }
    let stored = serde_json::from_slice(&fs::read(in_project("tests/samples/report-schema-1.json")).unwrap());
    assert_kept(&stored.unwrap(), &run(&format!("{FAULTY} --json")).json(), "");
}

#[test]
fn two_reports_give_the_gravest_verdict_unless_they_are_a_before_and_after() {
    let (folder, _) = Folder::of_healthy(1);
    folder.run(&format!("{FAULTY} --json --output bad.json")).expect(2);
    let mended = folder.run("compare --change bad.json a0.json").expect(0).out;
    assert!(
        mended.starts_with("SIMULATED: 2 reports\nPASS  The verdict went from fail to pass."),
        "{mended}"
    );
    assert!(mended.contains("No longer reported\ncpu-shift"), "{mended}");
    let broken = folder.run("compare --change a0.json bad.json --json").expect(2).json();
    assert_eq!(column(&broken["change"]["only_after"], "id"), ["cpu-shift", "clock-backwards"]);
    folder.run("compare bad.json a0.json --fleet").expect(2);
    assert!(folder.run("compare bad.json a0.json").expect(2).out.contains("add --change"));
    assert!(folder.run("compare --change .").expect(64).err.contains("two files"));
}

#[test]
fn outliers_come_first_each_with_its_reason() {
    let (folder, healthy) = Folder::of_healthy(12);
    let monotonic =
        column(&healthy["costs"], "clock").iter().position(|&clock| clock == "monotonic").unwrap();
    folder.run(&format!("{FAULTY} --json --output z-fail.json")).expect(2);
    folder.save("w-cost", with(&healthy, &format!("/costs/{monotonic}/median_ns"), json!(90)));
    folder.save("x-rate", with(&healthy, "/calibration/hz", json!(2.452e9)));
    folder.save("y-bound", with(&healthy, "/shift/worst_pair_ns", json!(900)));
    folder.save("v-source", with(&healthy, "/host/clocksource", json!("kvm-clock")));
    folder.save("near", with(&healthy, "/calibration/hz", json!(2.4501e9)));
    let other_model = with(&healthy, "/host/cpu_model", json!("Another"));
    folder.save("other", with(&other_model, "/calibration/hz", json!(3e9)));
    let found = folder.run("compare . --json").expect(2).json();
    let reports = found["reports"].as_array().unwrap();
    let reasons: Vec<_> = reports.iter().map(|entry| column(&entry["reasons"], "id").join(" ")).collect();
    assert_eq!(
        reasons[..5],
        [
            "cpu-shift clock-backwards odd-cpu-count",
            "odd-clocksource",
            "odd-read-cost",
            "odd-frequency",
            "odd-shift-bound"
        ]
    );
    assert!(reasons[5..].iter().all(String::is_empty), "{reasons:?}");
    assert_eq!(found["summary"], "19 reports: 1 fail, 4 pass but odd, 14 pass.");
    assert_eq!(found["groups"].as_array().unwrap().len(), 3);
    let table = folder.run("compare . --format csv").out;
    assert!(table.lines().nth(1).unwrap().starts_with("./z-fail.json,fail,"), "{table}");
    assert_eq!(table.lines().count(), 20);
}

#[test]
fn an_unreadable_report_is_named_and_the_rest_count() {
    let (folder, healthy) = Folder::of_healthy(3);
    let cases = [
        ("cut", healthy.to_string()[..500].to_owned(), "cut short"),
        ("empty", String::new(), "empty"),
        ("future", with(&healthy, "/schema", json!(2)).to_string(), "schema 2"),
        ("lost", json!({"error": "No route\x1b[2J"}).to_string(), "did not run: No route"),
        ("other", "{}".into(), "missing field"),
        ("text", run(HEALTHY).out, "--json"),
        ("twice", format!("{healthy}\n{healthy}"), "not one clockscope report"),
    ];
    cases.iter().for_each(|(name, content, _)| folder.save(name, content));
    let found = folder.run("compare . --json").expect(3).json();
    assert_eq!(found["summary"], "10 reports: 3 pass, 7 unreadable.");
    for (reason, (name, _, cause)) in column(&found["unreadable"], "reason").iter().zip(cases) {
        assert!(reason.contains(cause), "{name}: {reason}");
    }
    let text = folder.run("compare a0.json missing.json lost.json").expect(3).out;
    assert!(text.contains("missing.json") && !text.contains('\x1b'), "{text}");
    assert!(folder.run("compare empty.json").expect(64).err.contains("empty.json: it is empty"));
}

#[test]
fn a_banner_a_byte_order_mark_and_a_later_version_change_nothing() {
    let (folder, mut healthy) = Folder::of_healthy(1);
    healthy["new_section"] = json!({"key": 1});
    healthy["findings"] = json!([{"id": "not-yet-invented", "severity": "info", "summary": ""}]);
    folder.save("b", format!("\u{feff}Welcome\n\n```json\n{healthy:#}\n```\n").replace('\n', "\r\n"));
    let found = folder.run("compare a0.json b.json --json").expect(0).json();
    assert_eq!(found["reports"][0], with(&found["reports"][1], "/file", json!("a0.json")));
}

#[test]
fn data_that_is_not_live_is_labelled_and_kept_from_real_groups() {
    let (folder, simulated) = Folder::of_healthy(3);
    let made = |source, origin| with(&with(&simulated, "/source", json!(source)), "/origin", json!(origin));
    folder.save("live", with(&made("live", "live"), "/calibration/hz", json!(3e9)));
    folder.save("injected", made("injected", "injected"));
    folder.save("replay", made("replay", "simulated"));
    for format in ["text", "markdown"] {
        let text = folder.run(&format!("compare . --format {format}")).expect(0).out;
        assert!(
            text.contains("INJECTED: 1 report; REPLAY, SIMULATED: 1 report; SIMULATED: 3 reports"),
            "{text}"
        );
    }
    assert!(folder.run("compare --change live.json injected.json").out.contains("pass (injected)"));
}

#[test]
fn the_output_never_replaces_an_input() {
    let (folder, _) = Folder::of_healthy(2);
    assert!(folder.run("compare . --output a1.json").expect(64).err.contains("is an input"));
    folder.run("compare .").expect(0);
}

#[test]
fn fewer_cpus_a_large_correction_and_an_old_date_are_noticed() {
    let (folder, report) = Folder::of_healthy(3);
    let ntp = |ppm| json!({"synchronized": true, "correction_ppm": ppm, "max_error_us": 9});
    folder.save("b", with(&with(&report, "/cpus/tested", json!([0, 1])), "/label", json!("rack 7")));
    folder.save("c", with(&report, "/host/ntp", ntp(-480.0)));
    folder.save("d", with(&report, "/started_at", json!("2024-09-01T00:00:00Z")));
    folder.save(
        "e",
        with(&with(&report, "/host/ntp", ntp(31.0)), "/started_at", json!("2024-10-03T23:00:00Z")),
    );
    folder.save("f", with(&report, "/started_at", json!("2090-01-01T00:00:00Z")));
    let fleet = folder.run("compare . --json").expect(1).json();
    let mut reasons: Vec<_> = fleet["reports"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|entry| column(&entry["reasons"], "id"))
        .collect();
    reasons.sort_unstable();
    assert_eq!(reasons, ["large-correction", "odd-cpu-count", "stale-report"]);
    assert!(folder.run("compare .").out.contains("b.json (rack 7)"));
}
