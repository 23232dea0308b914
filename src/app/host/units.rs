//! Where a CPU sits in the machine, and which unit a set of CPUs makes up.

use std::collections::BTreeMap;

use super::topology::Topology;
use crate::counter::cpu_set::{CpuId, CpuSet};

/// From the smallest kind of unit to the largest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Core,
    Cache,
    Node,
    Socket,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unit {
    pub level: Level,
    /// Cores and cache groups are counted from zero within their socket.
    pub number: u32,
    /// The socket that holds it, on a machine that has several.
    pub socket: Option<u32>,
}

impl Level {
    pub const ALL: [Self; 4] = [Self::Core, Self::Cache, Self::Node, Self::Socket];
}

impl Topology {
    pub fn units(&self, level: Level) -> &BTreeMap<u32, CpuSet> {
        match level {
            Level::Core => &self.cores,
            Level::Cache => &self.caches,
            Level::Node => &self.nodes,
            Level::Socket => &self.sockets,
        }
    }

    /// The key in [`Topology::units`] of the unit that holds a CPU, and all the CPUs of that unit.
    pub fn holder(&self, level: Level, cpu: CpuId) -> Option<(u32, &CpuSet)> {
        self.units(level).iter().find(|(_, cpus)| cpus.contains(cpu)).map(|(&key, cpus)| (key, cpus))
    }

    /// The unit that holds a CPU, as people would name it.
    pub fn unit_of(&self, level: Level, cpu: CpuId) -> Option<Unit> {
        let (key, _) = self.holder(level, cpu)?;
        let socket = if self.sockets.len() > 1 { self.holder(Level::Socket, cpu) } else { None };
        let number = match socket {
            Some((_, in_socket)) if level < Level::Node => {
                let earlier = self.units(level).range(..key).filter_map(|(_, cpus)| cpus.first());
                earlier.filter(|&lowest| in_socket.contains(lowest)).count() as u32
            }
            _ => key,
        };
        Some(Unit {
            level,
            number,
            socket: socket.map(|(socket, _)| socket).filter(|_| level != Level::Socket),
        })
    }

    /// The unit whose tested CPUs are just these. Of units that have the same CPUs, it is the largest kind: a socket
    /// with one cache is called a socket.
    pub fn unit_filled_by(&self, cpus: &CpuSet, tested: &CpuSet) -> Option<Unit> {
        let lowest = cpus.first().filter(|_| cpus.len() > 1)?;
        let filled = Level::ALL.into_iter().filter_map(|level| {
            let (_, members) = self.holder(level, lowest).filter(|_| self.units(level).len() > 1)?;
            (members.intersection(tested) == *cpus).then_some((members.len(), level))
        });
        let (_, level) = filled.min_by_key(|&(size, level)| (size, std::cmp::Reverse(level)))?;
        self.unit_of(level, lowest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_of_cpus_is_named_after_the_unit_that_it_fills() {
        let set = |list: &str| list.parse::<CpuSet>().unwrap();
        let units = |lists: &str| (0..).zip(lists.split(' ').map(set)).collect::<BTreeMap<_, _>>();
        let topology = Topology {
            sockets: units("0-3,8-11 4-7,12-15"),
            nodes: units("0-3,8-11 4-7,12-15"),
            caches: units("0-1,8-9 2-3,10-11 4-5,12-13 6-7,14-15"),
            cores: units("0,8 1,9 2,10 3,11 4,12 5,13 6,14 7,15"),
        };
        let unit = |level, number, socket| Some(Unit { level, number, socket });
        for (cpus, tested, expected) in [
            ("6-7,14-15", "0-15", unit(Level::Cache, 1, Some(1))),
            ("6-7", "0-7", unit(Level::Cache, 1, Some(1))),
            ("6,14", "0-15", unit(Level::Core, 2, Some(1))),
            ("4-7,12-15", "0-15", unit(Level::Socket, 1, None)),
            ("6-7", "0-15", None),
            ("6", "0-7", None),
        ] {
            assert_eq!(topology.unit_filled_by(&set(cpus), &set(tested)), expected, "{cpus} of {tested}");
        }
    }
}
