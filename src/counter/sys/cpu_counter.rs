//! The counter together with the number of the CPU that it was read on, without a system call.

use std::sync::atomic::{AtomicBool, Ordering};

use super::counter;
use super::cpu_reading::{CpuReading, Order, UNKNOWN_CPU};
#[cfg(not(target_arch = "powerpc64"))]
use super::rseq::CpuNumber;
use crate::counter::cpu_set::CpuId;
use crate::counter::units::Ticks;

#[cfg(target_arch = "x86_64")]
static USES_RDTSCP: AtomicBool = AtomicBool::new(false);

/// Finds out how this machine tells a thread its CPU. It may be called from a signal handler.
pub fn prepare() {
    static IS_PREPARED: AtomicBool = AtomicBool::new(false);
    if !IS_PREPARED.load(Ordering::Acquire) {
        CpuNumber::locate();
        #[cfg(target_arch = "x86_64")]
        USES_RDTSCP.store(CpuNumber::find().is_none() && counter::has_rdtscp(), Ordering::Relaxed);
        IS_PREPARED.store(true, Ordering::Release);
    }
}

/// After all earlier loads, as the kernel's own read for `clock_gettime` is.
#[inline(always)]
pub fn read() -> CpuReading {
    read_beside(Order::AfterLoads, Some, |cpu, ticks| Some(CpuReading { ticks, cpu }))
        .unwrap_or_else(|| CpuReading { ticks: counter::read_ordered(), cpu: UNKNOWN_CPU })
}

/// What `convert` makes of the counter, with what `look_up` found for its CPU. `None` also if the thread moved.
///
/// Loads in `look_up` cost nothing, since they run while the processor is busy with the counter. The next ordered read
/// waits for `convert`, so that starts before any check.
#[inline(always)]
pub fn read_beside<T, R>(
    order: Order,
    look_up: impl FnOnce(CpuId) -> Option<T>,
    convert: impl FnOnce(T, Ticks) -> Option<R>,
) -> Option<R> {
    if order == Order::AfterLoads {
        counter::wait_for_earlier_loads();
    }
    let Some(area) = CpuNumber::find() else {
        let CpuReading { ticks, cpu } = read_without_cpu_number();
        return convert(look_up(cpu)?, ticks);
    };
    let cpu = area.read();
    let result = convert(look_up(cpu)?, counter::read())?;
    if order == Order::Relaxed {
        return Some(result);
    }
    // On x86, a later load that runs ahead of the read is done again if its cache line changes meanwhile.
    if !cfg!(target_arch = "x86_64") {
        counter::wait_for_earlier_instructions();
    }
    (area.read() == cpu).then_some(result)
}

/// On x86, `rdtscp` gives the number by itself.
#[inline(always)]
fn read_without_cpu_number() -> CpuReading {
    std::hint::cold_path();
    #[cfg(target_arch = "x86_64")]
    if USES_RDTSCP.load(Ordering::Relaxed) {
        /// Linux keeps the node's number above these bits.
        const CPU_BITS: u32 = 0xfff;
        // SAFETY: the processor has the instruction.
        let (ticks, auxiliary) = unsafe { counter::read_with_auxiliary() };
        return CpuReading { ticks, cpu: auxiliary & CPU_BITS };
    }
    CpuReading { ticks: counter::read_ordered(), cpu: UNKNOWN_CPU }
}

/// The C library answers from the rseq area or the vDSO.
#[cfg(target_arch = "powerpc64")]
#[derive(Clone, Copy)]
struct CpuNumber;

#[cfg(target_arch = "powerpc64")]
impl CpuNumber {
    fn locate() {}

    #[inline(always)]
    fn find() -> Option<Self> {
        Some(Self)
    }

    #[inline(always)]
    fn read(self) -> CpuId {
        super::affinity::current().unwrap_or(UNKNOWN_CPU)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::counter::sys::affinity;

    #[test]
    fn a_reading_names_the_cpu_that_the_thread_is_pinned_to() {
        prepare();
        let on_each_cpu = || {
            for cpu in affinity::allowed().unwrap().iter() {
                assert!(affinity::pin(cpu));
                let is_told = CpuNumber::find().is_some() || read_without_cpu_number().cpu != UNKNOWN_CPU;
                let told = [read().cpu, read_beside(Order::Relaxed, Some, |cpu, _| Some(cpu)).unwrap()];
                assert_eq!(told, [if is_told { cpu } else { UNKNOWN_CPU }; 2]);
            }
        };
        std::thread::spawn(on_each_cpu).join().unwrap();
    }
}
