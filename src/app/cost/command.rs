//! `clockscope cost`

use crate::app::base::id::Verdict;
use crate::app::cli::args::Common;
use crate::app::cli::measure;
use crate::app::run::plan::Plan;
use crate::app::run::settings::Scope;

/// Batches of each clock: enough for a 99th percentile.
const TURNS: u32 = 1_000;

pub fn run(common: &Common) -> anyhow::Result<Verdict> {
    let origin = common.source.origin()?;
    measure::and_report(
        common,
        &origin,
        Plan::Cost { turns: TURNS },
        measure::settings(&origin, Scope::Cost)?,
    )
}
