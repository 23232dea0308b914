//! `clockscope stalls`

use crate::app::base::id::Verdict;
use crate::app::cli::args::Common;
use crate::app::cli::{measure, values};
use crate::app::run::plan::Plan;
use crate::app::run::settings::{Limits, Scope};
use crate::app::run::subjects::Probe;
use crate::app::stalls::probe::STALL_THRESHOLD;
use crate::counter::units::{Nanos, SECOND};

const USUAL_DURATION: Nanos = 2 * SECOND;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// How long to watch each CPU, which is fully busy meanwhile [default: 2s]
    #[arg(long, value_name = "D", value_parser = values::run_time)]
    duration: Option<Nanos>,
    /// Count a gap between two reads of the counter as a stall if it is longer than this [default: 1us]
    #[arg(long, value_name = "D", value_parser = values::run_time)]
    threshold: Option<Nanos>,
}

pub fn run(args: &Args, common: &Common) -> anyhow::Result<Verdict> {
    let source = &common.source;
    source.refuse_in_replay(&[
        ("--duration", args.duration.is_some()),
        ("--threshold", args.threshold.is_some()),
    ])?;
    let origin = source.origin()?;
    let threshold = args.threshold.unwrap_or(STALL_THRESHOLD);
    let (duration, probe) =
        (args.duration.unwrap_or(USUAL_DURATION), |length| Probe::Stalls { length, threshold });
    // A stall could hide in any break, so a limit leaves no room for other probes.
    let plan = match source.limits.applied_to(Limits::default()).max_stall {
        Some(_) => Plan::Windows { probe: probe(duration), count: 1, duration },
        None => Plan::in_windows(duration, probe),
    };
    measure::and_report(common, &origin, plan, measure::settings(&origin, Scope::Stalls)?)
}
