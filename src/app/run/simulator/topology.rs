//! How a simulated machine's CPUs are grouped, and how far apart they are.

use std::collections::BTreeMap;

use super::scenario::{Scenario, Siblings};
use crate::app::base::collect::InsertAll;
use crate::app::host::topology::Topology;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::units::Nanos;

/// Two threads of a core share its first cache. A value passes between them in about this time.
const SIBLING_LATENCY: Nanos = 8;

/// The numbers of the units that hold a CPU.
struct Place {
    core: usize,
    cache: usize,
    socket: usize,
}

impl Scenario {
    /// `cpu_index` is the CPU's position among the machine's.
    fn place(&self, cpu_index: usize) -> Place {
        let cores = self.cpus.len() / self.threads_per_core;
        let core = match self.siblings {
            Siblings::Adjacent => cpu_index / self.threads_per_core,
            Siblings::Split => cpu_index % cores,
        };
        let socket = core * self.sockets / cores;
        Place { core, cache: self.cores_per_cache.map_or(socket, |cores| core / cores), socket }
    }

    /// The least time that a value takes between the CPUs at two positions.
    pub fn latency_between(&self, from_index: usize, to_index: usize) -> Nanos {
        let (from, to) = (self.place(from_index), self.place(to_index));
        if from.core == to.core {
            self.latency.min(SIBLING_LATENCY)
        } else if from.cache == to.cache {
            self.latency
        } else if from.socket == to.socket {
            self.cache_latency.unwrap_or(self.latency.midpoint(self.socket_latency))
        } else {
            self.socket_latency
        }
    }

    /// Each socket is one NUMA node.
    pub fn topology(&self) -> Topology {
        let units = |number_in: fn(Place) -> usize| -> BTreeMap<u32, CpuSet> {
            let mut units = BTreeMap::<u32, Vec<CpuId>>::new();
            for (index, cpu) in self.cpus.iter().enumerate() {
                units.entry(number_in(self.place(index)) as u32).or_default().push(cpu);
            }
            units.into_iter().map(|(number, cpus)| (number, cpus.into())).insert_all()
        };
        let sockets = units(|place| place.socket);
        Topology {
            nodes: sockets.clone(),
            sockets,
            caches: units(|place| place.cache),
            cores: units(|place| place.core),
        }
    }
}
