use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::{SystemTime, UNIX_EPOCH};

use super::{FAULTY, HEALTHY, Outcome, in_project, program, run, run_in};

fn series(metrics: &str) -> BTreeMap<&str, f64> {
    let samples = metrics.lines().filter(|line| !line.starts_with('#'));
    // A timestamp after the value would not parse.
    samples
        .map(|line| line.rsplit_once("} ").map(|(name, value)| (name, value.parse().unwrap())).unwrap())
        .collect()
}

#[test]
#[cfg(feature = "cpi")]
fn the_schemas_are_current() {
    for (command, file) in [("schema", "report"), ("schema --comparison", "comparison")] {
        let file = format!("assets/{file}.schema.json");
        assert!(
            run(command).expect(0).out == fs::read_to_string(in_project(&file)).unwrap(),
            "{file} is out of date: cargo run -- {command} --output {file}"
        );
    }
}

#[test]
fn markdown_has_the_label_the_finding_and_the_host() {
    let text = run(&format!("{FAULTY} --format markdown --color always")).expect(2).out;
    assert!(text.starts_with("> **SIMULATED: One socket of four starts late"), "{text}");
    for part in ["\n**FAIL** ", "\n### fail `cpu-shift`\n", "\n| 36 | -38.3 µs", "- **Clocksource:** tsc\n"]
    {
        assert!(text.contains(part), "{part} in {text}");
    }
    assert!(!text.contains('\x1b'));
    assert!(run(&format!("{HEALTHY} --format markdown --ascii")).out.is_ascii());
}

#[test]
fn csv_holds_the_values_of_the_json() {
    let (table, report) =
        (run(&format!("{FAULTY} --format csv")).expect(2).out, run(&format!("{FAULTY} --json")).json());
    let rows: Vec<_> = csv::Reader::from_reader(table.as_bytes()).records().map(Result::unwrap).collect();
    assert!(rows.iter().all(|row| &row[0] == "simulated"));
    let value = |place: [&str; 3]| &rows.iter().find(|row| [&row[1], &row[2], &row[3]] == place).unwrap()[4];
    assert_eq!(value(["", "", "verdict"]), "fail");
    assert_eq!(value(["findings", "cpu-shift", "evidence"]), report["findings"][0]["evidence"]);
    assert_eq!(
        value(["shift.per_cpu", "36", "low_ticks"]),
        report["shift"]["per_cpu"][2]["low_ticks"].to_string()
    );
}

#[test]
fn metrics_are_the_report_in_base_units() {
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as f64;
    let (start, text) = (now(), run(&format!("{FAULTY} --format prometheus")).expect(2).out);
    let (metrics, report) = (series(&text), run(&format!("{FAULTY} --json")).json());
    let value =
        |name: &str, labels: &str| metrics[&*format!("clockscope_{name}{{source=\"simulated\"{labels}")];
    assert!((start..=now()).contains(&value("last_run_timestamp_seconds", "")));
    assert_eq!([value("verdict", ",verdict=\"fail\""), value("verdict", ",verdict=\"pass\"")], [1.0, 0.0]);
    assert_eq!(value("finding", ",finding=\"cpu-shift\",level=\"fail\""), 1.0);
    assert_eq!(value("disagreeing_cpus", ""), 1.0);
    assert!(
        (value("shift_bound_seconds", "") * 1e9 - report["shift"]["worst_pair_ns"].as_f64().unwrap()).abs()
            < 1e-6
    );
    assert!(metrics.keys().all(|name| name.contains("{source=\"simulated\"")));
}

#[test]
fn more_cpus_give_no_more_series() {
    let count = |cpus| {
        series(
            &run(&format!(
                "check --simulate healthy-server --duration 300ms --cpus {cpus} --format prometheus"
            ))
            .out,
        )
        .len()
    };
    assert_eq!(count("0-1"), count("0-31"));
}

#[test]
fn a_title_stays_inside_its_label() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(
        folder.path().join("s.toml"),
        "title = 'a\"} 1 \\ b'\ncpus = '0-1'\nhz = '2GHz'\nduration = '300ms'",
    )
    .unwrap();
    let text = run_in(folder.path(), "check --simulate s.toml --format prometheus").expect(0).out;
    assert!(text.contains(r#"scenario="a\"} 1 \\ b","#), "{text}");
}

#[test]
fn the_metrics_file_is_replaced_not_rewritten() {
    let folder = tempfile::tempdir().unwrap();
    let write = |machine, code| {
        run_in(folder.path(), &format!("{machine} --format prometheus --output m.prom")).expect(code);
        fs::File::open(folder.path().join("m.prom")).unwrap()
    };
    let (old, new) = (write(HEALTHY, 0), write(FAULTY, 2));
    assert_ne!(old.metadata().unwrap().ino(), new.metadata().unwrap().ino());
    assert!(std::io::read_to_string(old).unwrap().contains("verdict=\"pass\"} 1"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let reports = ["markdown", "csv", "prometheus"].map(|format| format!("{HEALTHY} --format {format}"));
    for arguments in reports.iter().map(String::as_str).chain(["man", "completions bash", "schema"]) {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(Outcome::of(program(&in_project(""), arguments).stdout(writer)).expect(0).err, "");
    }
}

#[test]
fn the_man_page_and_completions_know_every_command() {
    let (help, page, script) =
        (run("--help").out, run("man").expect(0).out, run("completions zsh").expect(0).out);
    let listed =
        help.lines().skip_while(|&line| line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed.filter_map(|line| line[2..].split(' ').next()).collect();
    assert!(commands.contains(&"compare"));
    for command in commands.into_iter().filter(|command| !["", "help"].contains(command)) {
        assert!(
            page.contains(&format!("\n.SS {command}\n")) && script.contains(&format!("'{command}:")),
            "{command}"
        );
    }
    assert!(page.contains(r"\-\-kernel\-log") && page.contains(r"\-\-simulate"));
}

#[test]
fn a_format_that_does_not_apply_is_refused() {
    for arguments in ["scenarios", "compare a.json", "man"] {
        assert!(
            run(&format!("{arguments} --format prometheus"))
                .expect(64)
                .err
                .contains("has no prometheus format")
        );
    }
}

#[test]
fn html_is_one_page_that_fetches_nothing_and_keeps_markup_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let page_of = |arguments: &str| {
        Outcome::of(&mut program(
            folder.path(),
            &format!("{arguments} --label <b>rack&7</b> --output page.html"),
        ));
        fs::read_to_string(folder.path().join("page.html")).unwrap()
    };
    let page = page_of(FAULTY);
    for part in [
        "SIMULATED",
        ">FAIL<",
        "cpu-shift",
        "clockscope check --simulate",
        "Simulated CPU",
        "Shift, column minus row",
        "<svg",
    ] {
        assert!(page.contains(part), "{part} in {page}");
    }
    assert!(page.contains("<title>clockscope report · &lt;b&gt;rack&amp;7&lt;/b&gt; · 20"));
    assert!(
        ["<script", "<b>", "href", "src=", "url(", "@import", "NaN"].iter().all(|part| !page.contains(part))
    );

    fs::write(
        folder.path().join("log"),
        "[    0.1] tsc: Marking TSC unstable due to <script>alert(1)</script>\n",
    )
    .unwrap();
    let page = page_of("host --kernel-log log --ascii");
    assert!(
        page.contains("&lt;script&gt;alert(1)") && !page.contains("<script") && page.is_ascii(),
        "{page}"
    );
}

#[test]
fn the_json_of_shift_has_every_pair() {
    let json = run("shift --simulate late-chiplet --cpus 0-1,8,120 --json").expect(2).out;
    let pairs = &serde_json::from_str::<serde_json::Value>(&json).unwrap()["shift"]["pairs"];
    assert_eq!(pairs["cpus"], serde_json::json!([0, 1, 8, 120]));
    assert!(pairs["most_ahead_ticks"][0][0].is_null());
    // CPU 120 is late, so time goes back on the way to it, and not on the way from it.
    assert!(
        pairs["most_ahead_ticks"][0][3].as_i64().unwrap() < 0
            && pairs["most_ahead_ticks"][3][0].as_i64().unwrap() > 0
    );
    for (column, least_ns) in [(1, 25.0), (2, 105.0), (3, 190.0)] {
        assert!(
            (least_ns - 1.0..1.2 * least_ns).contains(&pairs["latency_ns"][0][column].as_f64().unwrap()),
            "{pairs}"
        );
    }
}

#[test]
fn a_label_and_the_date_stand_in_every_format() {
    for format in ["text", "json", "markdown", "csv", "html", "prometheus"] {
        let out = run(&format!("{HEALTHY} --label rack7 --format {format}")).expect(0).out;
        let date = if format == "prometheus" { "last_run_timestamp_seconds" } else { "2024-10-04" };
        assert!(out.contains("rack7") && out.contains(date) && out.contains("blind"), "{format}: {out}");
    }
}
