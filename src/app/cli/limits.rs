//! The flags by which users set limits of their own.

use crate::app::run::settings::Limits;
use crate::counter::units::Nanos;
use crate::input::parse;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Your own limits")]
pub struct LimitArgs {
    /// Fail if one read of CLOCK_MONOTONIC costs more than this, such as 100ns
    #[arg(long, global = true, value_name = "D", value_parser = parse::duration)]
    max_read_cost: Option<Nanos>,
    /// Fail if a CPU or the whole process stands still for longer than this, such as 5ms. It makes `check` keep every
    /// CPU busy
    #[arg(long, global = true, value_name = "D", value_parser = parse::duration)]
    max_stall: Option<Nanos>,
    /// Fail if a plain sleep ends later than this after its time, such as 1ms
    #[arg(long, global = true, value_name = "D", value_parser = parse::duration)]
    max_wake_delay: Option<Nanos>,
    /// Fail if NTP or chronyd proves that the time of day is off by more than this, such as 10ms
    #[arg(long, global = true, value_name = "D", value_parser = parse::duration)]
    max_time_error: Option<Nanos>,
    /// Pass even if the CPUs' counters differ, provided that the difference is constant and proved to be within this,
    /// such as 2us
    #[arg(long, global = true, value_name = "D", value_parser = parse::duration)]
    accept_shift: Option<Nanos>,
}

impl LimitArgs {
    /// Each flag, and whether it was given.
    pub fn flags(&self) -> impl Iterator<Item = (&'static str, bool)> {
        [
            ("--max-read-cost", self.max_read_cost.is_some()),
            ("--max-stall", self.max_stall.is_some()),
            ("--max-wake-delay", self.max_wake_delay.is_some()),
            ("--max-time-error", self.max_time_error.is_some()),
            ("--accept-shift", self.accept_shift.is_some()),
        ]
        .into_iter()
    }

    /// The limits that were given. Others stay as they are, which for a replay is as they were recorded.
    pub fn applied_to(&self, limits: Limits) -> Limits {
        Limits {
            max_read_cost: self.max_read_cost.or(limits.max_read_cost),
            max_stall: self.max_stall.or(limits.max_stall),
            max_wake_delay: self.max_wake_delay.or(limits.max_wake_delay),
            max_time_error: self.max_time_error.or(limits.max_time_error),
            accept_shift: self.accept_shift.or(limits.accept_shift),
        }
    }
}
