//! Where a report goes, and in which format.

use std::io::{ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::{Args, ColorChoice, ValueEnum};

use super::messages::tell;
use super::stale_report;
use crate::app::base::format::{Content, Format, RenderOptions};
use crate::app::base::id::Verdict;
use crate::app::base::sys::files;
use crate::app::base::terminal::Look;
use crate::app::report::{Report, hand_over};
use crate::app::run::engine::BadInput;
use crate::counter::sys::clocks;
use crate::counter::units::SECOND;

/// The formats of a command whose result is no more than tables.
pub const TABLE_FORMATS: &[Format] = &[Format::Text, Format::Json, Format::Markdown, Format::Csv];

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// How to write the report [default: by the ending of --output, or text]
    #[arg(long, global = true, ignore_case = true)]
    format: Option<Format>,
    /// Short for --format json
    #[arg(long, global = true, conflicts_with = "format")]
    json: bool,
    /// Write to this file instead of standard output, replacing it atomically
    #[arg(long, global = true, value_name = "FILE")]
    output: Option<PathBuf>,
    /// A name for this machine to show in the report, which has no host name otherwise
    #[arg(long, global = true, value_name = "TEXT", value_parser = super::values::label)]
    pub label: Option<String>,
    /// Use only ASCII characters
    #[arg(long, global = true)]
    pub ascii: bool,
    /// When to use colour; `auto` heeds NO_COLOR
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", ignore_case = true)]
    color: ColorChoice,
}

impl OutputArgs {
    pub fn format(&self) -> Format {
        let by_ending = || {
            let ending = self.output.as_ref()?.extension()?;
            Format::ALL
                .iter()
                .copied()
                .find(|format| ending.eq_ignore_ascii_case(format.renderer().file_ending()))
        };
        if self.json { Format::Json } else { self.format.or_else(by_ending).unwrap_or_default() }
    }

    /// Whether output goes to a terminal that can move its cursor, in no particular format.
    pub fn is_interactive(&self) -> bool {
        self.to_terminal() && !self.json && self.format.is_none()
    }

    fn to_terminal(&self) -> bool {
        self.output.is_none()
            && std::io::stdout().is_terminal()
            && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
    }

    pub fn look(&self) -> Look {
        let colour = match self.color {
            ColorChoice::Auto => {
                self.to_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
            }
            choice => choice == ColorChoice::Always,
        };
        Look { colour, ascii: self.ascii }
    }

    /// Refuses any format but those that `command` has.
    pub fn offer(&self, formats: &[Format], command: &str) -> anyhow::Result<()> {
        match self.format().to_possible_value() {
            Some(format) if !formats.contains(&self.format()) => {
                Err(BadInput::from(format!("{command} has no {} format", format.get_name())))
            }
            _ => Ok(()),
        }
    }

    /// Writes in the format that was asked for, which the command must have offered.
    pub fn present(&self, content: &dyn Content) -> anyhow::Result<()> {
        self.write(&self.render(content)?)
    }

    pub fn render(&self, content: &dyn Content) -> anyhow::Result<String> {
        let command = hand_over::this_command();
        let options =
            RenderOptions { look: self.look(), command: &command, written_at: clocks::wall_time() / SECOND };
        self.format()
            .renderer()
            .render(content, options)
            .context("the result cannot be written in this format")
    }

    /// For a command that prints lines and writes a file too: `--json` is for the lines, if the file has a format of its own.
    pub fn for_file_beside_lines(&self) -> Self {
        let by_ending = Self { json: false, ..self.clone() };
        if by_ending.format() == Format::Text { self.clone() } else { by_ending }
    }

    pub fn prints_json(&self) -> bool {
        self.json || self.format == Some(Format::Json)
    }

    pub fn report(&self, report: &Report) -> anyhow::Result<Verdict> {
        let label = self.label.clone().or(report.label.clone());
        let report = &Report { label, ..report.clone() };
        self.write_or(&self.render(report)?, |path| self.overwrite_stale(path, report))?;
        // Only for a person: a timer or a script expects silence.
        if let Some(path) = self.file()
            && std::io::stderr().is_terminal()
        {
            let label = report.banner().map(|banner| format!("{banner}. ")).unwrap_or_default();
            tell(&format!(
                "{label}The verdict is {}; the report is in {}",
                report.verdict.name(),
                path.display()
            ));
        }
        Ok(report.verdict)
    }

    /// The file that output goes to, unless it goes to standard output.
    pub fn file(&self) -> Option<&PathBuf> {
        self.output.as_ref().filter(|path| path.as_os_str() != "-")
    }

    /// Writes a report to the file, if there is one, and never to standard output.
    pub fn save(&self, report: &Report) -> anyhow::Result<()> {
        let Some(path) = self.file() else { return Ok(()) };
        let written = files::replace(path, self.render(report)?.as_bytes());
        written
            .inspect_err(|_| self.overwrite_stale(path, report))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    fn overwrite_stale(&self, path: &Path, report: &Report) {
        // The failure that led here is reported, and this one would add nothing to it.
        _ = stale_report::overwrite(path, report, |brief| self.render(brief).ok());
    }

    pub fn write(&self, text: &str) -> anyhow::Result<()> {
        self.write_or(text, |_| ())
    }

    /// If the file cannot be written, `on_failure` comes before the text is printed instead.
    fn write_or(&self, text: &str, on_failure: impl FnOnce(&Path)) -> anyhow::Result<()> {
        let Some(path) = self.file() else {
            return print(text);
        };
        if path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("pdf")) {
            tell(
                "there is no PDF format, so this file is not one; write a .html file and print it from a browser",
            );
        }
        // A long measurement is not lost to a mistyped path or a full disk.
        let written = files::replace(path, text.as_bytes()).inspect_err(|_| {
            on_failure(path);
            _ = print(text);
        });
        written.with_context(|| {
            format!("cannot write {}, so the result went to standard output", path.display())
        })
    }
}

/// A reader that has gone away, as `head` does, is no error.
fn print(text: &str) -> anyhow::Result<()> {
    let mut out = std::io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(error).context("cannot write to standard output")
        }
        _ => Ok(()),
    }
}
