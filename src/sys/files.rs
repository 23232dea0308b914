//! Writing files so that nothing is lost.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

/// Writes beside the file and renames, so that a reader sees the old content or the new, never a part.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    // Renaming over /dev/null or a pipe would destroy it.
    if existing.as_ref().is_some_and(|file| !file.is_file())
        || path.starts_with("/dev/fd")
        || path == Path::new("/dev/stdout")
    {
        return OpenOptions::new().append(true).open(path)?.write_all(content);
    }
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let beside = path.with_file_name(format!(
        ".clockscope-{:016x}.tmp",
        u64::from(std::process::id()) << 32 | u64::from(nanosecond())
    ));
    let mut file = File::create_new(&beside)?;
    let written = (existing.map_or(Ok(()), |old| file.set_permissions(old.permissions())))
        .and_then(|()| file.write_all(content))
        .and_then(|()| file.sync_all())
        .and_then(|()| fs::rename(&beside, &path));
    written.inspect_err(|_| _ = fs::remove_file(&beside))
}

/// By system call, since the vDSO faults where the counter may not be read.
fn nanosecond() -> u32 {
    super::clocks::now_by_syscall(crate::units::SystemClock::Realtime) as u32
}
