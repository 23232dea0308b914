//! A profile of one call of a short routine, such as a clock read.

use std::io;

use statrs::statistics::{Data, OrderStatistics};

use super::analysis::analyse;
use super::capability::Capability;
use super::capture::{Capture, Captured};
use super::error::Error;
use super::files;
use super::layout::{Layout, VirtualAddress};
use super::profile::{Method, Profile, Subject};
use super::samples::{Counts, Hits, ProfileInput, Time};
use super::trace::{self, Call};
use crate::app::base::sys::readers::{self, WithReader};
use crate::app::base::sys::routine::{self, REFERENCE_CYCLES, Routine, Timing};
use crate::app::base::time_reader::TimeReader;
use crate::counter::cpu_set::CpuId;
use crate::counter::sys::{affinity, counter};
use crate::counter::units::{Nanos, SECOND};

/// About 6,000 samples, which place a share to about one point.
const SAMPLING_TIME: Nanos = SECOND;
/// Timing takes this many times less than sampling: a median of batches settles sooner than shares do.
const SAMPLING_TO_TIMING: Nanos = 4;
/// Enough that some call meets no timer tick.
const STEPPED_CALLS: u64 = 16;
/// Counters see user space only, so they are no use for a routine that spends more than this in the kernel.
const MOST_KERNEL_SHARE: f64 = 0.2;

/// Code whose CPI is documented, to check the method on this machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chain {
    Add,
    Multiply,
}

impl Chain {
    pub const ALL: [Self; 2] = [Self::Add, Self::Multiply];

    pub fn name(self) -> &'static str {
        ["add", "multiply"][self as usize]
    }
}

/// Profiles one read of a clock, on `cpu` or else the current one. Takes about a second and a half.
///
/// The work happens in forked processes, so it is safe on any thread of a program that owns a terminal.
pub fn profile_clock(reader: TimeReader, cpu: Option<CpuId>) -> Result<Profile, Error> {
    struct ProfileRead {
        reader: TimeReader,
        cpu: CpuId,
    }
    impl WithReader for ProfileRead {
        type Output = Result<Profile, Error>;
        fn run(self, read: impl Fn() -> u64 + Copy) -> Self::Output {
            let subject = Subject::Clock { name: self.reader.to_string(), cpu: self.cpu };
            profile(subject, &Routine::new(read, self.cpu), &Capability::find(), SAMPLING_TIME)
        }
    }
    readers::with_reader(reader, ProfileRead { reader, cpu: usable_cpu(cpu)? })
        .unwrap_or_else(|| Err(Error::Unavailable(format!("this machine has no {reader} clock"))))
}

/// As [`profile_clock`], for a chain of dependent operations.
pub fn profile_chain(chain: Chain, cpu: Option<CpuId>) -> Result<Profile, Error> {
    let cpu = usable_cpu(cpu)?;
    // The latencies of Intel's large cores since Nehalem and of AMD's since Zen.
    let (documented_cpi, routine) = match chain {
        Chain::Add => (1.0, routine::add_chain().map(|chain| Routine::new(chain, cpu))),
        Chain::Multiply => (3.0, routine::multiply_chain().map(|chain| Routine::new(chain, cpu))),
    };
    let routine =
        routine.ok_or_else(|| Error::Unavailable("the chains are written for x86-64 only".to_owned()))?;
    profile(
        Subject::Chain { name: chain.name().to_owned(), cpu, documented_cpi },
        &routine,
        &Capability::find(),
        SAMPLING_TIME,
    )
}

fn usable_cpu(wanted: Option<CpuId>) -> Result<CpuId, Error> {
    if !counter::is_readable() {
        return Err(Error::Unavailable("this process is forbidden to read the counter".to_owned()));
    }
    let Some(cpu) = wanted else {
        return affinity::current()
            .ok_or_else(|| Error::Unavailable("the current CPU is unknown".to_owned()));
    };
    // Tried on a thread of its own, which leaves the caller's affinity alone.
    match std::thread::Builder::new().spawn(move || affinity::pin(cpu))?.join() {
        Ok(true) => Ok(cpu),
        _ => Err(Error::Input(format!("CPU {cpu} is offline, absent or closed to this process"))),
    }
}

/// What one call costs when nothing is watching it.
struct CallCost {
    ticks: f64,
    time_ns: f64,
    counter_hz: f64,
    /// `None` where there is no reference loop of known core cycles.
    cycles: Option<f64>,
}

impl CallCost {
    fn new(timing: &Timing) -> Option<Self> {
        let ticks = Data::new(timing.batch_ticks.iter().map(|&ticks| ticks as f64).collect::<Vec<_>>())
            .median()
            / timing.calls_per_batch as f64;
        // Interrupts and a busy sibling thread can only slow the reference loop, so its quick runs are the true ones.
        let reference =
            Data::new(timing.reference_ticks.iter().map(|&ticks| ticks as f64).collect::<Vec<_>>())
                .lower_quartile();
        (ticks > 0.0 && timing.counter_hz > 0.0).then(|| Self {
            ticks,
            time_ns: ticks / timing.counter_hz * SECOND as f64,
            counter_hz: timing.counter_hz,
            cycles: (reference > 0.0).then(|| ticks * REFERENCE_CYCLES as f64 / reference),
        })
    }
}

fn step_through(routine: &Routine, layout: &mut Layout, notes: &mut Vec<String>) -> Result<Call, String> {
    let steps = routine.step(STEPPED_CALLS).map_err(|error| error.to_string())?;
    let modules = layout
        .modules_at(steps.iter().map(|step| VirtualAddress { space: Layout::FIRST, address: step.address }));
    notes.extend(files::load(layout, modules));
    let trace = trace::decoded(layout, &steps).ok_or("it ran code that cannot be read")?;
    let round =
        trace::shortest_round(&trace, STEPPED_CALLS).ok_or("the routine never finished when stepped")?;
    Ok(Call::new(round))
}

/// Samples `calls` calls with performance events. `None` if they would miss most of the time, or gave nothing.
pub(super) fn capture(
    routine: &Routine,
    capability: &Capability,
    calls: u64,
) -> io::Result<Option<Captured>> {
    let mut child = routine.held(calls)?;
    let mut capture = Capture::new(capability.requests(), Vec::new());
    child.pid().inspect(|&pid| capture.follow(pid));
    child.release();
    loop {
        capture.advance();
        if let Some(exit) = child.try_wait()? {
            let captured = capture.finish(calls);
            let in_user_space = exit.kernel as f64 <= MOST_KERNEL_SHARE * (exit.user + exit.kernel) as f64;
            return Ok((in_user_space && captured.time.hits.samples > 0).then_some(captured));
        }
    }
}

pub(super) fn profile(
    subject: Subject,
    routine: &Routine,
    capability: &Capability,
    sampling_time: Nanos,
) -> Result<Profile, Error> {
    let cost = CallCost::new(&routine.time(sampling_time / SAMPLING_TO_TIMING)?).ok_or_else(|| {
        Error::Unavailable("the counter did not advance; run `clockscope check`".to_owned())
    })?;
    let mut layout = files::own_layout()?;
    let mut notes = Vec::new();
    let call = step_through(routine, &mut layout, &mut notes);
    let exact = call.as_ref().ok().map(|call| Counts::Exact(&call.runs));
    let enters_kernel = call.as_ref().is_ok_and(|call| call.enters_kernel);
    let captured = match capability.why_no_counters() {
        None if !enters_kernel => {
            capture(routine, capability, (sampling_time as f64 / cost.time_ns).ceil() as u64)?
        }
        _ => None,
    };

    let mut timer_hits = Hits::default();
    let (method, counts, hits, cycles) = if let Some(captured) = &captured {
        let counts = exact.unwrap_or_else(|| captured.counts());
        (counts.method_with_cycle_samples(), counts, &captured.time.hits, Some(captured.time.count))
    } else {
        for address in routine.sample(sampling_time)? {
            timer_hits.add(VirtualAddress { space: Layout::FIRST, address }, 1.0);
        }
        let method = if exact.is_some() { Method::Estimate } else { Method::TimeOnly };
        (method, exact.unwrap_or(Counts::Unknown), &timer_hits, cost.cycles)
    };
    if call.is_err() {
        let modules = layout.modules_at(hits.at.keys().copied());
        notes = files::load(&mut layout, modules);
    }
    let input = ProfileInput { counts, time: Time::Interrupts(hits), cycles, time_ns: Some(cost.time_ns) };
    let mut profile = analyse(subject, method, &layout, &input);
    profile.notes.extend(notes);
    // The timer is set again only once its sample is stored.
    profile.samples.lost = Some(0);
    if let Some(captured) = &captured {
        captured.report_gaps(&mut profile);
        if exact.is_none() {
            profile.total.set(Some(captured.instructions.count), cycles);
        }
    }
    profile.total.called_instructions = call.as_ref().ok().map(|call| call.called_instructions as f64);
    profile.total.counter_ticks = Some(cost.ticks);
    profile.total.counter_hz = Some(cost.counter_hz);
    profile.total.core_hz = cycles.map(|cycles| cycles / cost.time_ns * SECOND as f64);

    let why_no_counters = capability.why_no_counters().unwrap_or(match enters_kernel {
        true => "they see user space only, and this routine runs in the kernel",
        false => "they gave no samples, or most of the time was spent in the kernel, which they do not see",
    });
    if captured.is_none() {
        profile.notes.push(format!("Counters were not used: {why_no_counters}."));
    }
    if enters_kernel {
        profile.notes.push(
            "The read enters the kernel. The time there is charged to the system call, but the kernel's \
             instructions are not counted, so the CPI is overstated."
                .to_owned(),
        );
    }
    if let Err(reason) = &call {
        profile.explain_missing_totals(&format!(
            "It needs counters or single-stepping, which is not available: {reason}."
        ));
    }
    Ok(profile)
}
