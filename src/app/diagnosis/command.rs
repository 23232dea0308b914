//! `clockscope shift`

use crate::app::base::id::Verdict;
use crate::app::cli::args::Common;
use crate::app::cli::{measure, values};
use crate::app::run::plan::Plan;
use crate::app::run::settings::{Scope, Settings};
use crate::counter::methods::ShiftMethod;
use crate::counter::units::Nanos;
use crate::input::parse;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// How to order the reads of two CPUs [default: stream]
    #[arg(long, ignore_case = true, value_parser = values::one_of(&ShiftMethod::ALL, ShiftMethod::name))]
    method: Option<ShiftMethod>,
    /// Probes per CPU for each pair [default: 320 for stream, 1000 for cas, 50 for switch]
    #[arg(long, value_name = "N", value_parser = values::count_within(1, 10_000_000))]
    probes: Option<u32>,
    /// Round trips that a pair needs before it counts [default: 10]
    #[arg(long, value_name = "N", value_parser = values::count_within(1, 10_000_000))]
    min_loops: Option<u32>,
    /// For a pass, the CPUs' counters must be proved to agree to within this. A shift between them that is proved
    /// fails however small it is; see --accept-shift [default: 1us]
    #[arg(long, value_name = "D", value_parser = parse::duration)]
    tolerance: Option<Nanos>,
}

pub fn run(args: &Args, common: &Common) -> anyhow::Result<Verdict> {
    common
        .source
        .refuse_in_replay(&[("--method", args.method.is_some()), ("--probes", args.probes.is_some())])?;
    let origin = common.source.origin()?;
    let usual = measure::settings(&origin, Scope::Shift)?;
    let method = args.method.unwrap_or(usual.shift_method);
    let settings = Settings {
        shift_method: method,
        min_loops: args.min_loops.map_or(usual.min_loops, u64::from),
        tolerance: args.tolerance.unwrap_or(usual.tolerance),
        ..usual
    };
    measure::and_report(
        common,
        &origin,
        Plan::Shift { method, probes: args.probes.unwrap_or(method.default_probes()) },
        settings,
    )
}
