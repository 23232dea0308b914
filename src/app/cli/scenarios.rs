//! `clockscope scenarios`

use serde_json::json;

use super::args::Common;
use super::generate;
use super::output::TABLE_FORMATS;
use crate::app::base::document::Block;
use crate::app::base::format::{Content, Format};
use crate::app::base::id::Verdict;
use crate::app::report::spreadsheet;
use crate::app::run::engine::BadInput;
use crate::app::run::planting;
use crate::app::run::simulator::scenario::{BUILT_IN, Scenario};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print this scenario's file, to start your own from
    name: Option<String>,
}

pub fn run(args: &Args, common: &Common) -> anyhow::Result<Verdict> {
    if let Some(name) = &args.name {
        return generate::write(common, "a scenario's file, which is TOML,", &[Format::Text], file_of(name)?);
    }
    common.source.allow_only(&[], "`scenarios`")?;
    common.output.offer(TABLE_FORMATS, "`scenarios`")?;
    let scenarios = BUILT_IN
        .iter()
        .map(|&(name, file)| Ok((name, Scenario::parse(file)?)))
        .collect::<anyhow::Result<Vec<_>>>()?;
    common.output.present(&Listing(scenarios)).map(|()| Verdict::Pass)
}

/// The built-in scenarios, each with its name.
struct Listing(Vec<(&'static str, Scenario)>);

impl Listing {
    fn rows(&self) -> impl Iterator<Item = Vec<String>> {
        self.0
            .iter()
            .map(|(name, found)| vec![name.to_string(), found.cpus.len().to_string(), found.title.clone()])
    }
}

impl Content for Listing {
    fn blocks(&self) -> Vec<Block> {
        let hint = "Explore one with `clockscope --simulate NAME`, or judge it with `clockscope check --simulate NAME`.";
        vec![
            Block::table(&["Name", ">CPUs", "Simulated machine"], self.rows()),
            Block::Paragraph(hint.into()),
        ]
    }

    fn json(&self) -> Option<String> {
        let entry = |(name, found): &(&str, Scenario)| {
            let faults = planting::labels(&found.faults);
            json!({"name": name, "title": found.title, "cpus": found.cpus, "hz": found.hz, "faults": faults})
        };
        let scenarios: Vec<_> = self.0.iter().map(entry).collect();
        Some(format!("{:#}\n", json!({"schema": crate::app::report::SCHEMA, "scenarios": scenarios})))
    }

    fn csv(&self) -> Option<String> {
        Some(spreadsheet::render(&["name", "cpus", "title"], self.rows()))
    }
}

/// Takes every spelling of the name that `--simulate` does.
fn file_of(name: &str) -> anyhow::Result<&'static str> {
    let wanted = name.replace('_', "-");
    match BUILT_IN.iter().find(|(built_in, _)| built_in.eq_ignore_ascii_case(&wanted)) {
        Some((_, file)) => Ok(file),
        None => Err(BadInput::from(format!(
            "no built-in scenario is named '{name}'; `clockscope scenarios` lists them"
        ))),
    }
}
