//! The arguments that all commands share.

use std::path::{Path, PathBuf};

use clap::Args;

use super::limits::LimitArgs;
use super::output::OutputArgs;
use super::values;
use crate::app::run::coverage::Selection;
use crate::app::run::engine::{BadInput, Moment, Origin};
use crate::app::run::fault::Fault;
use crate::app::run::simulator::scenario::Scenario;
use crate::app::true_time::command::WitnessArgs;
use crate::input::parse;

#[derive(Debug, Args)]
pub struct Common {
    #[command(flatten)]
    pub source: SourceArgs,
    #[command(flatten)]
    pub output: OutputArgs,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "What to measure")]
pub struct SourceArgs {
    /// CPUs to probe, such as 0-3,8, or `all` [default: those that this process may run on, except isolated CPUs]
    #[arg(long, global = true, value_name = "LIST|all", value_parser = values::selection)]
    pub cpus: Option<Selection>,
    /// Probe a simulated machine: one that `clockscope scenarios` lists, or a scenario file
    #[arg(long, global = true, value_name = "NAME|FILE")]
    pub simulate: Option<String>,
    /// The seed of the simulator's random noise, or of a mystery [default: the scenario's own; a random mystery]
    #[arg(long, global = true, value_name = "N", value_parser = parse::count)]
    pub seed: Option<u64>,
    /// Plant a fault in what clockscope reads, as CPUS:KIND[=VALUE][@TIME], such as 1:offset=500ticks or
    /// 1:drift=5ppm; may be repeated. The machine itself is not changed
    #[arg(long, global = true, value_name = "FAULT", value_parser = str::parse::<Fault>)]
    pub inject: Vec<Fault>,
    /// Save the raw observations to this file, for --replay
    #[arg(long, global = true, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// The most that the recording may take on disk, such as 100MiB. Quiet stretches are dropped first [default: 1GiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = values::record_limit)]
    pub record_limit: Option<u64>,
    /// Let --record replace a file
    #[arg(long, global = true)]
    pub force: bool,
    /// Judge a file that --record saved, instead of this machine
    #[arg(long, global = true, value_name = "FILE")]
    pub replay: Option<PathBuf>,
    /// With --replay, start at this time: one since the recording began, such as 90s, or a date, such as
    /// 2026-12-25T17:02:51Z
    #[arg(long, global = true, value_name = "TIME", value_parser = str::parse::<Moment>)]
    pub from: Option<Moment>,
    /// With --replay, stop at this time, which is written as for --from
    #[arg(long, global = true, value_name = "TIME", value_parser = str::parse::<Moment>)]
    pub to: Option<Moment>,
    #[command(flatten)]
    pub witnesses: WitnessArgs,
    #[command(flatten)]
    pub limits: LimitArgs,
}

impl SourceArgs {
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.replay.as_deref().into_iter().chain(self.simulate.as_deref().map(Path::new))
    }

    /// Refuses those of a command's `flags` that were given and say how to probe, if nothing is probed.
    pub fn refuse_in_replay(&self, flags: &[(&str, bool)]) -> anyhow::Result<()> {
        match flags.iter().find(|flag| flag.1 && self.replay.is_some()) {
            Some((flag, _)) => Err(BadInput::from(format!("{flag} makes no sense with --replay"))),
            None => Ok(()),
        }
    }

    fn given(&self) -> impl Iterator<Item = &'static str> {
        let flags = [
            ("--cpus", self.cpus.is_some()),
            ("--simulate", self.simulate.is_some()),
            ("--seed", self.seed.is_some()),
            ("--inject", !self.inject.is_empty()),
            ("--record", self.record.is_some()),
            ("--record-limit", self.record_limit.is_some()),
            ("--replay", self.replay.is_some()),
            ("--from", self.from.is_some()),
            ("--to", self.to.is_some()),
        ];
        flags
            .into_iter()
            .chain(self.limits.flags())
            .filter(|flag| flag.1)
            .map(|flag| flag.0)
            .chain(self.witnesses.given())
    }

    /// Refuses every flag but those `allowed`, since `what` would silently ignore it.
    pub fn allow_only(&self, allowed: &[&str], what: &str) -> anyhow::Result<()> {
        match self.given().find(|flag| !allowed.contains(flag)) {
            Some(flag) => Err(BadInput::from(format!("{flag} makes no sense with {what}"))),
            None => Ok(()),
        }
    }

    /// As [`SourceArgs::allow_only`], for a run that is judged, and so can have limits.
    fn allow_only_limits_and(&self, allowed: &[&str], what: &str) -> anyhow::Result<()> {
        let limits = self.limits.flags().map(|(flag, _)| flag);
        self.allow_only(&allowed.iter().copied().chain(limits).collect::<Vec<_>>(), what)
    }

    pub fn origin(&self) -> anyhow::Result<Origin> {
        let selection = self.cpus.clone().unwrap_or_default();
        if let Some(path) = &self.replay {
            self.allow_only_limits_and(&["--replay", "--from", "--to"], "--replay")?;
            return Ok(Origin::Replay(path.clone()));
        }
        if self.record_limit.is_some() && self.record.is_none() {
            return Err(BadInput::from("--record-limit bounds a recording; add --record FILE"));
        }
        if self.from.is_some() || self.to.is_some() {
            return Err(BadInput::from("--from and --to choose a part of a recording; add --replay FILE"));
        }
        let Some(name) = &self.simulate else {
            self.allow_only_limits_and(
                &["--cpus", "--inject", "--record", "--record-limit", "--ntp", "--chrony", "--ptp"],
                "real CPUs; add --simulate",
            )?;
            return Ok(Origin::Live {
                selection,
                faults: self.inject.clone(),
                witnesses: self.witnesses.named(),
            });
        };
        if let Some(flag) = self.witnesses.given().next() {
            return Err(BadInput::from(format!(
                "{flag} makes no sense with --simulate; a scenario lists its own `witnesses`"
            )));
        }
        let mut scenario =
            Scenario::load(name).map_err(|error| BadInput::from(format!("scenario {name}: {error}")))?;
        scenario.seed = self.seed.unwrap_or(scenario.seed);
        scenario.faults.extend(self.inject.iter().cloned());
        Ok(Origin::Simulated { selection, scenario })
    }
}
