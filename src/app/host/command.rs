//! `clockscope host`

use std::path::{Path, PathBuf};

use super::report::Host;
use crate::app::base::id::Verdict;
use crate::app::cli::args::Common;
use crate::app::cli::measure;
use crate::app::kernel_log::evidence::paste::Paste;
use crate::app::kernel_log::report::PasteReport;
use crate::app::report::{Focus, Report};
use crate::app::run::engine::BadInput;
use crate::app::run::plan::Plan;
use crate::app::run::settings::{Provenance, Scope};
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
    let paste = text::stream(path, LOG_LIMIT, |log| Paste::read(log))
        .map_err(|error| BadInput::from(format!("cannot read {}: {error}", path.display())))?;
    Ok(report_on(&paste))
}

pub fn report_on(paste: &Paste) -> Report {
    let PasteReport { verdict, summary, findings, section, gravest } = PasteReport::of(paste);
    let saved = Provenance { replayed: true, ..Provenance::default() };
    let host = Some(Host::of_paste(&gravest, section));
    Report { verdict, findings, host, focus: Focus::Host, ..Report::bare(&saved, summary) }.with_reasons()
}
