//! How a machine's CPUs are grouped: into cores, cache groups, NUMA nodes and sockets.

use std::collections::BTreeMap;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::counter::cpu_set::CpuSet;

/// The CPUs of each unit, by the unit's number. A level that is empty is unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Topology {
    #[serde(deserialize_with = "by_number")]
    pub sockets: BTreeMap<u32, CpuSet>,
    #[serde(deserialize_with = "by_number")]
    pub nodes: BTreeMap<u32, CpuSet>,
    /// CPUs that share a last-level cache: on AMD processors, a chiplet. Numbered in the order of their lowest CPUs.
    #[serde(deserialize_with = "by_number")]
    pub caches: BTreeMap<u32, CpuSet>,
    /// The hardware threads of one core, numbered in the same way.
    #[serde(deserialize_with = "by_number")]
    pub cores: BTreeMap<u32, CpuSet>,
}

/// Recordings store these maps among the host's other facts, from where serde hands over their keys as text.
fn by_number<'de, D: Deserializer<'de>>(stored: D) -> Result<BTreeMap<u32, CpuSet>, D::Error> {
    let by_text = BTreeMap::<String, CpuSet>::deserialize(stored)?;
    by_text.into_iter().map(|(number, cpus)| Ok((number.parse().map_err(D::Error::custom)?, cpus))).collect()
}
