//! Keeps a command from writing over a file that it reads, or that its owner has protected.

use std::fs::{File, Metadata};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::args::Common;
use crate::app::base::sys::files::{self, Target};
use crate::app::run::engine::BadInput;
use crate::app::run::recording::Replay;

/// Which regular file is meant, whatever name, link or descriptor leads to it.
#[derive(PartialEq, Eq)]
enum FileId {
    Existing { device: u64, inode: u64 },
    ToBeMade(PathBuf),
}

impl FileId {
    /// `None` for a device or a pipe, which has no content to lose.
    fn existing(facts: Metadata) -> Option<Self> {
        facts.is_file().then(|| Self::Existing { device: facts.dev(), inode: facts.ino() })
    }

    fn of_input(path: &Path) -> Option<Self> {
        let facts = if path == Path::new("-") {
            std::io::stdin().as_fd().try_clone_to_owned().and_then(|input| File::from(input).metadata())
        } else {
            path.metadata()
        };
        Self::existing(facts.ok()?)
    }

    fn of_output(path: &Path) -> Option<Self> {
        match (path.metadata(), Target::of(path)) {
            (Ok(facts), _) => Self::existing(facts),
            (Err(_), Ok(Target::File(path))) => Some(Self::ToBeMade(path)),
            (Err(_), _) => None,
        }
    }
}

impl Common {
    /// Refuses to write over one of `inputs` or a read-only file, to write a report over a recording, or to write two things to one file.
    /// An input of `-` is standard input.
    pub fn protect<'a>(&'a self, inputs: impl IntoIterator<Item = &'a Path>) -> anyhow::Result<()> {
        let outputs = [("--output", self.output.file()), ("--record", self.source.record.as_ref())];
        let outputs = outputs.into_iter().filter_map(|(flag, path)| Some((flag, path?)));
        let written: Vec<_> =
            outputs.clone().filter_map(|(flag, path)| Some((flag, FileId::of_output(path)?))).collect();
        match &written[..] {
            [] => return Ok(()),
            [(_, report), (_, recording)] if report == recording => {
                return Err(BadInput::from("--output and --record name the same file"));
            }
            _ => {}
        }
        for input in inputs {
            let read = FileId::of_input(input);
            if let Some((flag, _)) = written.iter().find(|(_, file)| Some(file) == read.as_ref()) {
                let name = if input == Path::new("-") { Path::new("the file behind `-`") } else { input };
                return Err(BadInput::from(format!(
                    "{flag} would replace {}, which is an input",
                    name.display()
                )));
            }
        }
        if let Some(path) = self.output.file().filter(|path| Replay::is_recording(path)) {
            return Err(BadInput::from(format!(
                "--output would replace {}, which is a recording; to judge it, use --replay",
                path.display()
            )));
        }
        for (flag, path) in outputs.filter(|(_, path)| path.is_file()) {
            if let Ok(Target::File(file)) = Target::of(path) {
                files::open_to_replace(&file).map_err(|error| {
                    BadInput::from(format!("{flag} cannot replace {}: {error}", path.display()))
                })?;
            }
        }
        Ok(())
    }
}
