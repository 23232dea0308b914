//! Every pair of CPUs, for the JSON of the `shift` command.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::app::base::section::null_because;
use crate::app::diagnosis::findings::pair_map::PairMap;
use crate::app::estimate::report as estimate;
use crate::app::run::snapshot::Snapshot;
use crate::counter::bounds::UNBOUNDED;
use crate::counter::cpu_set::CpuId;

/// Square tables. Null stands for a CPU against itself, and for too little evidence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PairTable {
    /// The CPU of each row, and of the same column. Beyond 512 CPUs, the first of those that share it.
    pub cpus: Vec<CpuId>,
    pub cpus_per_cell: usize,
    /// The most that the column's CPU can be ahead of the row's. Below zero, time goes back from the row to the column.
    pub most_ahead_ticks: Vec<Vec<Option<i64>>>,
    /// Half of the pair's fastest round trip, whatever its shift. It is a best case, not a mean.
    pub latency_ns: Vec<Vec<Option<f64>>>,
    /// An estimate of the column's CPU minus the row's. It holds only if a value takes equally long each way.
    #[serde(default)]
    pub estimate_ns: Vec<Vec<Option<f64>>>,
}

null_because!(PairTable {
    most_ahead_ticks, latency_ns, estimate_ns => "a CPU against itself, a pair with too little evidence, or an unknown frequency";
});

impl PairTable {
    /// `None` without a pair.
    pub fn of(snapshot: &Snapshot) -> Option<Self> {
        let map = &snapshot.shifts.map;
        if map.side < 2 {
            return None;
        }
        let bound = |&bound: &i64| (bound != UNBOUNDED && bound != PairMap::NO_PAIR).then_some(bound);
        let latency =
            |round_trip: &Option<u32>| Some((snapshot.nanos((*round_trip)?.into())? * 5.0).round() / 10.0);
        let cpus: Vec<CpuId> =
            snapshot.shifts.per_cpu.iter().step_by(map.cpus_per_cell).map(|shift| shift.cpu).collect();
        let estimated = |from, to| {
            let found = (from != to).then(|| snapshot.estimates.between(from, to))??;
            Some(estimate::in_nanos(snapshot, found)?.shift)
        };
        Some(Self {
            estimate_ns: cpus
                .iter()
                .map(|&from| cpus.iter().map(|&to| estimated(from, to)).collect())
                .collect(),
            cpus,
            cpus_per_cell: map.cpus_per_cell,
            most_ahead_ticks: map
                .bounds
                .chunks(map.side)
                .map(|row| row.iter().map(bound).collect())
                .collect(),
            latency_ns: map
                .round_trips
                .chunks(map.side)
                .map(|row| row.iter().map(latency).collect())
                .collect(),
        })
    }
}
