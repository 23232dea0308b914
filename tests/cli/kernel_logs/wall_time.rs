//! What daemons, guest tools and commands say about wall time.

use super::*;

const BOOT: &str = "May 02 06:00:00 h kernel: tsc: Detected 2000.000 MHz processor\n\
                    May 02 06:00:02 h kernel: clocksource: Switched to clocksource tsc";

fn logged(time: &str, program: &str, message: &str) -> String {
    format!("May 02 {time} h {program}[61]: {message}")
}

fn tracking(offset: &str, rate: &str, status: &str) -> String {
    format!(
        "$ chronyc tracking\nReference ID    : C0000201 (192.0.2.1)\nSystem time     : {offset} of NTP time\n\
         Frequency       : {rate}\nSkew            : 0.120 ppm\nLeap status     : {status}"
    )
}

fn peers(rows: &[&str]) -> String {
    format!(
        "     remote    refid   st t when poll reach   delay   offset  jitter\n=========\n{}",
        rows.join("\n")
    )
}

#[test]
fn a_shell_session_is_read_whole() {
    let session = include_str!("../../samples/session.log");
    let judged = judged(&[session], "warn", &["wrong-time", "wrong-rate", "clocksource-changed"]);
    judged.says(&[
        "2.75 s fast according to chronyd, and is not synchronised",
        "1,340 ppm fast",
        "from tsc to acpi_pm",
        "chronyc sources",
        "hypervisor",
    ]);
    assert_eq!(
        (&judged.0["host"]["clocksource"], &judged.0["host"]["hypervisor"]),
        (&"acpi_pm".into(), &"KVM".into())
    );
    assert_eq!((&judged.paste()["lines"], &judged.paste()["lines_used"]), (&21.into(), &15.into()));
    let text = run_on(session, "host --kernel-log").out;
    assert!(text.contains("Timeline") && text.contains("Used 15 of 21 lines."), "{text}");
    assert!(
        ["build-4", "ops"]
            .iter()
            .all(|private| !text.contains(private) && !judged.0.to_string().contains(private))
    );
}

#[test]
fn each_figure_of_chronyc_counts_by_itself() {
    let sound = tracking("0.000031000 seconds slow", "14.200 ppm slow", "Normal");
    judged(&[&sound], "pass", &[]).says(&["31 µs slow according to chronyd", "nothing of the counter"]);
    // Without rtcsync the kernel's flag stays clear.
    judged(&[&sound, "System clock synchronized: no"], "pass", &[]);
    judged(&[&sound.replace("0.000031", "0.310000")], "warn", &["wrong-time"])
        .says(&["310 ms slow"])
        .never_says(&["not synchronised"]);
    judged(&[&sound.replace("14.200", "2900.000")], "warn", &["wrong-rate"]).says(&["2,900 ppm slow"]);
    judged(&[&sound.replace("C0000201", "7F7F0101")], "warn", &["wrong-time"]).says(&["own clock"]);
}

#[test]
fn the_clocksource_files_outrank_the_log() {
    const FOLDER: &str = "/sys/devices/system/clocksource/clocksource0";
    let both = format!(
        "# cat {FOLDER}/*_clocksource\n# cat {FOLDER}/available_clocksource {FOLDER}/current_clocksource\ntsc hpet acpi_pm\nhpet"
    );
    judged(&[BOOT, &both], "warn", &["clocksource-changed"]).says(&["takes no reboot", "a microsecond"]);
    let by_grep = format!("{FOLDER}/available_clocksource:hpet acpi_pm\n{FOLDER}/current_clocksource:hpet");
    judged(&[&by_grep], "warn", &["slow-clock"]).says(&["no longer offers"]);
    judged(&[&format!("$ cat {FOLDER}/current_clocksource\ntsc")], "pass", &[]);
    judged(
        &[&format!("$ cat {FOLDER}/available_clocksource\nhpet")],
        "inconclusive",
        &["too-little-evidence"],
    );
}

#[test]
fn a_daemon_that_stepped_the_clock_and_is_at_its_limit_says_so() {
    let chronyd = judged(
        &[
            BOOT,
            &logged(
                "06:00:05",
                "chronyd",
                "Frequency 100000.000 +/- 3.100 ppm read from /var/lib/chrony/drift",
            ),
            &logged("06:00:11", "chronyd", "System clock wrong by -212.250000 seconds"),
            &logged("05:56:39", "chronyd", "System clock was stepped by -212.250000 seconds"),
        ],
        "warn",
        &["wall-clock-jump", "wrong-rate"],
    );
    chronyd.says(&[
        "chronyd stepped the clock back by 212.2 s",
        "so fast that chronyd is at its limit of 100,000 ppm",
    ]);
    assert_eq!(chronyd.timeline("event"), ["boot", "clocksource", "rate", "offset", "step"]);
    assert_eq!(
        (chronyd.timeline("offset_ns"), chronyd.timeline("step_ns")),
        (vec![&212.25e9.into()], vec![&(-212.25e9).into()])
    );

    let ntpd = [
        logged("09:00:00", "ntpd", "frequency error 507 PPM exceeds tolerance 500 PPM"),
        logged("09:00:00", "ntpd", "time reset +2.400000 s"),
        logged("09:20:00", "ntpd", "0.0.0.0 061c 0c clock_step +2.300000 s"),
    ];
    judged(&[&ntpd.join("\n")], "warn", &["wall-clock-jump", "wrong-rate"])
        .says(&[
            "ntpd stepped the clock ahead by 2.4 s",
            "20 min apart",
            "so slow that ntpd is at its limit of 500 ppm",
            "Mend the rate first",
        ])
        .never_says(&["chronyc", "-x"]);
}

#[test]
fn jumps_back_are_counted_in_any_number_and_either_order() {
    for (count, message) in [
        (3, "Time jumped backwards, rotating."),
        (500, "Realtime clock jumped backwards relative to last journal entry, rotating."),
    ] {
        let mut lines: Vec<_> =
            (1..=count).map(|n| format!("[{n}300.5] systemd-journald[88]: {message}")).collect();
        lines.insert(0, DETECTED.into());
        for _ in 0..2 {
            let judged = judged(&[&lines.join("\n")], "warn", &["wall-clock-jump"]);
            assert_eq!(
                judged
                    .says(&[&format!("jump back, {count} times")])
                    .timeline("times")
                    .iter()
                    .filter_map(|times| times.as_u64())
                    .sum::<u64>(),
                count + 2
            );
            lines = lines.join("\n").lines().rev().map(String::from).collect();
        }
    }
}

#[test]
fn the_steps_of_a_boot_and_of_a_waking_are_no_fault() {
    let stepped =
        |time, seconds| logged(time, "chronyd", &format!("System clock was stepped by {seconds} seconds"));
    judged(&[BOOT, &stepped("06:00:09", -1.4)], "pass", &["wall-clock-step"]).says(&["back by 1.4 s"]);
    judged(&[BOOT, &stepped("08:00:00", -1.4)], "warn", &["wall-clock-jump"]).says(&["makestep 1 3"]);
    let forward = logged("09:00:01", "chronyd", "Forward time jump detected!");
    judged(&[BOOT, "May 02 09:00:00 h kernel: PM: suspend exit", &forward], "pass", &["wall-clock-step"]);
    judged(&[BOOT, &forward], "warn", &["wall-clock-jump"]).says(&["Let only chronyd"]);
}

#[test]
fn a_step_of_unknown_size_does_not_pass_and_many_are_a_fault() {
    let changed = |second: u32| logged(&format!("09:00:{second:02}"), "systemd", "Time has been changed");
    judged(&[BOOT, &changed(0)], "inconclusive", &["too-little-evidence"])
        .says(&["systemd saw that the clock was set"]);
    judged(
        &[BOOT, &logged("09:00:00", "ntpd", "0.0.0.0 0613 03 spike_detect -6.100000 s")],
        "inconclusive",
        &["too-little-evidence"],
    )
    .says(&["may be 6.1 s fast"]);
    let often = [7, 6, 12, 11, 17, 16].map(changed).join("\n");
    let judged = judged(&["Hypervisor vendor: Microsoft", &often], "warn", &["wall-clock-jump"]);
    assert_eq!(
        judged.says(&["6 times", "on a timer", "Hyper-V's Time Synchronization"]).timeline("line")[0],
        2
    );
}

#[test]
fn a_guest_tool_that_set_the_clock_is_named() {
    let step = "[640.0] 10:00:00.1 timesync vgsvcTimeSyncWorker: Radical guest time change: 5 400 000 000 000ns (GuestNow=1 fSetTimeLastLoop=true )";
    judged(&[step], "warn", &["wall-clock-jump"])
        .says(&["VBoxService stepped the clock ahead by 5,400 s (1.5 h)"]);
    let vmware = ["09:00:00", "09:01:00", "09:02:00"]
        .map(|time| logged(time, "vmtoolsd", "Periodic synchronization: stepping time."));
    judged(
        &[&logged("08:00:00", "ntpd", "Listen normally on 2 lo 127.0.0.1:123"), &vmware.join("\n")],
        "warn",
        &["wall-clock-jump"],
    )
    .says(&["keep ntpd", "vmware-toolbox-cmd"]);
}

#[test]
fn a_table_of_sources_gives_the_offset_from_the_chosen_one() {
    let outlier = "x192.0.2.1  .GPS.  1 u  9  64  377  1.000  9000.00  0.300";
    let chosen = |figures: &str| format!("*192.0.2.2  192.0.2.9  2 u  12  64  377  {figures}");
    judged(&[&peers(&[outlier, &chosen("0.400  -1.250  0.200")])], "pass", &[]).says(&["1.25 ms fast"]);
    judged(&[&peers(&[&chosen("0.400  2600.00  40.000")])], "warn", &["wrong-time"]).says(&[
        "2.6 s slow",
        "ntpq -p",
        "at least 1.44 h",
    ]);
    judged(&[&peers(&[&chosen("90.000  130.000  80.000")])], "inconclusive", &["too-little-evidence"])
        .says(&["too noisy"]);
    judged(
        &[&peers(&["*a-very-long-name.example.org", "   192.0.2.9  2 u  12  64  377  0.4  0.5  0.2"])],
        "pass",
        &[],
    );
    judged(&[&peers(&[" 192.0.2.2  .INIT.  16 u  -  64  0  0.000  0.000  0.000"])], "warn", &["wrong-time"])
        .says(&["not synchronised"]);
    judged(&[&peers(&["*LOCAL(0)  .LOCL.  10 l  3  64  377  0.000  0.000  0.001"])], "warn", &["wrong-time"])
        .says(&["own clock"]);
    judged(&[&peers(&[outlier, &outlier.replace("9000", "-200")])], "warn", &["witnesses-disagree"]);
    judged(&["^* 192.0.2.2   3   6   377    20   +750ms[ +751ms] +/-   12ms"], "warn", &["wrong-time"])
        .says(&["750 ms fast", "chronyc"]);
}

#[test]
fn advice_names_the_daemon_that_is_there() {
    let unanswered = |time| {
        logged(
            time,
            "systemd-timesyncd",
            "Timed out waiting for reply from 192.0.2.1:123 (pool.example.org).",
        )
    };
    let thrice = ["07:00:00", "07:00:10", "07:00:20"].map(unanswered).join("\n");
    judged(&[BOOT, &thrice], "warn", &["wrong-time"])
        .says(&["timedatectl timesync-status", "port 123"])
        .never_says(&["chronyc", "ntpq"]);
    judged(
        &[BOOT, &thrice, &logged("07:00:30", "systemd-timesyncd", "Contacted time server 192.0.2.2:123.")],
        "pass",
        &[],
    );
    judged(&["       Offset: -2min 3.500s\n Packet count: 4"], "warn", &["wrong-time"])
        .says(&["123.5 s (2.06 min) fast", "systemd-timesyncd"]);
    let panic =
        logged("07:00:00", "ntpd", "0.0.0.0 0617 07 panic_stop +4000 s; set clock manually within 1000 s.");
    judged(&["Hypervisor vendor: Xen", &panic], "warn", &["wrong-time"]).says(&[
        "4,000 s (1.11 h) slow",
        "would not correct",
        "tinker panic 0",
    ]);
    let split = [
        logged("07:00:00", "chronyd", "System clock wrong by 900.0 seconds"),
        logged("07:02:00", "chronyd", "Can't synchronise: no majority"),
    ];
    judged(&[&split.join("\n")], "warn", &["witnesses-disagree"]).never_says(&["makestep"]);
}

#[test]
fn the_rtc_gives_an_offset_that_no_time_zone_explains() {
    let status = |rtc| {
        format!(
            "Universal time: Sat 2026-05-02 10:00:00 UTC\n      RTC time: Sat 2026-05-02 {rtc}\nSystem clock synchronized: no"
        )
    };
    judged(&[&status("10:52:00")], "warn", &["wrong-time"])
        .says(&["3,120 s (52 min) slow according to the RTC"]);
    judged(&[&status("15:30:02")], "warn", &["wrong-time"]).never_says(&["RTC"]);
}

#[test]
fn a_step_belongs_to_an_earlier_boot_only_if_its_time_shows_that() {
    let step = |day| format!("May {day} 09:00:00 h chronyd[61]: System clock was stepped by 75.0 seconds");
    judged(&[&step("01"), BOOT], "pass", &["earlier-boot"]).says(&["75 s"]);
    judged(&[&step("02"), BOOT], "warn", &["wall-clock-jump"]);
    judged(&[&step("01"), DETECTED], "warn", &["wall-clock-jump"]);
    let daemon_log =
        [step("01"), "-- Reboot --".into(), logged("06:00:09", "chronyd", "Selected source 192.0.2.1")]
            .join("\n");
    judged(&[&daemon_log], "pass", &["earlier-boot"]);
    judged(&[DETECTED, &small_skew("tsc"), &daemon_log], "warn", &["kernel-demoted-tsc", "earlier-boot"]);
}

#[test]
fn lines_about_time_that_are_not_understood_are_shown_and_do_not_pass() {
    for (line, shown) in [
        (
            "May 02 07:00:00 h kernel: clocksource: gremlins seen on CPU3".into(),
            "clocksource: gremlins seen on CPU3",
        ),
        (logged("07:00:00", "chronyd", "Gave up using source 4"), "chronyd: Gave up using source 4"),
        (
            logged("07:00:00", "etcd", "clock drift against peer db7.example.org is 1.5s"),
            "etcd: clock drift against peer *** is 1.5s",
        ),
    ] {
        let log = [BOOT, &line, &line];
        let found = judged(&log, "inconclusive", &["too-little-evidence"]);
        assert_eq!(
            found.says(&["2 lines about time were not"]).paste()["not_understood"],
            serde_json::json!([{"line": 3, "text": shown, "times": 2}])
        );
        assert!(run_on(log.join("\n"), "host --kernel-log").out.contains(shown));
        // They hide no warning.
        assert_eq!(demoted(&[DETECTED, &small_skew("tsc"), &line]).paste()["lines_not_understood"], 1);
    }
}
