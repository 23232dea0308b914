use std::arch::asm;

macro_rules! read_with {
    ($($instruction:literal),+) => {{
        let ticks: u64;
        // SAFETY: Linux lets programs read the virtual counter, and the barriers change no state.
        unsafe { asm!($($instruction),+, out(reg) ticks, options(nostack, preserves_flags)) };
        ticks
    }};
}

/// Unordered: the processor may take the reading early or late.
#[inline(always)]
pub fn read() -> u64 {
    read_with!("mrs {}, cntvct_el0")
}

/// Waits for earlier loads: `isb` alone does not wait for their data.
#[inline(always)]
pub fn read_after_loads() -> u64 {
    read_with!("dsb ld", "isb", "mrs {}, cntvct_el0")
}

/// Waits for earlier loads and holds back what follows.
#[inline(always)]
pub fn read_ordered() -> u64 {
    read_with!("dsb ld", "isb", "mrs {}, cntvct_el0", "isb")
}

/// As `read_ordered`, and waits for earlier stores as well.
#[inline(always)]
pub fn read_after_stores() -> u64 {
    read_with!("dsb sy", "isb", "mrs {}, cntvct_el0", "isb")
}

/// The barrier of [`read_after_loads`] alone.
#[inline(always)]
pub fn wait_for_earlier_loads() {
    // SAFETY: the barrier changes no state.
    unsafe { asm!("dsb ld", "isb", options(nostack, preserves_flags)) };
}

/// Holds back what follows until all that came before is done.
#[inline(always)]
pub fn wait_for_earlier_instructions() {
    // SAFETY: the barrier changes no state.
    unsafe { asm!("isb", options(nostack, preserves_flags)) };
}

pub fn rdtscp() -> Option<fn() -> u64> {
    None
}

pub fn behind_cpuid() -> Option<fn() -> u64> {
    None
}

/// The frequency that firmware claims.
pub fn nominal_hz() -> u64 {
    read_with!("mrs {}, cntfrq_el0")
}
