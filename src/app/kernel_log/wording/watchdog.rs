//! A demotion by the clocksource watchdog, in words.

use super::phrases::{Explanation, SAVE_WHOLE_LOG, clock, is_before, run_check};
use crate::app::base::show;
use crate::app::kernel_log::evidence::{
    Demotion, Diagnosis, Elapsed, Generation, WatchdogReport, is_paravirtual,
};
use crate::app::kernel_log::findings::Boot;
use crate::counter::clocksource::Clocksource;

pub fn explain(boot: &Boot, demotion: &Demotion, report: &WatchdogReport) -> Explanation {
    let watchdog = report.watchdog.as_ref().map_or("its watchdog".into(), clock);
    let if_false_alarm = advice_if_false_alarm(boot, demotion);
    let explanation = match report.diagnosis {
        Diagnosis::NoFigures => Explanation::new(
            "its watchdog rejected it",
            "Some of the watchdog's figures are missing, so the log does not show which clock was wrong.",
            format!("{} {}", watched_in_vain(boot).as_deref().unwrap_or(SAVE_WHOLE_LOG), run_check(boot)),
        ),
        Diagnosis::SlowRead { delay_ns } => Explanation::new(
            format!(
                "reading {} took {}, and no skew was measured",
                report.watchdog.as_ref().map_or("the clocks".into(), clock),
                delay_ns.map_or("too long".into(), show::time)
            ),
            "It is probably a false alarm: heavy load, firmware or a hypervisor delayed every attempt to compare the clocks.",
            if_false_alarm,
        ),
        Diagnosis::RanLate => Explanation::new(
            match report.counter_elapsed.zip(report.watchdog_elapsed) {
                Some((counter, gap)) if gap.exact().is_none() || !counter.may_be(gap.low_ns) => {
                    format!(
                        "its check ran late, and both clocks counted at least {}",
                        show::at_least(counter.low_ns.min(gap.low_ns))
                    )
                }
                Some((_, gap)) => format!("its check ran late, after {}", elapsed(gap)),
                None => "its check ran late".into(),
            },
            "It is probably a false alarm: the machine stalled or was paused for longer than the watchdog's arithmetic allows.",
            format!("Look for what held the machine up. {if_false_alarm}"),
        ),
        Diagnosis::WatchdogWrapped { wrap_ns } => Explanation::new(
            format!(
                "its check ran so late that {watchdog} wrapped, as it does every {}",
                show::time(wrap_ns)
            ),
            "It is probably a false alarm: the figures fit a machine that stalled or was paused for that long.",
            format!("Look for what held the machine up. {if_false_alarm}"),
        ),
        Diagnosis::LostTicks => Explanation::new(
            skew(report),
            "It may be a false alarm: the watchdog was jiffies, which lose ticks in a busy guest or with interrupts held off.",
            if_false_alarm,
        ),
        Diagnosis::WatchdogStopped => faulty_watchdog(boot, report, format!("{watchdog} stopped")),
        Diagnosis::WatchdogWentBack => faulty_watchdog(boot, report, format!("{watchdog} went back")),
        Diagnosis::WatchdogCountedNothing => {
            faulty_watchdog(boot, report, format!("{watchdog} went back or stopped"))
        }
        Diagnosis::CounterCountedNothing => Explanation {
            evidence: "The kernel gives the counter's interval as zero, as it does in either case.".into(),
            ..faulty_counter(boot, demotion, "it went back or stopped".into())
        },
        Diagnosis::LeaptOrWrapped { nanos, wrap } => Explanation::new(
            format!(
                "either it leapt at least {} ahead, or the check ran so late that {watchdog} wrapped",
                show::time(nanos)
            ),
            format!(
                "The log does not give the counter's frequency, so the figures fit both a leap and a machine that stalled or was paused: {watchdog} wraps every {}.",
                elapsed(wrap)
            ),
            format!("{SAVE_WHOLE_LOG} Its frequency tells the two apart. Leave the watchdog on until then."),
        ),
        Diagnosis::CounterLeapt { nanos } => {
            let is_exact =
                report.skew_ns.is_some() || report.counter_elapsed.and_then(Elapsed::exact).is_some();
            let at_least = if is_exact { "" } else { "at least " };
            faulty_counter(boot, demotion, format!("it leapt {at_least}{} ahead", show::time(nanos)))
        }
        Diagnosis::CounterWentBack { has_restarted: true } => {
            faulty_counter(boot, demotion, "it restarted".into())
        }
        Diagnosis::CounterWentBack { has_restarted: false } => {
            faulty_counter(boot, demotion, "it went back".into())
        }
        Diagnosis::CounterStopped { nanos } => {
            faulty_counter(boot, demotion, format!("it stood still for at least {}", show::time(nanos)))
        }
        Diagnosis::Miscalibrated { true_hz } => Explanation::new(
            skew(report),
            format!(
                "The kernel's frequency was probably wrong: the skew fits {:.3} MHz, which the log also gives.",
                true_hz / 1e6
            ),
            "Reboot to calibrate again, and update the kernel and the firmware if it recurs. Leave the watchdog on: without it the time would run at the wrong rate.",
        ),
        Diagnosis::Skew => disagreement(boot, demotion, report),
    };
    let evidence = if explanation.evidence.is_empty() { counts(report) } else { explanation.evidence };
    // The counter kept no time, so the kernel's opinion of it is of no weight to the system clocks.
    let advice = match demotion.other_in_use() {
        Some(name) if is_paravirtual(name) => format!(
            "Nothing is needed for programs that take the time from clock_gettime. Stay on {name}, and do not read the raw counter in this guest."
        ),
        _ => explanation.advice,
    };
    Explanation { evidence, advice, ..explanation }
}

/// The clocks disagreed, and the figures alone do not show why.
fn disagreement(boot: &Boot, demotion: &Demotion, report: &WatchdogReport) -> Explanation {
    let leave_on = format!(
        "{} Leave the watchdog on until you know which clock was wrong. {}",
        run_check(boot),
        look_for_update(boot)
    );
    let off_by =
        report.skew_ppm().map_or("at a wrong rate".into(), |ppm| format!("{} off", show::rate(ppm.abs())));
    if demotion.moment.is_after_migration {
        return Explanation::new(
            report
                .skew_ppm()
                .map_or_else(|| skew(report), |ppm| format!("its rate changed by {}", show::rate(ppm.abs()))),
            "The new host's counter runs at another rate, and the hypervisor did not scale it for the guest.",
            format!(
                "Stay on the hypervisor's clock, which follows the new rate. Leave the watchdog on: without it the clocks would run {off_by}. To use the counter, migrate only between hosts of one frequency."
            ),
        );
    }
    if boot.is_guest {
        let cause = "Either the counter or the clock that watched it was wrong. A migration, a pause of the guest or a sleep of the host can do this.";
        return Explanation::new(
            skew(report),
            cause,
            format!("Ask the host's log what happened to the guest at that time. {leave_on}"),
        );
    }
    let (cause, first) = if report.is_skew_small() != Some(true) {
        let cause = "Either the counter or the clock that watched it was wrong. In a guest, a pause of the host can do this too.";
        return Explanation::new(skew(report), cause, leave_on);
    } else if demotion.moment.is_at_boot() {
        (
            "The calibration at boot may be wrong, as it can be after a warm reboot. Otherwise one of the two clocks was disturbed.",
            "Try a cold boot, with the power off.",
        )
    } else if demotion.generation == Generation::Rewritten {
        (
            "One of the two clocks really changed its rate. Load cannot cause this skew: this watchdog reads with interrupts off, and drops slow readouts.",
            run_check(boot),
        )
    } else {
        let cause = "Either the counter or the clock that watched it was wrong; long interrupts and heavy load also cause this.";
        return Explanation::new(skew(report), cause, advice_if_false_alarm(boot, demotion));
    };
    let last = match watchdog_off(boot, demotion) {
        Ok(parameter) => format!(
            "Boot with {parameter} only if an outside clock then agrees with the counter (`clockscope calibrate --ntp SERVER`): otherwise it leaves the clocks {off_by}."
        ),
        Err(instead) => instead,
    };
    Explanation::new(skew(report), cause, format!("{first} If it recurs, update the firmware. {last}"))
}

fn advice_if_false_alarm(boot: &Boot, demotion: &Demotion) -> String {
    let remedy = match watchdog_off(boot, demotion) {
        Ok(parameter) => format!(
            "If the counter passes, reboot to get it back. If this recurs, update the kernel. As a last resort boot with {parameter}, after which nothing guards the counter."
        ),
        Err(instead) => instead,
    };
    format!("{} {remedy}", run_check(boot))
}

/// The boot parameter that turns the watchdog off, or else a sentence on what to do instead.
fn watchdog_off(boot: &Boot, demotion: &Demotion) -> Result<&'static str, String> {
    // tsc=nowatchdog came with Linux 5.2. The older tsc=reliable also skips the check of each CPU at boot.
    let is_old = matches!(demotion.generation, Generation::Oldest { .. }) || is_before(boot, 5, 2);
    match watched_in_vain(boot) {
        _ if demotion.generation == Generation::Oldest { has_failover: false } => Err(
            "If the counter fails, clocksource_failover lets the kernel leave it, for a slower clocksource."
                .into(),
        ),
        _ if !demotion.cpus_off.is_empty() => {
            Err(format!("Leave the watchdog on, since the CPUs disagreed. {}", look_for_update(boot)))
        }
        _ if demotion.moment.is_after_migration => {
            Err("Leave the watchdog on, since a migration may change the counter's rate.".into())
        }
        _ if !demotion.is_of_tsc => Err("If the counter passes, report it to the kernel's vendor.".into()),
        Some(update) => Err(update),
        None => Ok(if is_old { "tsc=reliable" } else { "tsc=nowatchdog" }),
    }
}

fn look_for_update(boot: &Boot) -> &'static str {
    if boot.is_guest { "Check the host's clocks and its hypervisor." } else { "Look for a firmware update." }
}

fn faulty_watchdog(boot: &Boot, report: &WatchdogReport, fault: String) -> Explanation {
    let is_in_use = report.watchdog.is_some() && boot.clocksource == report.watchdog.as_ref();
    let what = if is_in_use { format!("{fault}, yet the kernel switched to it") } else { fault };
    let is_hpet = report.watchdog == Some(Clocksource::Hpet);
    let mut cause =
        "The fault is the watchdog's: the counter's count fits the 500 ms between checks.".to_owned();
    if is_hpet && !boot.is_guest {
        cause += " Some Intel chipsets stop the HPET in deep idle (PC10).";
    }
    if is_in_use {
        cause += " The kernel now runs on it, so the system clocks may lose time.";
    }
    let remedy =
        if is_hpet { "Update the kernel, or boot with hpet=disable." } else { look_for_update(boot) };
    Explanation::new(what, cause, format!("{remedy} {}", run_check(boot)))
}

fn faulty_counter(boot: &Boot, demotion: &Demotion, what: String) -> Explanation {
    let cause = if boot.is_guest {
        "The hypervisor changed the counter, as a migration, a restore or a sleep of the host can."
    } else if demotion.moment.is_after_resume {
        "The firmware did not keep the counter across the sleep."
    } else {
        "Firmware, a hypervisor, or a tool that changes the processor's clocks disturbed the counter."
    };
    let advice = format!("Leave the watchdog on: it is what caught this. {}", look_for_update(boot));
    Explanation::new(what, cause, advice)
}

fn skew(report: &WatchdogReport) -> String {
    let against = report.watchdog.as_ref().map_or("its watchdog", Clocksource::name);
    match (report.skew_ppm(), report.skew_ns) {
        (Some(ppm), _) => format!("it was off by {} against {against}", show::rate(ppm.abs())),
        (None, Some(nanos)) => format!("it was off by {} against {against}", show::time(nanos.abs())),
        (None, None) => format!("it disagreed with {against}"),
    }
}

/// What each clock counted between two checks, as a sentence. `grep tsc` leaves only the counter's figures.
fn counts(report: &WatchdogReport) -> String {
    let Some(by_counter) = report.counter_elapsed else { return String::new() };
    let counter = match by_counter {
        Elapsed { low_ns, high_ns } if high_ns < 0.0 => {
            format!("went back by {}", elapsed(Elapsed { low_ns: -high_ns, high_ns: -low_ns }))
        }
        _ => format!("counted {}", elapsed(by_counter)),
    };
    let watchdog = report.watchdog.as_ref().zip(report.watchdog_elapsed).map(|(name, counted)| {
        let name = match (name, report.watchdog_hz) {
            (Clocksource::Hpet, Some(hz)) => format!("the {} HPET", show::frequency(hz)),
            _ => clock(name),
        };
        format!(" and {name} counted {}", elapsed(counted))
    });
    let skew = report.skew_ns.filter(|_| report.is_skew_small() == Some(true));
    let skew = skew.map_or(String::new(), |nanos| format!(", a skew of {}", show::time(nanos)));
    format!(
        "Between two checks, due 500 ms apart, the counter {counter}{}{skew}.",
        watchdog.unwrap_or_default()
    )
}

/// A sentence, if the boot parameters should have kept the watchdog away.
fn watched_in_vain(boot: &Boot) -> Option<String> {
    if boot.has_parameter("tsc=watchdog") {
        return Some("If the counter passes, remove tsc=watchdog, which overrides tsc=reliable.".into());
    }
    let parameter = ["tsc=nowatchdog", "tsc=reliable"].into_iter().find(|given| boot.has_parameter(given))?;
    Some(format!("This kernel watched the counter despite {parameter}, so update it."))
}

/// A range where the log does not give the clock's frequency.
fn elapsed(elapsed: Elapsed) -> String {
    elapsed.exact().map_or_else(
        || format!("{} to {}", show::time(elapsed.low_ns), show::time(elapsed.high_ns)),
        show::time,
    )
}
