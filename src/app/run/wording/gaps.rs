//! What is missing for a pass, in words.

use crate::app::base::show;
use crate::app::base::words::Words;
use crate::app::run::gaps::{FEWEST_BURSTS, Gap};
use crate::app::run::snapshot::Snapshot;
use crate::counter::cpu_set::CpuSet;
use crate::counter::methods::ShiftMethod;

pub fn words(snapshot: &Snapshot, gap: &Gap) -> Words {
    let too_little_from =
        |cpus: &CpuSet| for_want_of_time(format!("{} gave too little evidence.", cpus.phrase()));
    let unmeasured = |what| {
        for_want_of_time(format!("{what} could not be measured."))
            .evidence("Too few of its samples arrived, or a clock did not advance.")
    };
    match gap {
        Gap::CounterUnavailable { reason } => Words::new("The counter cannot be read here.")
            .evidence(reason)
            .cause(
                "A sandbox or a record-and-replay debugger has made the instruction fault for this process.",
            )
            .advice("Run clockscope outside it. Programs inside must read the time by system call."),
        Gap::NoCpu => for_want_of_time("No CPU could be probed.".into()),
        Gap::Silent(cpus) => too_little_from(cpus)
            .evidence(format!("Their workers finished fewer than {FEWEST_BURSTS} bursts, none for most of the run, or none at its end.")),
        Gap::Unjoined(cpus) => too_little_from(cpus).evidence(format!(
            "No chain of pairs with {} round trips each joins all the CPUs.",
            snapshot.settings.min_loops
        )),
        Gap::SingleCpu { online } => Words::new(format!(
            "Cross-CPU checks were not made: only {} was probed.",
            snapshot.coverage.tested.phrase()
        ))
        .evidence(format!("{online} CPUs are online, and a shift shows only between two."))
        .cause("An affinity mask, a cpuset, --cpus or a limit on threads leaves one CPU.")
        .advice("Allow at least two CPUs, or add --cpus all."),
        Gap::VagueFrequency { error_ppb } => Words::new(format!("The frequency is known only to within {}.", show::rate(error_ppb / 1e3)))
            .evidence("The samples do not lie on one line, or span too little time.")
            .cause("The reference clock was set or slewed hard meanwhile, or --duration is too short.")
            .advice("Run again with a longer --duration, against monotonic-raw.")
            .figure("error_ppb", *error_ppb),
        Gap::NoBound => for_want_of_time("The shift between CPUs has no bound yet.".into())
            .evidence("Some pair is unmeasured, or the frequency is unknown."),
        Gap::TooWide { ticks, nanos, method } => too_wide(snapshot, *ticks, *nanos, *method),
        Gap::Unrecorded(verdict) => {
            Words::new(format!("The recorded run's verdict was {}, but its recording lacks the evidence.", verdict.name()))
                .cause("The disk was full, or --record-limit was too small.")
                .advice("See the report of the run itself, or record again with more room.")
        }
        Gap::NoFrequency => unmeasured("The frequency"),
        Gap::NoCost => unmeasured("The cost of reading the time"),
    }
}

fn for_want_of_time(summary: String) -> Words {
    Words::new(summary)
        .cause("The probes got too little time: other programs, a CPU quota or the hypervisor held the CPUs.")
        .advice("Run again when the machine is quieter, or for longer with --duration.")
}

fn too_wide(snapshot: &Snapshot, ticks: i64, nanos: f64, method: ShiftMethod) -> Words {
    let (bound, tolerance) = (snapshot.bound(ticks), show::time(snapshot.settings.tolerance as f64));
    let words = Words::new(format!(
        "The CPUs agree to within {bound}, which is wider than the tolerance of {tolerance}."
    ))
    .evidence(format!(
        "No read went backwards, but a shift of up to {} ticks would go unseen.",
        show::grouped(ticks)
    ))
    .figure("worst_pair_ns", nanos);
    if method == ShiftMethod::Switch {
        words
            .cause("A thread takes that long to move between CPUs.")
            .advice("Use --method stream, or raise --tolerance.")
    } else {
        words
            .cause(
                "A value takes that long to travel between these CPUs, or the probes never ran undisturbed.",
            )
            .advice("Run again when the machine is quieter, or raise --tolerance.")
    }
}
