//! `clockscope compare`

use std::collections::BTreeSet;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::{fs, io, thread};

use super::report::layout::Page;
use super::report::{Comparison, Entry, Unreadable};
use crate::app::base::format::Format;
use crate::app::base::id::Verdict;
use crate::app::cli::args::Common;
use crate::app::run::engine::BadInput;
use crate::app::run::settings::Limits;
use crate::input::text::{self, MIB};

pub const FORMATS: &[Format] = &[Format::Text, Format::Json, Format::Markdown, Format::Html, Format::Csv];
/// The limits that a saved report can be held to, named as their fields are.
pub const LIMITS: &[&str] = &["max_time_error", "max_stall", "max_read_cost"];
/// A report of 4,096 CPUs takes about 1 MiB.
const REPORT_LIMIT: u64 = 16 * MIB;
const FILES_WORTH_A_THREAD: usize = 200;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// JSON reports, folders of them, or `-` for standard input.
    #[arg(required = true, value_name = "REPORT")]
    reports: Vec<PathBuf>,
    /// Take two files as one machine before and after a change; the verdict is then the later one's
    #[arg(long)]
    change: bool,
    /// Take each file as a machine of its own, which is the default
    #[arg(long, conflicts_with = "change")]
    fleet: bool,
}

pub fn run(args: &Args, common: &Common) -> anyhow::Result<Verdict> {
    common.source.allow_only(&["--max-time-error", "--max-stall", "--max-read-cost"], "`compare`")?;
    common.output.offer(FORMATS, "`compare`")?;
    if args.change && (args.reports.len() != 2 || args.reports.iter().any(|path| path.is_dir())) {
        return Err(BadInput::from(
            "--change takes two files: the report from before, then the one from after",
        ));
    }
    let limits = common.source.limits.applied_to(Limits::default());
    let (mut entries, mut unreadable) = (Vec::new(), Vec::new());
    let files = if args.change { args.reports.clone() } else { list(&args.reports, &mut unreadable) };
    common.protect(files.iter().map(PathBuf::as_path))?;
    for outcome in read_all(&files) {
        match outcome {
            Ok(entry) => entries.push(entry.held_to(limits)),
            Err(failure) => unreadable.push(failure),
        }
    }
    let comparison = match &entries[..] {
        [] => return Err(nothing_to_compare(&unreadable)),
        [before, after] if args.change => Comparison::of_pair(before.clone(), after.clone()),
        _ => Comparison::of_fleet(entries, unreadable),
    };
    match common.output.format() {
        Format::Html => common.output.present(&Page::of(&comparison))?,
        _ => common.output.present(&comparison)?,
    }
    Ok(comparison.verdict)
}

/// Each file once, with the JSON files of each folder.
fn list(paths: &[PathBuf], unreadable: &mut Vec<Unreadable>) -> Vec<PathBuf> {
    let mut files = BTreeSet::new();
    for path in paths {
        match path.is_dir().then(|| json_files(path)) {
            None => _ = files.insert(path.clone()),
            Some(Ok(found)) => files.extend(found),
            Some(Err(error)) => unreadable.push(failure(path, error)),
        }
    }
    files.into_iter().collect()
}

fn json_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json")));
    if files.is_empty() { Err(io::Error::other("the folder has no .json file")) } else { Ok(files) }
}

fn read_all(files: &[PathBuf]) -> Vec<Result<Entry, Unreadable>> {
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    let read_share = |share: &[PathBuf]| share.iter().map(|file| read(file)).collect::<Vec<_>>();
    thread::scope(|scope| {
        let start = |share| (share, thread::Builder::new().spawn_scoped(scope, move || read_share(share)));
        let readers: Vec<_> =
            files.chunks(files.len().div_ceil(threads).max(FILES_WORTH_A_THREAD)).map(start).collect();
        // A share whose thread was refused is read here.
        readers
            .into_iter()
            .flat_map(|(share, reader)| {
                reader.ok().and_then(|reader| reader.join().ok()).unwrap_or_else(|| read_share(share))
            })
            .collect()
    })
}

fn read(file: &Path) -> Result<Entry, Unreadable> {
    let text = text::read(file, REPORT_LIMIT).map_err(|error| failure(file, error))?;
    Entry::parse(file.display().to_string(), &text).map_err(|reason| failure(file, reason))
}

fn failure(file: &Path, reason: impl ToString) -> Unreadable {
    Unreadable { file: file.display().to_string(), reason: reason.to_string() }
}

fn nothing_to_compare(unreadable: &[Unreadable]) -> anyhow::Error {
    unreadable
        .iter()
        .for_each(|found| crate::app::cli::messages::tell(&format!("{}: {}", found.file, found.reason)));
    BadInput::from("no report could be read")
}
