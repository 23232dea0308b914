//! Stalls, in words.

use super::evidence::Stall;
use super::findings::{Cause, StallFinding, Stalls};
use super::observation::LONG_STALL;
use crate::app::base::show;
use crate::app::base::words::{Worded, Words};
use crate::app::run::wording::phrases::into_the_run;

impl Cause {
    /// For a heading.
    pub fn title(self) -> &'static str {
        match self {
            Self::Preempted => "Preempted",
            Self::Steal => "Steal",
            Self::Throttled => "Throttled",
            Self::Stopped => "Stopped",
            Self::Unexplained => "Unexplained",
        }
    }

    /// Follows "lost mostly".
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Preempted => "to preemption by other threads",
            Self::Steal => "to steal by the hypervisor",
            Self::Throttled => "to the cgroup's CPU quota",
            Self::Stopped => "while the process was stopped",
            Self::Unexplained => "to interrupts, firmware or the hypervisor",
        }
    }
}

pub fn percent(share: f64) -> String {
    format!("{}%", show::number(100.0 * share))
}

/// `the whole process stood still for 700 ms`.
pub fn event(stall: &Stall) -> String {
    let who = if stall.cpus.is_empty() { "the whole process".into() } else { stall.cpus.phrase() };
    format!("{who} stood still for {}", show::time(stall.length as f64))
}

impl Stalls {
    /// The result of the stall probe as a sentence.
    pub fn headline(&self) -> String {
        let Some(noisiest) = self.noisiest() else { return "No CPU has been watched for stalls yet.".into() };
        let longest = self.longest.filter(|&longest| longest > 0).map(|longest| show::time(longest as f64));
        match (longest, noisiest.lost.chief()) {
            (Some(longest), Some(cause)) => format!(
                "The longest stall was {longest}. CPU {} lost {} of its time, mostly {}.",
                noisiest.cpu,
                percent(noisiest.share_lost()),
                cause.phrase()
            ),
            (Some(longest), None) => format!("The longest stall was {longest}."),
            (None, _) => format!("No stall over {} was seen.", show::time(noisiest.threshold as f64)),
        }
    }
}

impl Worded for StallFinding {
    fn words(&self) -> Words {
        match self {
            Self::Unwatched(cpus) => {
                Words::new(format!("{} could not be watched for stalls.", cpus.phrase()))
                    .evidence("The workers there finished no window.")
                    .cause("A real-time thread, a CPU quota or the hypervisor held the CPUs throughout.")
                    .advice("Look for what runs there, or leave those CPUs out with --cpus.")
            }
            Self::Long { longest, count } => {
                let mut summary = format!("{}, while the clocks ran on.", event(longest));
                summary[..1].make_ascii_uppercase();
                let others = match count {
                    1 => String::new(),
                    _ => format!(
                        "It was the longest of {} over {}.",
                        show::counted(*count, "stall"),
                        show::time(LONG_STALL as f64)
                    ),
                };
                let cause = if longest.cpus.is_empty() {
                    "The process was stopped, frozen or throttled, or the machine was paused or overloaded."
                } else {
                    "Another thread, a CPU quota, firmware or the hypervisor held the CPU."
                };
                Words::new(summary)
                .evidence(format!("That was {}.", into_the_run(longest.at.max(0))))
                .evidence(others)
                .cause(cause)
                .advice("To a program this looks like a jump in time, but it is none. `clockscope stalls` looks for the cause.")
                .figure("size_ns", longest.length as f64)
                .moment("at_s", longest.at)
                .figure("count", *count as f64)
            }
        }
    }
}
