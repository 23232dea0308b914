//! The performance monitoring units (PMUs) of the cores. A hybrid processor has one for each kind of core.

use std::fs;
use std::path::Path;

use crate::counter::cpu_set::CpuSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pmu {
    /// The one that the kernel picks. On a hybrid Intel processor it counts on the P-cores only.
    Default,
    /// By its `type` in sysfs.
    Numbered(u32),
}

impl Pmu {
    pub(super) fn type_id(self) -> Option<u32> {
        match self {
            Self::Default => None,
            Self::Numbered(type_id) => Some(type_id),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct CoreKind {
    pub pmu: Pmu,
    pub cpus: CpuSet,
}

/// Empty if all cores are of one kind.
pub fn hybrid_cores() -> Vec<CoreKind> {
    hybrid_cores_in(Path::new("/sys/bus/event_source/devices"))
}

fn hybrid_cores_in(devices: &Path) -> Vec<CoreKind> {
    // Only the PMU of a core has the file `cpus`; the others have `cpumask`, or neither.
    let kind = |device: fs::DirEntry| {
        let read = |name| fs::read_to_string(device.path().join(name)).ok();
        let pmu = Pmu::Numbered(read("type")?.trim().parse().ok()?);
        Some(CoreKind { pmu, cpus: read("cpus")?.trim().parse().ok()? })
    };
    let mut kinds: Vec<_> = fs::read_dir(devices).into_iter().flatten().flatten().filter_map(kind).collect();
    tiny_sort::stable::sort_by_key(&mut kinds, |kind| kind.pmu.type_id());
    if kinds.len() > 1 { kinds } else { Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_processor_is_hybrid_if_two_pmus_list_their_cpus() {
        let devices = tempfile::tempdir().unwrap();
        let add = |name: &str, type_id: &str, list: &str, cpus: &str| {
            let device = devices.path().join(name);
            fs::create_dir(&device).unwrap();
            fs::write(device.join("type"), type_id).unwrap();
            fs::write(device.join(list), cpus).unwrap();
        };
        add("uncore_imc_0", "21\n", "cpumask", "0\n");
        add("cpu_core", "4\n", "cpus", "0-11\n");
        assert_eq!(hybrid_cores_in(devices.path()), []);
        add("cpu_atom", "10\n", "cpus", "12-19\n");
        let kind =
            |type_id, cpus: &str| CoreKind { pmu: Pmu::Numbered(type_id), cpus: cpus.parse().unwrap() };
        assert_eq!(hybrid_cores_in(devices.path()), [kind(4, "0-11"), kind(10, "12-19")]);
    }
}
