//! Finds the time daemons among the processes. A container, or `hidepid`, hides them.

use std::path::Path;

use super::attribute::read;
use crate::app::host::daemon::TimeDaemon;

/// Bounds the time that a crowded machine takes. Daemons start early, so they are listed early.
const MOST_PROCESSES: usize = 8_192;

pub fn running(proc: &Path) -> Vec<TimeDaemon> {
    let entries = std::fs::read_dir(proc).into_iter().flatten().flatten();
    let processes =
        entries.filter(|entry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit));
    let names: Vec<String> =
        processes.take(MOST_PROCESSES).filter_map(|entry| read(entry.path().join("comm"))).collect();
    TimeDaemon::ALL
        .into_iter()
        .filter(|daemon| names.iter().any(|name| name == daemon.process_name()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_daemon_is_known_by_its_whole_name_and_listed_once() {
        let proc = tempfile::tempdir().unwrap();
        for (folder, name) in [
            ("1", "systemd"),
            ("7", "systemd-timesyn"),
            ("8", "chronyd"),
            ("9", "chronyd"),
            ("10", "ntpdate"),
        ] {
            std::fs::create_dir(proc.path().join(folder)).unwrap();
            std::fs::write(proc.path().join(folder).join("comm"), format!("{name}\n")).unwrap();
        }
        assert_eq!(running(proc.path()), [TimeDaemon::Chronyd, TimeDaemon::SystemdTimesyncd]);
    }
}
