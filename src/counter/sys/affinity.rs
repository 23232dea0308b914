//! Which CPUs a thread may use, and pinning it to one.

use std::io;

use crate::counter::cpu_set::{CpuId, CpuSet};

const WORD_BITS: usize = libc::c_ulong::BITS as usize;
/// `core_affinity` aborts on ids from here on.
pub const PINNABLE_CPUS: CpuId = 1024;
/// Far above any kernel's `NR_CPUS`, so that the search for the mask's size ends.
const LARGEST_MASK_BITS: usize = 1 << 20;

/// The CPUs that the calling thread may run on.
pub fn allowed() -> io::Result<CpuSet> {
    mask_of(0)
}

/// The CPUs that the process's first thread may run on: what `taskset -p` shows and changes.
pub fn allowed_to_process() -> io::Result<CpuSet> {
    mask_of(std::process::id() as libc::pid_t)
}

/// The CPUs that a thread could move to if it asked: the online part of the cpuset. `None` if no thread can be spared to try.
pub fn reachable() -> Option<CpuSet> {
    let widen = || {
        let mask = vec![libc::c_ulong::MAX; 65_536 / WORD_BITS];
        // SAFETY: the kernel reads at most the given number of bytes, which `mask` holds.
        unsafe { libc::sched_setaffinity(0, size_of_val(&*mask), mask.as_ptr().cast()) };
        allowed().ok()
    };
    std::thread::Builder::new().spawn(widen).ok()?.join().ok()?
}

fn mask_of(thread: libc::pid_t) -> io::Result<CpuSet> {
    let mut mask: Vec<libc::c_ulong> = vec![0; 1024 / WORD_BITS];
    loop {
        // SAFETY: the kernel writes at most the given number of bytes, which `mask` holds.
        if unsafe { libc::sched_getaffinity(thread, size_of_val(&*mask), mask.as_mut_ptr().cast()) } == 0 {
            let bits = 0..mask.len() * WORD_BITS;
            let set = bits.filter(|bit| mask[bit / WORD_BITS] >> (bit % WORD_BITS) & 1 == 1);
            return Ok(set.map(|bit| bit as CpuId).collect());
        }
        let error = io::Error::last_os_error();
        if error.raw_os_error() != Some(libc::EINVAL) || mask.len() * WORD_BITS >= LARGEST_MASK_BITS {
            return Err(error);
        }
        mask.resize(mask.len() * 2, 0);
    }
}

/// Moves the calling thread to `cpu` and keeps it there. True only when it is seen to have arrived.
pub fn pin(cpu: CpuId) -> bool {
    cpu < PINNABLE_CPUS
 && core_affinity::set_for_current(core_affinity::CoreId { id: cpu as usize }) && current() == Some(cpu)
}

/// The CPU that the calling thread is on.
pub fn current() -> Option<CpuId> {
    // SAFETY: the call takes no arguments and has no preconditions.
    CpuId::try_from(unsafe { libc::sched_getcpu() }).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_reaches_every_allowed_cpu_and_no_other() {
        let cpus = allowed().unwrap();
        std::thread::spawn(move || {
            for cpu in cpus.iter() {
                assert!(pin(cpu));
                assert_eq!(allowed().unwrap(), [cpu].into_iter().collect());
            }
            assert!(!pin(60_000));
        })
        .join()
        .unwrap();
    }
}
