//! `clockscope check`

use super::args::Common;
use super::{measure, values};
use crate::app::base::id::Verdict;
use crate::app::run::engine::Origin;
use crate::app::run::plan::{CHECK_DURATION, Plan};
use crate::app::run::settings::{Scope, Settings};
use crate::counter::units::Nanos;
use crate::input::parse;

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Args {
    /// How long to watch, such as 10s [default: 300ms, or a scenario's own]
    #[arg(long, value_name = "D", value_parser = values::run_time)]
    pub duration: Option<Nanos>,
    /// For a pass, the CPUs' counters must be proved to agree to within this. A shift between them that is proved
    /// fails however small it is; see --accept-shift [default: 1us]
    #[arg(long, value_name = "D", value_parser = parse::duration)]
    tolerance: Option<Nanos>,
}

impl Args {
    pub fn is_given(&self) -> bool {
        self.duration.is_some() || self.tolerance.is_some()
    }

    pub fn or(&self, other: &Self) -> Self {
        Self { duration: self.duration.or(other.duration), tolerance: self.tolerance.or(other.tolerance) }
    }

    pub fn settings(&self, origin: &Origin) -> anyhow::Result<Settings> {
        let settings = measure::settings(origin, Scope::Everything)?;
        Ok(Settings { tolerance: self.tolerance.unwrap_or(settings.tolerance), ..settings })
    }
}

pub fn run(args: &Args, common: &Common) -> anyhow::Result<Verdict> {
    common.source.refuse_in_replay(&[("--duration", args.duration.is_some())])?;
    let origin = common.source.origin()?;
    let (usual, faults) = match &origin {
        Origin::Simulated { scenario, .. } => (scenario.duration, &scenario.faults),
        _ => (CHECK_DURATION, &common.source.inject),
    };
    // A fault that is planted for later must not be missed.
    let last_fault = faults.iter().map(|fault| fault.at).filter(|&at| at > 0).max();
    let duration = args.duration.unwrap_or(last_fault.map_or(usual, |at| usual.max(at + CHECK_DURATION)));
    measure::and_report(common, &origin, Plan::Check { duration }, args.settings(&origin)?)
}
