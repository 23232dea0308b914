//! The user's own limits, in words.

use crate::app::base::show;
use crate::app::base::words::Words;
use crate::app::run::limits::{Limit, LimitFinding};

/// What differs from one limit to another.
struct LimitWords {
    flag: &'static str,
    /// The start of a sentence.
    figure: &'static str,
    cause: &'static str,
    advice: &'static str,
    /// What would settle a figure that is missing, or too near the limit.
    to_settle: &'static str,
}

fn words_for(limit: Limit) -> LimitWords {
    match limit {
        Limit::Stall => LimitWords {
            flag: "--max-stall",
            figure: "The longest stall",
            cause: "Another thread, a CPU quota, interrupts, firmware or the hypervisor held a CPU, or the process was stopped.",
            advice: "The tables of `clockscope stalls` give the causes on each CPU, and the quietest CPUs.",
            to_settle: "A stall can hide between probes, and load lengthens those breaks. `clockscope stalls` with the same limit watches without a break.",
        },
        Limit::WakeDelay => LimitWords {
            flag: "--max-wake-delay",
            figure: "The worst lateness of a sleep",
            cause: "Timer slack, other threads, waking from idle or the hypervisor delayed it.",
            advice: "`clockscope timers` gives the causes for each CPU.",
            to_settle: "It takes 100 sleeps on every CPU. Use `clockscope timers` with the same limit.",
        },
        Limit::ReadCost => LimitWords {
            flag: "--max-read-cost",
            figure: "The cost of reading MONOTONIC",
            cause: "The clocksource, the processor or a hypervisor makes each read that slow.",
            advice: "Run `clockscope cost` for cheaper ways to read the time, and `clockscope host` for the clocksource.",
            to_settle: "Run `clockscope cost` with the same limit, when the machine is quiet.",
        },
        Limit::TimeError => LimitWords {
            flag: "--max-time-error",
            figure: "The error of wall time",
            cause: "No time daemon runs, or it cannot reach its servers, or it has not settled.",
            advice: "Check the time daemon with `chronyc tracking` or `timedatectl`.",
            to_settle: "It takes a synchronised chronyd, or --ntp with a server that is nearer than the limit.",
        },
    }
}

pub fn words(finding: &LimitFinding) -> Words {
    let LimitWords { flag, figure, cause, advice, to_settle } = words_for(finding.limit);
    let allowed = show::time(finding.allowed as f64);
    let words = match finding.found {
        None => {
            Words::new(format!("{figure} was not measured, so {flag} cannot be judged.")).advice(to_settle)
        }
        Some(found) => {
            let (least, most) = (show::at_least(found.at_least), show::bound(found.at_most));
            let words = if finding.is_over() {
                Words::new(format!("{figure} is {least} or more, over your limit of {allowed}."))
                    .cause(cause)
                    .advice(advice)
            } else {
                Words::new(format!("{figure} is not known closely enough to tell whether it is within your limit of {allowed}."))
                    .advice(to_settle)
            };
            let size = if least == most {
                format!("It is {most}")
            } else {
                format!("It lies between {least} and {most}")
            };
            words
                .evidence(format!("{size}, and {flag} is {allowed}."))
                .figure("low_ns", found.at_least)
                .figure("high_ns", found.at_most)
        }
    };
    words.figure("limit_ns", finding.allowed as f64)
}
