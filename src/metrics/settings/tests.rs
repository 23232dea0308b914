use std::time::Duration;

use super::Settings;
use crate::counter::units::{MICROSECOND, MILLISECOND, SECOND};

fn complaint(json: &str) -> String {
    Settings::from_json(json).unwrap_err().to_string()
}

#[test]
fn every_key_reaches_its_setting() {
    let json = include_str!("../../../tests/samples/settings-1.json");
    let wanted = Settings {
        alpha: 0.5,
        moving_interval: 2500 * MILLISECOND,
        idle_timeout: 30 * MILLISECOND,
        map_dump_interval: 0,
        json_dump_interval: 500 * MICROSECOND,
        sleeps: vec![2 * MICROSECOND, MILLISECOND],
        queue_capacity: 1000,
        max_metrics: 3,
        max_threads: 4,
        max_timer_instances: 5,
        ..Settings::default()
    };
    assert_eq!(Settings::from_json(json).unwrap(), wanted);

    let built = Settings::builder()
        .moving_average_alpha(0.5)
        .moving_interval(Duration::from_millis(2500))
        .idle_timeout(Duration::from_millis(30))
        .metrics_dump_interval(Duration::ZERO)
        .json_dump_interval(Duration::from_micros(500))
        .sleep_on_empty([2, 1000].map(Duration::from_micros))
        .queue_capacity(1000)
        .max_metrics(3)
        .max_threads(4)
        .max_timer_instances(5);
    assert_eq!(built.build().unwrap(), wanted);

    let file = tempfile::NamedTempFile::new().unwrap();
    let as_windows_saves = format!("\u{feff}\r\n{}", json.replace('\n', "\r\n"));
    let wide: Vec<u8> = as_windows_saves.encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(&file, wide).unwrap();
    assert_eq!(Settings::from_file(&file).unwrap(), wanted);
    assert_eq!(Settings::from_json(&as_windows_saves).unwrap(), wanted);
}

#[test]
fn a_bad_setting_is_named_with_its_cause() {
    for (sections, cause) in [
        (r#""timers": {}"#, "'timers' is unknown; choose from incremental-statistics, timer,"),
        (r#""timer": 5"#, "'timer' must be an object"),
        (r#""timer": {"idle\u001b[2J": 5}"#, "'timer.idle' is unknown; choose from idle-timeout"),
        (r#""timer": {"idle-timeout": 0}"#, "above 0 and at most a year, not 0"),
        (r#""timer": {"idle-timeout": 1e300}"#, "at most a year"),
        (r#""timer": {"idle-timeout": 1, "IDLE_TIMEOUT": 2}"#, "is given twice"),
        (r#""json-dump": {"interval": -1e-9}"#, "'json-dump.interval' must be 0 for off"),
        (r#""incremental-statistics": {"moving-average-alpha": "nan"}"#, "at most 1, not \"nan\""),
        (r#""message-queue": {"sleep-on-empty": []}"#, "one or more"),
        (r#""message-queue": {"sleep-on-empty": [1, null]}"#, "one or more"),
        (r#""message-queue": {"capacity": 1.5}"#, "whole number"),
        (r#""prometheus": {"buckets": {"t": [2, 2]}}"#, "rising numbers"),
        (r#""limits": {"metrics": 65536}"#, "from 1 to 65,535"),
    ] {
        let complaint = complaint(&format!(r#"{{"clockscope": {{{sections}}}}}"#));
        assert!(complaint.contains(cause), "{complaint}");
    }
}

#[test]
fn a_bad_document_says_why() {
    assert!(complaint("Title\n{}").contains("not plain JSON: expected value at line 1"));
    assert!(complaint(&"[".repeat(100_000)).contains("not plain JSON"));
    assert!(complaint(&" ".repeat(2 << 20)).contains("limit of 1 MiB"));
    for json in [r#"{"mine": {}}"#, "[]", r#"{"clockscope": {}, "handystats": {}}"#] {
        assert!(complaint(json).contains("one key 'clockscope' or 'handystats'"));
    }
    let from_file = |path| Settings::from_file(path).unwrap_err().to_string();
    assert!(from_file("/dev/zero").contains("limit of 1 MiB"));
    assert!(from_file("no-such.json").contains("no-such.json: No such file"));
}

#[test]
fn the_builder_names_a_value_that_is_out_of_range() {
    let complaint = Settings::builder().idle_timeout(Duration::MAX).build().unwrap_err().to_string();
    assert!(complaint.contains("'timer.idle-timeout' must be"), "{complaint}");
}

#[test]
fn the_later_handystats_form_is_read_and_its_other_keys_are_named() {
    let json = include_str!("../../../tests/samples/settings-handystats.json");
    let wanted = Settings {
        map_dump_interval: 2 * SECOND,
        json_dump_interval: 2 * SECOND,
        moving_interval: 3 * SECOND,
        idle_timeout: 20 * SECOND,
        ..Settings::default()
    };
    let found = Settings::from_json(json).unwrap();
    assert_eq!(found, wanted);
    assert_eq!(found.ignored_keys(), ["defaults.histogram-bins", "defaults.stats", "enable"]);
    for variant in [json.replace("defaults", "statistics"), format!(r#"{{"handystats": {json}}}"#)] {
        assert_eq!(Settings::from_json(&variant).unwrap(), wanted);
    }
}

#[test]
fn the_later_handystats_form_is_read_with_other_values_and_in_another_order() {
    for section in ["defaults", "statistics"] {
        let json = format!(
            r#"{{"timer": {{"idle-timeout": 700}}, "{section}": {{"stats": [], "moving-interval": 45000}},
                "dump-interval": 125, "enable": false}}"#
        );
        let found = Settings::from_json(&json).unwrap();
        assert_eq!([found.map_dump_interval, found.json_dump_interval], [125 * MILLISECOND; 2]);
        assert_eq!((found.moving_interval, found.idle_timeout), (45 * SECOND, 700 * MILLISECOND));
        let stats = format!("{section}.stats");
        assert!(found.ignored_keys().contains(&stats), "{found:?}");
    }
}

#[test]
fn handystats_sections_for_kinds_and_patterns_are_read() {
    let json = r#"{"core": {"enable": false}, "metrics-dump": {"interval": 750},
        "statistics": {"moving-interval": 60000, "rate-unit": "s"},
        "metrics": {"gauge": {"tags": ["max"]}, "timer": {"idle-timeout": 450, "moving-interval": 5}},
        "disk.{read,write}.*": {"histogram-bins": 9}, "uptime": {"tags": []}}"#;
    let found = Settings::from_json(json).unwrap();
    let wanted = Settings {
        map_dump_interval: 750 * MILLISECOND,
        moving_interval: 60 * SECOND,
        idle_timeout: 450 * MILLISECOND,
        ..Settings::default()
    };
    assert_eq!(found, wanted);
    assert_eq!(
        found.ignored_keys().join(" "),
        "core.enable disk.{read,write}.* metrics.gauge.tags metrics.timer.moving-interval statistics.rate-unit uptime"
    );
    assert!(complaint(r#"{"dump-interval": -5}"#).contains("'dump-interval' must be 0 for off"));
    assert!(complaint(r#"{"defaults": {"moving-intervall": 5}}"#).contains("choose from moving-interval"));
}
