//! The kernel's lists of CPUs.

use crate::counter::cpu_set::CpuSet;

/// `name` is `online`, `present`, `isolated` or `nohz_full`.
pub fn read(name: &str) -> Option<CpuSet> {
    std::fs::read_to_string(format!("/sys/devices/system/cpu/{name}")).ok()?.trim().parse().ok()
}
