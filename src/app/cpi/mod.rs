//! Cycles per instruction, for a clock read, a command or a recording.
//!
//! Each of them is reduced to [`samples`] of how often code ran and where time went, and one pure [`analysis`]
//! makes a [`Profile`] of those.

mod analysis;
mod attribution;
pub mod capability;
mod capture;
pub mod command;
mod decode;
mod error;
mod event;
pub mod files;
pub mod image;
mod import;
pub mod launch;
pub mod layout;
mod period;
mod profile;
pub mod report;
mod routine;
mod sample_line;
mod samples;
pub mod screen;
mod script;
#[cfg(test)]
pub mod tests;
mod trace;
pub mod unwind;

use std::path::{Path, PathBuf};

pub use self::error::Error;
pub use self::launch::profile_command;
pub use self::period::{Period, sample_loop};
pub use self::profile::{Block, Figures, Function, Instruction, Method, Profile, Subject};
pub use self::routine::{Chain, profile_chain, profile_clock};
pub use self::script::parse_script;

use crate::input::text::{self, MIB};

/// About 700,000 samples with 32 branches each.
const LARGEST_SCRIPT: u64 = 1024 * MIB;

/// Profiles `perf script` text from a file, or standard input for `-`, with the programs that were recorded.
pub fn profile_import(file: &Path, binaries: &[PathBuf]) -> Result<Profile, Error> {
    let unusable = |path: &Path, reason: String| {
        Error::Input(format!("cannot use {}: {reason}", text::printable(&path.to_string_lossy())))
    };
    let parsed = text::stream(file, LARGEST_SCRIPT, |lines| parse_script(lines));
    let mut script =
        parsed.unwrap_or_else(|error| Err(error.to_string())).map_err(|reason| unusable(file, reason))?;
    for binary in binaries {
        files::read_image(binary)
            .and_then(|image| import::attach(&mut script, &binary.to_string_lossy(), image))
            .map_err(|reason| unusable(binary, reason))?;
    }
    import::profile(&script, layout::file_name(&file.to_string_lossy()))
        .map_err(|reason| unusable(file, reason))
}
