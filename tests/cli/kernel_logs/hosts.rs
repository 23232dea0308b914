//! Several hosts in one file.

use super::*;

/// `prefix` stands before each line, and `{}` in it for the host's name.
fn boot(prefix: &str, host: &str, megahertz: u32, is_demoted: bool) -> String {
    let mut log = DETECTED.replace("2000", &megahertz.to_string());
    if is_demoted {
        log += &format!("\n{}", small_skew("tsc"));
    }
    log.lines().map(|line| format!("{}{line}\n", prefix.replace("{}", host))).collect()
}

fn verdicts(judged: &Judged) -> Vec<&Value> {
    items(&judged.paste()["hosts"]).iter().map(|host| &host["verdict"]).collect()
}

#[test]
fn a_demotion_is_not_hidden_by_a_later_host_and_no_host_is_named() {
    let prefixed = |prefix| boot(prefix, "alpha7", 2400, true) + &boot(prefix, "bravo", 3100, false);
    let headed = |heading: &str| {
        [("alpha7", true), ("bravo", false)]
            .map(|(host, is_demoted)| heading.replace("{}", host) + &boot("", "", 2400, is_demoted))
            .concat()
    };
    let entry =
        |host, message: &str| format!("{}\n", serde_json::json!({"_HOSTNAME": host, "MESSAGE": message}));
    for log in [
        prefixed("Sep 09 12:00:00 {} kernel: "),
        prefixed("2026-09-09T12:00:00+02:00 {}.example.org kernel: "),
        prefixed("{}: "),
        headed("root@{}:~# dmesg\n"),
        headed("[ops@{} log]$ dmesg\n"),
        headed("$ ssh {} dmesg\n"),
        headed("{} | CHANGED | rc=0 >>\n"),
        entry("alpha7", &format!("{MARKED} TSC halts in idle"))
            + &entry("bravo", "tsc: Detected 3100.000 MHz processor"),
    ] {
        let judged = demoted(&[&log]);
        assert_eq!(
            verdicts(judged.says(&["1 of 2 hosts has trouble. Host 1, from line"])),
            ["warn", "pass"],
            "{log}"
        );
        let all = judged.0.to_string() + &run_on(&log, "host --kernel-log").out;
        assert!(!all.contains("alpha") && !all.contains("bravo"), "{all}");
    }
}

#[test]
fn frequencies_are_compared_within_a_host_only() {
    let syslog = |host, megahertz| boot("Sep 09 12:00:00 {} kernel: ", host, megahertz, false);
    for odd in [2_900, 3_150] {
        let hosts = [syslog("a", 3_000), syslog("b", 3_000), syslog("c", odd)].concat();
        assert_eq!(verdicts(&judged(&[&hosts], "pass", &[])), ["pass"; 3]);
        let boots = [syslog("a", 3_000), syslog("b", odd), syslog("a", 3_000), syslog("a", odd)].concat();
        assert_eq!(verdicts(&judged(&[&boots], "warn", &["wrong-rate"])), ["warn", "pass"]);
    }
}

#[test]
fn interleaved_hosts_keep_their_own_lines_and_a_doubt_hides_no_warning() {
    let judged = judged(
        &[
            "Sep 09 12:00:00 a ntpd[1]: synchronized to 192.0.2.1, stratum 2",
            "Sep 09 12:00:01 b ntpd[1]: Listen normally on 2 lo 127.0.0.1:123",
            "Sep 09 12:00:02 c ntpd[1]: time reset -3.000000 s",
            "Sep 09 12:00:03 a ntpd[1]: kernel time sync enabled 0001",
        ],
        "warn",
        &["wall-clock-jump"],
    );
    assert_eq!(verdicts(judged.says(&["Host 3, from line 3"])), ["pass", "inconclusive", "warn"]);
    assert_eq!(judged.0["findings"][0]["figures"]["host"], 3.0);
}

#[test]
fn one_host_under_several_names_is_one_host() {
    let synchronised = |host| format!("Sep 09 12:01:00 {host} chronyd[9]: Selected source 192.0.2.1");
    let renamed = "Sep 09 12:00:30 image systemd-hostnamed[4]: Hostname set to <web> (static)\n";
    for (first, between) in [("localhost.localdomain", ""), ("WEB.example.org", ""), ("image", renamed)] {
        let log = boot("Sep 09 12:00:00 {} kernel: ", first, 2_400, false) + between + &synchronised("web");
        assert_eq!(verdicts(&judged(&[&log], "pass", &[])), ["pass"], "{log}");
    }
}
