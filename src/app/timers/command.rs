//! `clockscope timers`

use super::method::{LONGEST_INTERVAL, SleepSeries, USUAL_INTERVAL};
use crate::app::base::id::Verdict;
use crate::app::cli::args::Common;
use crate::app::cli::{measure, values};
use crate::app::run::plan::Plan;
use crate::app::run::settings::Scope;
use crate::app::run::subjects::Probe;
use crate::counter::units::{MICROSECOND, Nanos, SECOND};
use crate::input::parse::{self, ValueError};

const USUAL_DURATION: Nanos = 2 * SECOND;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// How long to sleep and wake on each CPU [default: 2s]
    #[arg(long, value_name = "D", value_parser = values::run_time)]
    duration: Option<Nanos>,
    /// The length of each sleep, from 1us to 20ms [default: 200us]
    #[arg(long, value_name = "D", value_parser = interval)]
    interval: Option<Nanos>,
}

fn interval(text: &str) -> Result<Nanos, ValueError> {
    match parse::duration(text)? {
        nanos @ MICROSECOND..=LONGEST_INTERVAL => Ok(nanos),
        _ => Err(ValueError::new(text, "must be from 1us to 20ms")),
    }
}

pub fn run(args: &Args, common: &Common) -> anyhow::Result<Verdict> {
    let source = &common.source;
    source.refuse_in_replay(&[
        ("--duration", args.duration.is_some()),
        ("--interval", args.interval.is_some()),
    ])?;
    let origin = source.origin()?;
    let interval = args.interval.unwrap_or(USUAL_INTERVAL);
    let plan = Plan::in_windows(args.duration.unwrap_or(USUAL_DURATION), |length| {
        Probe::Timers(SleepSeries { length, interval })
    });
    measure::and_report(common, &origin, plan, measure::settings(&origin, Scope::Timers)?)
}
