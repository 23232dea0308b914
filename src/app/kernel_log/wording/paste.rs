//! The verdict on one host of a paste, and its timeline, in words.

use super::leap::leap_clause;
use super::phrases::{megahertz, ppm_as_logged, seconds_as_logged};
use super::steps::step_clause;
use super::wall_time::{self, fast_or_slow, source_clause};
use crate::app::base::id::{Severity, Verdict};
use crate::app::base::show;
use crate::app::base::words::{FindingText, Words};
use crate::app::kernel_log::evidence::paste::{Entry, Statement};
use crate::app::kernel_log::findings::Boot;
use crate::app::kernel_log::findings::paste::{JudgedHost, PasteFinding};

const MOST_WARNINGS_NAMED: usize = 4;

pub fn text(host: &JudgedHost, finding: &PasteFinding) -> FindingText {
    let words = match finding {
        PasteFinding::Kernel(finding) => super::words_of_boot(&host.boot, finding),
        PasteFinding::Time(finding) => wall_time::words(host, finding),
        PasteFinding::EarlierBoot { warning, troubled_boots } => {
            Words::new(format!("In an earlier boot: {}", wall_time::summary(warning)))
                .evidence(format!("{} had trouble with wall time. The timeline shows it.", show::counted(*troubled_boots as u64, "earlier boot")))
                .cause("The verdict is for the latest boot alone.")
                .advice("To judge that boot, save its log alone: journalctl -b -1 gives the one before this.")
                .figure("troubled_boots", *troubled_boots as f64)
        }
        PasteFinding::Blank => Words::new("The log does not say what became of the counter, or how good wall time is.")
            .evidence("No line of the latest boot gives the counter's frequency, a clocksource, the kernel's verdict, or a daemon's offset.")
            .cause("The log has wrapped since boot, or it is not a kernel log.")
            .advice("Save the whole of this boot's log: journalctl -b"),
        PasteFinding::NotUnderstood { lines } => {
            Words::new(format!("{} about time {} not understood.", show::counted(*lines, "line"), if *lines == 1 { "was" } else { "were" }))
                .evidence("The rest shows no trouble. Such lines are listed under \"Not understood\".")
                .cause("clockscope has no pattern for their wording, or they were cut off or wrapped.")
                .advice("Read them yourself, and run `clockscope check --duration 1min` on that machine.")
                .figure("lines", *lines as f64)
        }
        PasteFinding::TooLarge { line } => Words::new("The file holds too many hosts or boots to be judged whole.")
            .evidence(format!("Lines were left out from line {} on. Those before it show no trouble.", show::grouped(*line)))
            .cause("Only so many lines about time are held in memory.")
            .advice("Split the file by host or by date."),
    };
    FindingText { severity: finding.severity(), ..words.under(finding.id()) }
}

/// `findings` are the host's, in words.
pub fn headline(host: &JudgedHost, findings: &[FindingText]) -> String {
    if host.verdict() != Verdict::Pass {
        let gravest =
            findings.iter().filter(|finding| finding.severity > Severity::Info).take(MOST_WARNINGS_NAMED);
        return gravest.map(|finding| finding.summary.as_str()).collect::<Vec<_>>().join(" ");
    }
    let of_counter = host
        .tells_of_counter()
        .then(|| super::passed_over(&host.boot).unwrap_or_else(|| sound_counter(&host.boot)));
    let of_events = host.findings.iter().filter_map(|finding| match finding {
        PasteFinding::Time(finding) => Some(wall_time::summary(finding)),
        _ => None,
    });
    let printed = host.accounts.offsets().next_back().filter(|(entry, _)| entry.writer.is_command());
    let of_source = match (printed, host.synchronised_by()) {
        (Some((_, offset)), _) => Some(format!(
            "Wall time is {} according to {}.",
            fast_or_slow(offset.nanos),
            offset.writer.name()
        )),
        (None, Some(writer)) => Some(format!("Wall time is synchronised according to {}.", writer.name())),
        (None, None) => None,
    };
    let lack = of_counter.is_none().then(|| "The log says nothing of the counter.".into());
    of_counter.into_iter().chain(of_events).chain(of_source).chain(lack).collect::<Vec<_>>().join(" ")
}

fn sound_counter(boot: &Boot) -> String {
    let subject = if boot.log.earlier_boots.is_empty() { "The log" } else { "The log's latest boot" };
    let runs = boot.log.frequency.map(|frequency| format!(", which runs at {}", megahertz(frequency)));
    let shows = (!boot.log.is_blank())
        .then(|| format!("{subject} shows no demotion of the counter{}.", runs.unwrap_or_default()));
    let ends = boot.clocksource.map(|name| format!("The kernel ends on {name}."));
    shows.into_iter().chain(ends).collect::<Vec<_>>().join(" ")
}

/// An entry of the timeline: its name for scripts, and what follows the writer's name.
pub fn event(entry: &Entry) -> (&'static str, String) {
    match &entry.statement {
        Statement::Boot => ("boot", "booted".into()),
        Statement::Stepped(step) => ("step", step_clause(true, *step)),
        Statement::SawStep(step) => ("step-seen", step_clause(false, *step)),
        Statement::SetAtStart => ("first-set", "gave the clock its first time".into()),
        Statement::AskedToSet => ("set-command", "was asked to run a command that sets the clock".into()),
        Statement::Offset { nanos, .. } => ("offset", format!("found wall time {}", fast_or_slow(*nanos))),
        Statement::Spike { nanos } => {
            ("spike", format!("found wall time {}, and waited for more readings", fast_or_slow(*nanos)))
        }
        Statement::Refused { nanos } => {
            ("refused", format!("found wall time {}, and would not correct it", fast_or_slow(*nanos)))
        }
        Statement::Rate { ppm } => (
            "rate",
            format!(
                "took the clock to run {} {}",
                ppm_as_logged(ppm.abs()),
                if *ppm > 0.0 { "fast" } else { "slow" }
            ),
        ),
        Statement::Source(state) => ("source", source_clause(entry.writer, *state).into()),
        Statement::LeapSecond(leap) => ("leap-second", leap_clause(*leap).into()),
        Statement::WentBack { nanos } => ("went-back", format!("saw time go back by {}", show::time(*nanos))),
        Statement::CounterUnstable => ("counter-unstable", "called the counter unstable".into()),
        Statement::CounterRepaired => ("counter-repaired", "repaired a CPU's counter".into()),
        Statement::Switched(name) => ("clocksource", format!("switched to {name}")),
        Statement::Clocksource(name) => ("clocksource", format!("gives {name} as the clocksource")),
        Statement::Woke => ("resume", "woke from a sleep".into()),
        Statement::Migrated => ("migration", "was stopped for a migration or a snapshot".into()),
        Statement::Paused { nanos } => {
            ("pause", format!("saw the host's time move by {} at once", seconds_as_logged(*nanos)))
        }
        Statement::Reboot
        | Statement::DaemonStarted
        | Statement::OffersCounter(_)
        | Statement::Guest(_)
        | Statement::SystemTime(_)
        | Statement::RtcTime(_)
        | Statement::Routine => ("other", String::new()),
    }
}
