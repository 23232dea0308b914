//! Timers, in words.

use super::findings::{Cause, TimerFault, TimerFinding, Timers, plain};
use super::method::{EARLY_IN_A_ROW, PATH_ROUNDS, SILENT_IN_A_ROW};
use super::observation::SleepCall;
use crate::app::base::show;
use crate::app::base::words::{Worded, Words};
use crate::app::run::wording::phrases::into_the_run;
use crate::counter::units::Nanos;

/// The slowest sleeps are worth a sentence if they are this many times as late as the median.
const TELLING_TAIL: Nanos = 4;

/// A dash stands for what was not measured.
pub fn time(nanos: impl Into<Option<Nanos>>) -> String {
    match nanos.into() {
        None => "-".into(),
        Some(0) => "0".into(),
        Some(nanos) => show::time(nanos as f64),
    }
}

impl SleepCall {
    pub fn title(self) -> &'static str {
        match self {
            Self::Nanosleep => "nanosleep",
            Self::NanosleepNoSlack => "nanosleep, no slack",
            Self::Absolute => "absolute deadline",
            Self::Futex => "futex, condvar",
            Self::Timerfd => "timerfd",
            Self::Poll => "poll",
            Self::EpollWait => "epoll_wait",
        }
    }
}

impl Cause {
    /// Follows "mostly".
    fn phrase(self) -> &'static str {
        match self {
            Self::Rounding => "from rounding up to milliseconds",
            Self::Slack => "from timer slack",
            Self::RunQueue => "from waiting in the run queue",
            Self::Rest => "from waking the CPU, interrupts or the hypervisor",
        }
    }
}

impl Timers {
    /// Whether the clock is to blame, if no finding says that it is, and what else is.
    pub fn headline(&self) -> String {
        match (self.tick, self.untimed) {
            _ if plain(&self.calls).is_none() => self.lateness(),
            (Some(tick), _) => {
                format!(
                    "The kernel's timers are to blame: they fire only every {}. {}",
                    time(tick),
                    self.lateness()
                )
            }
            (None, 0) => format!("The clock is not to blame. {}", self.lateness()),
            (None, untimed) => format!(
                "The clock may be to blame: it stood still or stepped during {}. {}",
                show::counted(untimed, "sleep"),
                self.lateness()
            ),
        }
    }

    pub fn lateness(&self) -> String {
        let (Some(all), Some((cpu, latest))) = (plain(&self.calls), self.latest_cpu()) else {
            return "No sleep has been timed.".into();
        };
        let typical = format!(
            "A sleep of {} typically ends {} late, mostly {}.",
            time(self.interval),
            time(all.p50),
            all.typical.chief().phrase()
        );
        if latest.p99.is_none() || latest.slowest.total() / TELLING_TAIL < all.p50 {
            return typical;
        }
        format!(
            "{typical} On CPU {cpu} the slowest 1% average {}, mostly {}.",
            time(latest.slowest.total()),
            latest.slowest.chief().phrase()
        )
    }
}

impl Worded for TimerFinding {
    fn words(&self) -> Words {
        let (fault, cpus, cpu, first, device) = match self {
            Self::Fault { fault, cpus, first_cpu, first, device } => {
                (fault, cpus.phrase(), first_cpu, first, device)
            }
            Self::Unmeasured(cpus) => {
                return Words::new(format!("The timers of {} could not be measured.", cpus.phrase()))
                    .evidence("The workers there timed no sleep, or missed most of the run.")
                    .cause("Something else held the CPUs, or the system clock stood still.")
                    .advice("Run `clockscope check`, or leave those CPUs out with --cpus.");
            }
        };
        let size = show::at_least((first.size as f64).abs());
        let device =
            device.as_ref().map(|name| format!("Its clock-event device is {name}.")).unwrap_or_default();
        let words = match fault {
            TimerFault::Silent => Words::new(format!("Timers do not fire on {cpus}."))
                .evidence(format!(
                    "A sleep on CPU {cpu} was {size} overdue when another thread woke it, and its timer had still not \
                     fired. That happened {SILENT_IN_A_ROW} times in a row. {device}"
                ))
                .cause("The CPU has lost its timer interrupt, as can happen when a guest is restored or migrated.")
                .advice("Sleeps and timeouts there can hang. Take the CPU offline and online again, or reboot."),
            TimerFault::Early => Words::new(format!("Timers fire early on {cpus}."))
                .evidence(format!(
                    "{EARLY_IN_A_ROW} sleeps in a row on CPU {cpu} ended before their time by the kernel's own clock, \
                     {size} or more too soon. {device}"
                ))
                .cause("A sandbox, an emulator or the kernel runs its timers by another clock than the one that it shows.")
                .advice("Read the clock after each sleep, and sleep again if it is short. Report it to whoever runs the platform."),
            TimerFault::PathsDiffer => {
                Words::new(format!("MONOTONIC through the vDSO disagrees with the system call on {cpus}."))
                    .evidence(format!(
                        "On CPU {cpu} the vDSO was {size} or more {} in each of {PATH_ROUNDS} rounds.",
                        if first.size > 0 { "ahead" } else { "behind" }
                    ))
                    .cause("The vDSO's data is stale, or user space sees another counter than the kernel does.")
                    .advice("Deadlines that programs compute will fire early or late. Update the kernel or the sandbox, or try another clocksource.")
            }
        };
        words
            .evidence(format!("It was first seen {}.", into_the_run(first.at)))
            .figure("size_ns", first.size as f64)
            .moment("at_s", first.at)
    }
}
