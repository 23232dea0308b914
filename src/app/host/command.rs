//! `clockscope host`

use std::path::{Path, PathBuf};

use super::observation::HostFacts;
use crate::app::base::id::Verdict;
use crate::app::cli::args::Common;
use crate::app::cli::measure;
use crate::app::kernel_log;
use crate::app::report::Report;
use crate::app::run::engine::{BadInput, Engine};
use crate::app::run::observation::ObservationKind;
use crate::app::run::plan::Plan;
use crate::app::run::settings::{Provenance, Scope, Settings};
use crate::app::run::source::Fixed;
use crate::input::text::{self, MIB};

/// The kernel's own buffer is at most 32 MiB.
const LOG_LIMIT: u64 = 128 * MIB;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Judge a saved log instead of this machine: dmesg, journal or syslog, or `-` for standard input
    #[arg(long, value_name = "FILE|-")]
    kernel_log: Option<PathBuf>,
}

pub fn run(args: &Args, common: &Common) -> anyhow::Result<Verdict> {
    if let Some(path) = &args.kernel_log {
        common.source.allow_only(&[], "--kernel-log")?;
        common.protect([path.as_path()])?;
        return common.output.report(&judge_log(path)?);
    }
    let origin = common.source.origin()?;
    measure::and_report(common, &origin, Plan::usual_calibration(), measure::settings(&origin, Scope::Host)?)
}

fn judge_log(path: &Path) -> anyhow::Result<Report> {
    let lines = text::stream(path, LOG_LIMIT, |log| kernel_log::evidence::clock_lines(log))
        .map_err(|error| BadInput::from(format!("cannot read {}: {error}", path.display())))?;
    let facts = HostFacts { kernel_log: Some(lines), ..HostFacts::default() };
    let saved = Provenance { replayed: true, ..Provenance::default() };
    let mut engine = Engine::new(
        Box::new(Fixed(vec![ObservationKind::Host(Box::new(facts))])),
        Settings::new(Scope::KernelLog),
        saved,
    );
    Ok(Report::of(&engine.run(|_| true)?))
}
