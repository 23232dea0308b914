//! Whether this process sees the machine's own monotonic clocks, or those of a time namespace.

use std::os::unix::fs::MetadataExt;

use crate::app::host::observation::TimeNamespace;
use crate::counter::units::{Nanos, SECOND};

/// The kernel gives the machine's first time namespace this fixed inode number (`PROC_TIME_INIT_INO`).
const FIRST_NAMESPACE_INODE: u64 = 0xEFFF_FFFA;

pub fn current() -> Option<TimeNamespace> {
    let is_first = std::fs::metadata("/proc/self/ns/time").ok()?.ino() == FIRST_NAMESPACE_INODE;
    if is_first { None } else { parse(&std::fs::read_to_string("/proc/self/timens_offsets").ok()?) }
}

/// Each line has a clock's name, then seconds and nanoseconds.
fn parse(offsets: &str) -> Option<TimeNamespace> {
    let offset = |clock: &str| {
        let mut numbers = offsets.lines().find_map(|line| line.strip_prefix(clock))?.split_whitespace();
        let mut next = || numbers.next()?.parse::<Nanos>().ok();
        next()?.checked_mul(SECOND)?.checked_add(next()?)
    };
    Some(TimeNamespace { monotonic: offset("monotonic")?, boottime: offset("boottime")? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_have_either_sign() {
        let found = parse("monotonic         -3 500000000\nboottime       86400         0\n");
        assert_eq!(found, Some(TimeNamespace { monotonic: -2_500_000_000, boottime: 86_400 * SECOND }));
    }
}
