//! The processor's counter: the TSC, `cntvct_el0` or the time base.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "powerpc64", path = "powerpc64.rs")]
mod arch;

pub use arch::*;

const PR_TSC_SIGSEGV: libc::c_int = 2;

/// Whether this thread may read the counter.
pub fn is_readable() -> bool {
    !is_forbidden()
}

/// Whether a read of the counter faults on this thread.
///
/// The vDSO then faults too, and with it `std::time::Instant`: ask before reading any clock.
pub fn is_forbidden() -> bool {
    const PR_GET_TSC: libc::c_int = 25;
    let mut mode: libc::c_int = 0;
    // SAFETY: PR_GET_TSC writes one int through the pointer, which is valid for that.
    let status = unsafe { libc::prctl(PR_GET_TSC, &raw mut mode) };
    // Kernels that do not know the request cannot forbid the read either.
    status == 0 && mode == PR_TSC_SIGSEGV
}

/// Makes the counter fault for this thread and those it starts. False where the kernel cannot.
#[cfg(test)]
pub fn forbid_to_this_thread() -> bool {
    const PR_SET_TSC: libc::c_int = 26;
    // SAFETY: the request takes a plain number, and touches no memory.
    unsafe { libc::prctl(PR_SET_TSC, libc::c_ulong::from(PR_TSC_SIGSEGV.unsigned_abs())) == 0 }
}
