//! Reads from sysfs how the CPUs are grouped.

use std::collections::{BTreeMap, BTreeSet};

use super::attribute::read;
use crate::app::host::topology::Topology;
use crate::counter::cpu_set::{CpuId, CpuSet};

/// `cpu_folder` holds a folder `cpuN` for each CPU.
pub fn read_from(cpu_folder: &str, online: &CpuSet) -> Topology {
    let folder = |cpu: CpuId| format!("{cpu_folder}/cpu{cpu}");
    let list = |path: String| read(&path)?.parse::<CpuSet>().ok();
    let number = |path: String| read(&path)?.parse::<u32>().ok();
    let socket = |cpu, _| {
        let topology = format!("{}/topology", folder(cpu));
        number(format!("{topology}/physical_package_id")).zip(list(format!("{topology}/core_siblings_list")))
    };
    let node = |cpu, _| {
        let node = numbered_entries(&folder(cpu), "node").next()?;
        Some((node, list(format!("{}/node{node}/cpulist", folder(cpu)))?))
    };
    let last_level_cache = |cpu, count| {
        let cache = |index: u32| format!("{}/cache/index{index}", folder(cpu));
        let indices = numbered_entries(&format!("{}/cache", folder(cpu)), "index");
        let last = indices.max_by_key(|&index| (number(format!("{}/level", cache(index))), index))?;
        Some((count, list(format!("{}/shared_cpu_list", cache(last)))?))
    };
    let core = |cpu, count| Some((count, list(format!("{}/topology/thread_siblings_list", folder(cpu)))?));
    Topology {
        sockets: units(online, socket),
        nodes: units(online, node),
        caches: units(online, last_level_cache),
        cores: units(online, core),
    }
}

/// Asks only one CPU of each unit, since a large machine has thousands of these files.
/// `unit_of` is given that CPU, and the count of the units before its own.
fn units(online: &CpuSet, unit_of: impl Fn(CpuId, u32) -> Option<(u32, CpuSet)>) -> BTreeMap<u32, CpuSet> {
    let (mut units, mut placed) = (BTreeMap::new(), BTreeSet::new());
    for cpu in online.iter() {
        if !placed.contains(&cpu)
            && let Some((number, cpus)) = unit_of(cpu, units.len() as u32)
        {
            placed.extend(cpus.iter());
            units.insert(number, cpus);
        }
    }
    units
}

/// The numbers of a folder's entries that are named like `index3`.
fn numbered_entries(folder: &str, prefix: &'static str) -> impl Iterator<Item = u32> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(move |entry| entry.file_name().to_str()?.strip_prefix(prefix)?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_is_read_and_the_cache_is_the_last_one() {
        let root = tempfile::tempdir().unwrap();
        for (cpu, core, half) in [(0, "0,2", 0), (1, "1,3", 1), (2, "0,2", 0), (3, "1,3", 1)] {
            for (file, content) in [
                ("topology/physical_package_id", "4"),
                ("topology/core_siblings_list", "0-3"),
                ("topology/thread_siblings_list", core),
                ("cache/index2/level", "2"),
                ("cache/index2/shared_cpu_list", core),
                ("cache/index1/level", "3"),
                ("cache/index1/shared_cpu_list", "0-3"),
                (&format!("node{}/cpulist", 2 * half), core),
            ] {
                let path = root.path().join(format!("cpu{cpu}/{file}"));
                std::fs::create_dir_all(path.parent().unwrap()).unwrap();
                std::fs::write(path, format!("{content}\n")).unwrap();
            }
        }
        let found = read_from(root.path().to_str().unwrap(), &(0..4).collect());
        let text = [found.sockets, found.nodes, found.caches, found.cores]
            .map(|units| units.iter().map(|(number, cpus)| format!("{number}:{cpus} ")).collect::<String>());
        assert_eq!(text, ["4:0-3 ", "0:0,2 2:1,3 ", "0:0-3 ", "0:0,2 1:1,3 "]);
    }
}
