//! Why a CPU, a pair, a finding or an event is as the explorer shows it.

use super::cpus::{self, CpuStatus};
use crate::app::base::document::Block;
use crate::app::base::heat_map::Cell;
use crate::app::base::id::{FindingId, Severity};
use crate::app::base::show;
use crate::app::base::tick_unit::TickUnit;
use crate::app::base::words::FindingText;
use crate::app::diagnosis::evidence::order::Violation;
use crate::app::estimate::{self, figures::Estimate};
use crate::app::host::units::{Level, Unit};
use crate::app::run::events::Event;
use crate::app::run::report::share_and_gap;
use crate::app::run::snapshot::Snapshot;
use crate::app::run::wording::{self, events, phrases};
use crate::counter::cpu_set::CpuId;
use crate::counter::methods::ShiftMethod;

pub struct Explanation {
    pub title: String,
    pub blocks: Vec<Block>,
}

impl Explanation {
    fn new(title: String, sentence: String, facts: Block, findings: Vec<Block>) -> Self {
        Self { title, blocks: [Block::Paragraph(sentence), facts].into_iter().chain(findings).collect() }
    }
}

fn findings(snapshot: &Snapshot, keep: impl Fn(&FindingText) -> bool) -> Vec<Block> {
    wording::findings(snapshot).into_iter().filter(keep).map(Block::Finding).collect()
}

fn findings_about(snapshot: &Snapshot, cpus: &[CpuId]) -> Vec<Block> {
    findings(snapshot, |finding| {
        finding.severity > Severity::Info && cpus.iter().any(|&cpu| finding.cpus.contains(cpu))
    })
}

/// `CPU 130, on core 34, chiplet 4, socket 1`. A level is left out unless it divides the one above, and holds several CPUs.
pub fn cpu_with_place(snapshot: &Snapshot, cpu: CpuId) -> String {
    let topology = &snapshot.host.facts.topology;
    let count = |level| topology.units(level).len();
    let is_telling = |&level: &Level| {
        let above =
            Level::ALL.into_iter().filter(|&other| other > level && other != Level::Node).map(count).max();
        count(level) > above.unwrap_or(0).max(1)
            && topology.holder(level, cpu).is_some_and(|(_, cpus)| cpus.len() > 1)
    };
    let units = Level::ALL.into_iter().filter(is_telling).filter_map(|level| topology.unit_of(level, cpu));
    let names: Vec<_> = units.map(|unit| Unit { socket: None, ..unit }.to_string()).collect();
    if names.is_empty() { format!("CPU {cpu}") } else { format!("CPU {cpu}, on {}", names.join(", ")) }
}

pub fn cpu(snapshot: &Snapshot, cpu: CpuId) -> Explanation {
    let (shifts, unit) = (&snapshot.shifts, TickUnit::time(snapshot.nanos(1)));
    let (shift, named_in) = (shifts.of_cpu(cpu), findings_about(snapshot, &[cpu]));
    let status = cpus::statuses(snapshot).get(&cpu).copied().unwrap_or(CpuStatus::NotProbed);
    let omission = snapshot.coverage.untested.iter().find(|untested| untested.cpu == cpu);
    let reason = match (status, named_in.len(), shift.and_then(|shift| shift.interval)) {
        (CpuStatus::NotProbed, ..) => format!(
            "it is {}, so nothing is known of it",
            omission.map_or("gone", |untested| untested.reason.phrase())
        ),
        (_, 1, _) => "the finding below names it".into(),
        (_, count @ 2.., _) => format!("the {count} findings below name it"),
        _ if snapshot.coverage.tested.len() == 1 => {
            "no finding names it. It is the only CPU probed, so it was compared with no other".into()
        }
        (.., None) => "it has not yet been compared often enough for a bound".into(),
        _ if cpu == shifts.reference => {
            "no finding names it. It is the reference: the lowest CPU of the largest group that agrees".into()
        }
        (.., Some(interval)) => format!(
            "no finding names it, and its counter is within {} of CPU {}'s",
            unit.bound(interval.largest_size()),
            shifts.reference
        ),
    };
    let by_method = |method: ShiftMethod| {
        let shifts = snapshot.shifts_by(method).filter(|shifts| shifts.reference != cpu)?;
        let interval = shifts.of_cpu(cpu)?.interval?;
        let [low, high] = [interval.low, interval.high].map(show::grouped);
        Some((
            format!("By {}", method.name()),
            format!(
                "{} against CPU {}: from {low} to {high} ticks",
                unit.interval(interval),
                shifts.reference
            ),
        ))
    };
    let rate = shift.and_then(|shift| shift.drift_limit).zip(snapshot.hz).filter(|_| cpu != shifts.reference);
    let rate = rate.map(|(limit, hz)| {
        ("Rate".into(), format!("within {} of CPU {}'s", show::rate(limit * 1e15 / hz), shifts.reference))
    });
    let watched = snapshot.observed.per_cpu.iter().find(|seen| seen.cpu == cpu);
    let watched = watched.map(|seen| ("Watched".into(), share_and_gap(seen.share, seen.longest_blind)));
    let facts =
        Block::Facts(ShiftMethod::ALL.into_iter().filter_map(by_method).chain(rate).chain(watched).collect());
    Explanation::new(
        cpu_with_place(snapshot, cpu),
        format!("CPU {cpu} is {}: {reason}.", status.name()),
        facts,
        named_in,
    )
}

/// What a cell of the heat map says, whose row is `from` and whose column is `to`.
pub fn pair_in_a_sentence(cell: Cell, from: CpuId, to: CpuId, unit: TickUnit) -> String {
    match cell {
        Cell::SameCpu => "One CPU is no pair.".into(),
        Cell::Unknown => format!("There is too little evidence on CPUs {from} and {to}."),
        Cell::Latency(ticks) => {
            format!("Between CPUs {from} and {to} a value takes {} at best.", unit.label(unit.value(ticks)))
        }
        Cell::Estimate { shift, error } => {
            let size = estimate::report::phrase(Estimate { shift, error }, unit);
            format!("CPU {to} minus CPU {from} is about {size}, if the paths are equal.")
        }
        Cell::Shift(shift) if shift.contains(0) => {
            format!("CPUs {from} and {to} agree to within {}.", unit.bound(shift.largest_size()))
        }
        Cell::Shift(shift) => {
            let (side, size) = if shift.low > 0 { ("ahead of", shift) } else { ("behind", shift.reversed()) };
            format!("CPU {to} is {side} CPU {from}, by {}.", unit.interval(size).trim_start_matches('+'))
        }
    }
}

/// `shift` and `latency` are the pair's cells in the two heat maps.
pub fn pair(snapshot: &Snapshot, from: CpuId, to: CpuId, shift: Cell, latency: Cell) -> Explanation {
    let unit = TickUnit::time(snapshot.nanos(1));
    let backward = |from, to| {
        let pair = snapshot.worst_pairs.iter().find(|pair| (pair.from, pair.to) == (from, to))?;
        let (count, reads, worst) = (
            show::grouped(pair.violations),
            show::grouped(pair.reads),
            snapshot.time(pair.worst.saturating_neg()),
        );
        Some(format!(
            "{count} of {reads} reads on CPU {to} were lower than one before them on CPU {from}, by up to {worst}"
        ))
    };
    let in_ticks = match shift {
        Cell::Shift(shift) => Some(format!(
            "CPU {to} minus CPU {from} lies between {} and {} ticks",
            show::grouped(shift.low),
            show::grouped(shift.high)
        )),
        _ => None,
    };
    let facts = Block::facts([
        ("From", Some(cpu_with_place(snapshot, from))),
        ("To", Some(cpu_with_place(snapshot, to))),
        ("Shift", in_ticks),
        (
            "Latency",
            latency.ticks().map(|ticks| {
                format!("{} one way at best; a smaller shift may hide in that", unit.label(unit.value(ticks)))
            }),
        ),
        ("Backward", backward(from, to).or_else(|| backward(to, from))),
    ]);
    Explanation::new(
        format!("CPU {from} → CPU {to}"),
        pair_in_a_sentence(shift, from, to, unit),
        facts,
        findings_about(snapshot, &[from, to]),
    )
}

pub fn violation(snapshot: &Snapshot, violation: Violation) -> Explanation {
    let Violation { at, from, to, earlier, later } = violation;
    let sentence = format!(
        "A read on CPU {to} is known to have come after one on CPU {from}, and yet it was {} lower.",
        snapshot.time(violation.size())
    );
    let facts = Block::facts([
        ("First", Some(format!("{} on {}", show::grouped(earlier), cpu_with_place(snapshot, from)))),
        ("Then", Some(format!("{} on {}", show::grouped(later), cpu_with_place(snapshot, to)))),
    ]);
    Explanation::new(
        format!("A backward step after {}", show::time_in_run(at)),
        sentence,
        facts,
        findings_about(snapshot, &[from, to]),
    )
}

pub fn finding(snapshot: &Snapshot, id: FindingId, nth: usize) -> Explanation {
    let found = findings(snapshot, |finding| finding.id == id).into_iter().nth(nth);
    Explanation {
        title: "Finding".into(),
        blocks: vec![found.unwrap_or(Block::Paragraph("It no longer holds.".into()))],
    }
}

pub fn event(snapshot: &Snapshot, event: Option<&Event>) -> Explanation {
    let Some(event) = event else {
        return Explanation {
            title: "Event".into(),
            blocks: vec![Block::Paragraph("It is no longer in the list.".into())],
        };
    };
    let mut sentence = events::event(snapshot, event) + ".";
    sentence.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    let facts = Block::facts([
        ("When", Some(format!("{} into the run", show::time_in_run(event.at)))),
        ("Date", snapshot.date_at(event.at).map(phrases::date)),
        ("Where", (!event.cpus.is_empty()).then(|| phrases::Subject::of(snapshot, &event.cpus).to_string())),
        ("Size", event.size_nanos.map(show::time)),
    ]);
    let is_about_it = |finding: &FindingText| {
        Some(finding.id) == event.id
            && (finding.cpus.is_empty()
                || event.cpus.is_empty()
                || event.cpus.iter().any(|cpu| finding.cpus.contains(cpu)))
    };
    Explanation::new(
        format!("Event: {}", events::event_id(event)),
        sentence,
        facts,
        findings(snapshot, is_about_it),
    )
}
