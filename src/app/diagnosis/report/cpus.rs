//! How each CPU stands, and which CPUs are so alike that one row can show them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::app::base::chart::Role;
use crate::app::base::collect::InsertAll;
use crate::app::base::id::{FindingId, Severity};
use crate::app::diagnosis::findings::cpu_shift::CpuShift;
use crate::app::diagnosis::findings::cpu_shift::ShiftTrend;
use crate::app::diagnosis::findings::shifts::Shifts;
use crate::app::host::units::{Level, Unit};
use crate::app::run::snapshot::Snapshot;
use crate::app::run::wording::phrases::Subject;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::interval::Interval;

/// Up to this many CPUs, each has a row of its own.
const MOST_SINGLE_ROWS: usize = 8;
/// A longer list of CPUs would crowd out the rest of its row.
const LONGEST_LIST: usize = 16;

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CpuStatus {
    NotProbed,
    Sound,
    /// There is too little evidence, or a warning.
    InDoubt,
    /// A fail names it, but another CPU or the system clock may be to blame instead.
    Suspect,
    AtFault,
}

impl CpuStatus {
    pub fn role(self) -> Role {
        match self {
            Self::NotProbed => Role::Reference,
            Self::Sound => Role::Good,
            Self::InDoubt => Role::Doubtful,
            Self::Suspect | Self::AtFault => Role::Bad,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::NotProbed => "not probed",
            Self::Sound => "sound",
            Self::InDoubt => "in doubt",
            Self::Suspect => "suspect",
            Self::AtFault => "at fault",
        }
    }
}

/// For every CPU that is known, by the gravest finding that names it. A CPU whose shift has no bound is never sound.
pub fn statuses(snapshot: &Snapshot) -> BTreeMap<CpuId, CpuStatus> {
    let coverage = &snapshot.coverage;
    let mut all: BTreeMap<_, _> =
        coverage.untested.iter().map(|untested| (untested.cpu, CpuStatus::NotProbed)).insert_all();
    let is_alone = coverage.tested.len() == 1;
    all.extend(snapshot.shifts.per_cpu.iter().map(|shift| {
        let is_sound = snapshot.is_judged && (shift.interval.is_some() || is_alone);
        (shift.cpu, if is_sound { CpuStatus::Sound } else { CpuStatus::InDoubt })
    }));
    for finding in snapshot.findings.iter().filter(|finding| finding.severity() > Severity::Info) {
        let status = match finding.severity() {
            Severity::Fail if finding.is_certain() => CpuStatus::AtFault,
            Severity::Fail => CpuStatus::Suspect,
            _ => CpuStatus::InDoubt,
        };
        for cpu in finding.cpus().iter() {
            all.entry(cpu).and_modify(|before| *before = status.max(*before));
        }
    }
    all
}

/// Where a CPU is in the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub cpu: CpuId,
    pub socket: Option<u32>,
    /// Counted within its socket.
    pub cache: Option<u32>,
}

/// In the order of the topology: by socket, node, cache and core.
pub fn locations(snapshot: &Snapshot, cpus: impl Iterator<Item = CpuId>) -> Vec<Location> {
    let topology = &snapshot.host.facts.topology;
    let holders = |level| -> FxHashMap<CpuId, u32> {
        topology.units(level).iter().flat_map(|(&key, cpus)| cpus.iter().map(move |cpu| (cpu, key))).collect()
    };
    let [cores, caches, nodes, sockets] = Level::ALL.map(holders);
    let number =
        |(&key, cpus): (&u32, &CpuSet)| Some((key, topology.unit_of(Level::Cache, cpus.first()?)?.number));
    let cache_numbers: FxHashMap<u32, u32> = topology.caches.iter().filter_map(number).collect();
    let mut cpus: Vec<CpuId> = cpus.collect();
    cpus.sort_by_cached_key(|cpu| [&sockets, &nodes, &caches, &cores].map(|level| level.get(cpu).copied()));
    let location = |cpu| Location {
        cpu,
        socket: sockets.get(&cpu).copied(),
        cache: caches.get(&cpu).and_then(|key| cache_numbers.get(key)).copied(),
    };
    cpus.into_iter().map(location).collect()
}

fn socket_of(snapshot: &Snapshot, cpu: CpuId) -> Option<Unit> {
    let topology = &snapshot.host.facts.topology;
    if topology.sockets.len() > 1 { topology.unit_of(Level::Socket, cpu) } else { None }
}

/// CPUs that stand alike, with alike shifts.
#[derive(Clone, Debug)]
pub struct LikeCpus {
    /// In the order of their numbers.
    pub members: Vec<CpuShift>,
    pub status: CpuStatus,
    /// The gravest that names them.
    pub finding: Option<FindingId>,
    /// It holds every member's.
    pub interval: Option<Interval>,
}

impl LikeCpus {
    fn add(&mut self, shift: CpuShift) {
        let hull = |a: Interval, b: Interval| Interval { low: a.low.min(b.low), high: a.high.max(b.high) };
        self.interval = self.interval.into_iter().chain(shift.interval).reduce(hull);
        self.members.push(shift);
    }

    pub fn first_besides(&self, reference: CpuId) -> CpuId {
        self.members.iter().map(|shift| shift.cpu).find(|&cpu| cpu != reference).unwrap_or(reference)
    }

    pub fn cpus(&self) -> CpuSet {
        self.members.iter().map(|shift| shift.cpu).collect()
    }

    /// The unit that they fill, or else the socket that they are on, or else their numbers.
    pub fn name(&self, snapshot: &Snapshot) -> String {
        let (first, count) = (self.members[0].cpu, self.members.len());
        match (Subject::of(snapshot, &self.cpus()), socket_of(snapshot, first)) {
            (Subject::Unit(unit, _), _) => unit.to_string(),
            (Subject::Cpus(_), Some(socket)) if self.status == CpuStatus::Sound && count > 1 => {
                format!("rest of {socket}")
            }
            (Subject::Cpus(cpus), _) if cpus.to_string().len() > LONGEST_LIST => {
                format!("{count} CPUs from {first} on")
            }
            (subject, _) => subject.to_string(),
        }
    }
}

/// Whether one shift, or one drift, could be that of both.
fn are_alike(a: &CpuShift, b: &CpuShift) -> bool {
    match (a.trend, b.trend, a.interval, b.interval) {
        (ShiftTrend::Drift { slowest, fastest }, ShiftTrend::Drift { slowest: from, fastest: to }, ..) => {
            slowest <= to && from <= fastest
        }
        (ShiftTrend::Drift { .. }, ..) | (_, ShiftTrend::Drift { .. }, ..) => false,
        (.., Some(one), Some(other)) => one.intersect(other).is_some(),
        (.., one, other) => one == other,
    }
}

/// The worst first. The reference has no shift against itself, so it only ever stands among others.
pub fn like_cpus(snapshot: &Snapshot, shifts: &Shifts) -> Vec<LikeCpus> {
    let (statuses, is_small) = (statuses(snapshot), shifts.per_cpu.len() <= MOST_SINGLE_ROWS);
    let troubles = snapshot.findings.iter().filter(|finding| finding.severity() > Severity::Info);
    let named: Vec<(FindingId, CpuSet)> = troubles.map(|finding| (finding.id(), finding.cpus())).collect();
    let mut groups: Vec<LikeCpus> = Vec::new();
    for shift in &shifts.per_cpu {
        let status = match statuses.get(&shift.cpu).copied().unwrap_or(CpuStatus::InDoubt) {
            CpuStatus::Sound if shift.interval.is_none() => CpuStatus::InDoubt,
            status => status,
        };
        let finding_of = |cpu| named.iter().position(|(_, cpus)| cpus.contains(cpu));
        let belongs_with = |first: &CpuShift| match status {
            CpuStatus::Sound => socket_of(snapshot, first.cpu) == socket_of(snapshot, shift.cpu),
            _ => finding_of(first.cpu) == finding_of(shift.cpu) && are_alike(first, shift),
        };
        match groups
            .iter_mut()
            .find(|group| !is_small && group.status == status && belongs_with(&group.members[0]))
        {
            Some(group) => group.add(*shift),
            None => {
                let finding = finding_of(shift.cpu).map(|index| named[index].0);
                groups.push(LikeCpus { members: vec![*shift], status, finding, interval: shift.interval });
            }
        }
    }
    groups.retain(|group| group.members.iter().any(|shift| shift.cpu != shifts.reference));
    // Bounds change from one moment to the next, and rows that changed places with them would be hard to follow.
    tiny_sort::stable::sort_by_key(&mut groups, |group| Reverse(group.status));
    groups
}
