//! With the real programs that users run: Prometheus, node_exporter, Ansible, groff and a schema validator.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::server::{RULES, Server};
use super::{FAULTY, HEALTHY, Outcome, PROGRAM, column, in_project, run, run_in};

#[test]
#[ignore = "needs prometheus, promtool and prometheus-node-exporter"]
fn the_alert_fires_for_a_faulty_machine_and_not_for_a_healthy_one() {
    let folder = tempfile::tempdir().unwrap();
    let export = |name: &str, check: &str| {
        let collected = folder.path().join(name);
        fs::create_dir(&collected).unwrap();
        let code = run_in(&collected, &format!("{check} --format prometheus --output clockscope.prom")).code;
        let metrics = File::open(collected.join("clockscope.prom")).unwrap();
        Outcome::of(Command::new("promtool").args(["check", "metrics"]).stdin(metrics)).expect(0);
        let (exporter, job) = Server::exporter(name, &collected);
        (code, job, exporter)
    };
    let machines = [export("real", "check"), export("healthy", HEALTHY), export("faulty", FAULTY)];
    let prometheus = Server::prometheus(folder.path(), &machines.each_ref().map(|machine| &machine.1));

    prometheus.wait_for("node_textfile_scrape_error == 0", 3);
    let real = &prometheus.wait_for(r#"clockscope_verdict{job="real", source="live"} == 1"#, 1)[0];
    assert_eq!(real["metric"]["verdict"], ["pass", "warn", "fail", "inconclusive"][machines[0].0 as usize]);
    prometheus.wait_for(r#"clockscope_verdict{job="healthy", verdict="pass"} == 1"#, 1);
    // Several more rounds of the rules, now that all three have been scraped.
    prometheus.wait_for(r#"count_over_time(up{job="healthy"}[1h]) >= 4"#, 1);
    // On the `tsc` clocksource, a shift makes the system clock go back too.
    let alerts = prometheus.wait_for(r#"ALERTS{job="faulty", alertstate="firing"}"#, 2);
    for finding in ["cpu-shift", "clock-backwards"] {
        let is_its_alert =
            |labels: &Value| labels["alertname"] == "ClockscopeFailed" && labels["finding"] == finding;
        assert!(alerts.iter().any(|alert| is_its_alert(&alert["metric"])), "{alerts:?}");
    }
    prometheus.wait_for(r#"count_over_time(ALERTS{job="healthy"}[1h])"#, 0);
}

#[test]
#[ignore = "needs promtool"]
fn the_rules_fire_when_they_should() {
    for arguments in [["check", "rules", RULES], ["test", "rules", "tests/cli/fleet/rules.test.yml"]] {
        Outcome::of(Command::new("promtool").args(arguments).current_dir(in_project(""))).expect(0);
    }
}

#[test]
#[ignore = "needs ansible-playbook"]
fn the_playbook_collects_a_file_for_every_host() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, options) = (folder.path(), |check: &str| check.replacen("check ", "", 1));
    let (ssh, scratch) = (folder.join("ssh"), folder.join("scratch"));
    fs::write(&ssh, "#!/bin/sh\necho 'No route to host' >&2\nexit 255\n").unwrap();
    fs::set_permissions(&ssh, fs::Permissions::from_mode(0o755)).unwrap();
    let inventory = json!({"all": {
        "vars": {
            "ansible_connection": "local",
            "ansible_python_interpreter": "{{ ansible_playbook_python }}",
            "clockscope_binary": PROGRAM,
            "clockscope_scratch": scratch,
        },
        "hosts": {
            "real": {},
            "healthy": {"clockscope_options": options(HEALTHY)},
            "faulty": {"clockscope_options": options(FAULTY)},
            "mistyped": {"clockscope_options": "--duration 5"},
            "unreachable": {"ansible_connection": "ssh", "ansible_ssh_executable": ssh},
        },
    }});
    fs::write(folder.join("hosts.json"), inventory.to_string()).unwrap();
    fs::create_dir(&scratch).unwrap();
    fs::create_dir(folder.join("reports")).unwrap();
    run_in(folder, &format!("{HEALTHY} --json --output reports/unreachable.json")).expect(0);
    let private = [("reports", 0o700), ("reports/unreachable.json", 0o600)];
    for (name, mode) in private {
        fs::set_permissions(folder.join(name), fs::Permissions::from_mode(mode)).unwrap();
    }

    let mut ansible = Command::new("ansible-playbook");
    ansible.args(["-i", "hosts.json"]).arg(in_project("assets/ansible/clockscope.yml")).current_dir(folder);
    Outcome::of(ansible.env("PWD", folder).env("LC_ALL", "C.UTF-8").env("ANSIBLE_HOME", folder)).expect(0);

    let found = run_in(folder, "compare reports --json").expect(2).json();
    let verdict = |file: &str| {
        let index = column(&found["reports"], "file").iter().position(|&name| name == file);
        let entry = &found["reports"][index.unwrap_or_else(|| panic!("{file} in {found:#}"))];
        [&entry["source"], &entry["verdict"]]
    };
    assert_eq!(verdict("reports/faulty.json"), ["simulated", "fail"]);
    assert_eq!(verdict("reports/healthy.json"), ["simulated", "pass"]);
    assert_eq!(verdict("reports/real.json")[0], "live");
    assert_eq!(column(&found["unreadable"], "file"), ["reports/mistyped.json", "reports/unreachable.json"]);
    let reasons = column(&found["unreadable"], "reason");
    assert!(reasons[0].contains("--duration") && reasons[1].contains("No route to host"), "{reasons:?}");
    assert_eq!(fs::read_dir(scratch).unwrap().count(), 0);
    for (name, mode) in private {
        assert_eq!(folder.join(name).metadata().unwrap().permissions().mode() & 0o777, mode, "{name}");
    }
}

#[test]
fn the_nagios_plugin_gives_verdicts_as_they_are_and_errors_as_unknown() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("clockscope");
    // A shell writes the file: while this process held it open, a fork on another thread could keep it busy.
    let install = |body: &str| {
        let script = r#"printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod +x "$0""#;
        Outcome::of(Command::new("sh").args(["-c", script]).arg(&program).arg(body)).expect(0);
    };
    let plugin = |check: &str| {
        let mut plugin = Command::new(in_project("assets/nagios/check_clockscope"));
        plugin.env("PATH", format!("{}:/usr/bin:/bin", folder.path().display()));
        Outcome::of(plugin.args(check.split_whitespace().skip(1)))
    };
    install(&format!(r#"exec '{}' "$@""#, crate::emulator::words_to_start(PROGRAM).join("' '")));
    for (check, code, start, shown) in [
        (HEALTHY, 0, "SIMULATED", "PASS"),
        (FAULTY, 2, "SIMULATED", "FAIL"),
        ("check --duration 5", 3, "UNKNOWN: ", "--duration"),
        ("check --simulate no-such-machine", 3, "UNKNOWN: ", "no-such-machine"),
    ] {
        let output = plugin(check).expect(code).out;
        assert!(output.starts_with(start) && output.contains(shown) && !output.contains('|'), "{output}");
    }
    install("echo 'clockscope: no threads' >&2; exit 70");
    assert_eq!(plugin("check").expect(3).out, "UNKNOWN: clockscope: no threads\n");
    install("kill -KILL $$");
    assert!(plugin("check").expect(3).out.starts_with("UNKNOWN: "));
}

fn validate(folder: &Path, schema: &str, documents: &[Value]) -> Outcome {
    let mut validator = Command::new("jsonschema");
    for (index, document) in documents.iter().enumerate() {
        let file = folder.join(format!("{schema}-{index}.json"));
        fs::write(&file, document.to_string()).unwrap();
        validator.arg("--instance").arg(file);
    }
    Outcome::of(validator.arg(in_project(&format!("assets/{schema}.schema.json"))))
}

#[test]
#[ignore = "needs jsonschema"]
fn real_output_meets_the_schemas() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, scenarios) = (folder.path(), run("scenarios --json").json());
    let live = [
        "check",
        "shift",
        "calibrate",
        "convert",
        "convert --hz 2.6GHz --range 1d --max-error 1ms",
        "cost",
        "cpi --clock monotonic",
        "host",
        "stalls --duration 200ms",
    ];
    let simulated =
        column(&scenarios["scenarios"], "name").into_iter().map(|name| format!("check --simulate {name}"));
    let commands = live.map(String::from).into_iter().chain(simulated);
    let mut reports: Vec<_> = commands.map(|command| run(&format!("{command} --json")).json()).collect();
    reports.push(
        serde_json::from_slice(&fs::read(in_project("tests/samples/report-schema-1.json")).unwrap()).unwrap(),
    );
    validate(folder, "report", &reports).expect(0);

    let comparisons = [". missing.json", "--change report-0.json report-9.json"];
    let comparisons = comparisons.map(|files| run_in(folder, &format!("compare {files} --json")).json());
    validate(folder, "comparison", &comparisons).expect(0);

    reports[0]["calibration"] = json!({"hz": "fast"});
    validate(folder, "report", &reports[..1]).expect(1);
}

#[test]
#[ignore = "needs groff"]
fn the_man_page_is_valid_roff() {
    let folder = tempfile::tempdir().unwrap();
    run_in(folder.path(), "man --output page.1").expect(0);
    let groff = Outcome::of(
        Command::new("groff").args(["-man", "-Tutf8", "-ww", "-k", "page.1"]).current_dir(&folder),
    );
    assert_eq!(groff.expect(0).err, "");
}
