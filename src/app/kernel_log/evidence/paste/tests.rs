//! The forms in which programs' lines come, and the limits on memory. What a user is told is tested through the program.

use super::*;

const STEP: &str = "System clock was stepped by -7.500000 seconds";

fn read(log: &str) -> Paste {
    Paste::read(log.lines())
}

fn steps(host: &HostLog) -> Vec<(f64, u64)> {
    host.entries().filter_map(|entry| Some((entry.statement.step()?.nanos()? / 1e9, entry.times))).collect()
}

#[test]
fn a_programs_line_is_read_under_every_header() {
    for (header, date, uptime_s) in [
        ("", None, None),
        ("chronyd[4]: ", None, None),
        ("Jul  4 08:00:01 h chronyd: ", Some("Jul 04 08:00:01"), None),
        ("> > Jul 04 08:00:01 chronyd[4]: ", Some("Jul 04 08:00:01"), None),
        (" 4 Jul 08:00:01 chronyd[4]: ", Some("Jul 04 08:00:01"), None),
        ("/var/log/syslog.1:Jul  4 08:00:01 h /usr/sbin/chronyd[4]: ", Some("Jul 04 08:00:01"), None),
        ("Sat Jul  4 08:00:01 2026 daemon.warn chronyd[4]: ", Some("2026-07-04 08:00:01"), None),
        ("Sat 2026-07-04 08:00:01 CEST h chronyd[4]: ", Some("2026-07-04 08:00:01"), None),
        ("2026-07-04T08:00:01Z ", Some("2026-07-04 08:00:01"), None),
        ("<28>1 2026-07-04T08:00:01Z h chronyd 4 - - ", Some("2026-07-04 08:00:01"), None),
        ("[Sat Jul  4 08:00:01 2026] chronyd[4]: ", Some("2026-07-04 08:00:01"), None),
        ("[  310.5] h chronyd[4]: ", None, Some(310.5)),
        ("daemon:warn  : [  310.5] chronyd[4]: ", None, Some(310.5)),
        ("28,900,310500000,-;chronyd[4]: ", None, Some(310.5)),
        ("Jul  4 08:00:01 h kernel: [  310.5] chronyd[4]: ", Some("Jul 04 08:00:01"), Some(310.5)),
    ] {
        let paste = read(&format!("{header}{STEP}"));
        assert_eq!(steps(&paste.hosts[0]), [(-7.5, 1)], "{header}");
        let stamp = paste.hosts[0].boots[0][0].prefix.stamp;
        assert_eq!(
            (stamp.date.map(|date| date.to_string()).as_deref(), stamp.uptime_s),
            (date, uptime_s),
            "{header}"
        );
    }
    let entry = serde_json::json!({"SYSLOG_IDENTIFIER": "chronyd", "_TRANSPORT": "syslog", "MESSAGE": STEP});
    assert_eq!(steps(&read(&format!("{entry:#}")).hosts[0]), [(-7.5, 1)]);
    let repeated = read(&format!("Jul  4 08:00:01 h chronyd[4]: message repeated 6 times: [ {STEP}]"));
    assert_eq!(steps(&repeated.hosts[0]), [(-7.5, 6)]);
}

#[test]
fn a_message_that_is_only_quoted_says_nothing() {
    for line in [
        format!("$ grep '{STEP}' /var/log/syslog"),
        format!("Jul  4 08:00:01 h sudo[4]: u : COMMAND=/usr/bin/grep {STEP}"),
        "Jul  4 08:00:01 h npm[4]: tsc failed".into(),
        "[3.0] codec: selected source 2".into(),
        "[3.0] mmc0: failed to enable clock".into(),
        "[3.0] nvme0: request timed out, reset controller".into(),
        "Jul  4 08:00:01 h systemd[1]: Started Daily apt timer.".into(),
        "Jul  4 08:00:01 h app[4]: Frequency : 900 ppm slow".into(),
    ] {
        let paste = read(&line);
        assert_eq!((paste.lines_used, paste.lines_not_understood), (0, 0), "{line}");
    }
}

#[test]
fn a_damaged_figure_is_not_understood() {
    for figure in ["NaN", "inf", "1e300", "7,5", ""] {
        let paste = read(&format!("chronyd[4]: System clock was stepped by {figure} seconds"));
        assert_eq!((paste.lines_used, paste.lines_not_understood), (0, 1), "{figure}");
    }
}

#[test]
fn the_routine_lines_of_a_boot_are_understood() {
    let paste = read(
        "tsc: Fast TSC calibration using PIT\n[Firmware Bug]: TSC_DEADLINE disabled due to Errata\n\
         [Firmware Bug]: TSC doesn't count with P0 frequency!\nkvm-clock: using sched offset of 5 cycles\n\
         hpet: 8 channels of 3 reserved for per-cpu timers\nsched_clock: Marking stable (1, 2)->(3, 4)\n\
         Kernel command line: clocksource.max_cswd_read_retries=5\nrtc_cmos 00:01: setting system clock to 2026-07-04\n\
         ntpd[4]: kernel reports TIME_ERROR: 0x41: Clock Unsynchronized\nchronyd[4]: Loaded 0 symmetric keys\n\
         Next DST change: DST ends (the clock jumps one hour backwards) at",
    );
    assert_eq!((paste.lines_used, paste.unknown), (11, vec![]));
}

#[test]
fn a_line_that_is_shown_keeps_nothing_private() {
    let paste = read(
        "Jul  4 08:00:01 oak app[4]: clock skew of -1.5s on CPU2 between Oak and elm-primary, pine3, fir.example.org \
         (192.0.2.1, 2001:db8::1) id 0123456789abcdef0123456789abcdef token=swordfish key=\"x\" in /home/ann by ann@oak\n\
         Jul  4 08:00:02 elm chronyd[4]: Selected source 192.0.2.1",
    );
    assert_eq!(
        paste.unknown[0].text.replace("***", "_"),
        "app: clock skew of -1.5s on CPU2 between _ and _, _, _ (_, _) id _ token=_ key=\"_\" in _ by _"
    );
}

#[test]
fn a_flood_keeps_its_count_and_its_largest_step() {
    let step = |index: u32| {
        format!("chronyd[4]: System clock was stepped by {} seconds", if index == 2_500 { 90 } else { 2 })
    };
    let kept = steps(&Paste::read((0..5_000).map(step)).hosts[0]);
    assert!(kept.len() < 20 && kept.iter().any(|&(seconds, _)| seconds == 90.0), "{kept:?}");
    assert_eq!(kept.iter().map(|(_, times)| times).sum::<u64>(), 5_000);
}

#[test]
fn hosts_beyond_the_limit_are_not_dropped_in_silence() {
    let paste = Paste::read((1..=1_005).map(|host| format!("Jul  4 08:00:01 h{host} chronyd[4]: {STEP}")));
    assert_eq!((paste.hosts.len(), paste.full_at), (1_000, Some(1_001)));
}
