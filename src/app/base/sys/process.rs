//! What /proc says of another process.

use std::fs::read_to_string;

use crate::counter::units::{Nanos, SECOND};
use crate::input::text;

/// Empty if it has ended.
pub fn threads(pid: u32) -> Vec<u32> {
    let entries = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// The processes that one of its threads has started.
pub fn children(pid: u32, tid: u32) -> Vec<u32> {
    let list = read_to_string(format!("/proc/{pid}/task/{tid}/children")).unwrap_or_default();
    list.split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
}

/// Printable.
pub fn name(pid: u32) -> Option<String> {
    let name = std::fs::read(format!("/proc/{pid}/comm")).ok()?;
    Some(text::printable(String::from_utf8_lossy(&name).trim_end()))
}

/// That of all its threads, including those that have ended.
pub fn cpu_time(pid: u32) -> Option<Nanos> {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: each call fills the one live value that it is given.
    let is_read = unsafe {
        libc::clock_getcpuclockid(pid as libc::pid_t, &raw mut clock) == 0
            && libc::clock_gettime(clock, &raw mut time) == 0
    };
    is_read.then(|| time.tv_sec * SECOND + time.tv_nsec)
}
