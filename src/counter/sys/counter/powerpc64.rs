use std::arch::asm;

macro_rules! read_with {
    ($($instruction:literal),+) => {{
        let ticks: u64;
        // SAFETY: the time base is readable without privilege, and the barriers change no state.
        unsafe { asm!($($instruction),+, out(reg) ticks, options(nostack)) };
        ticks
    }};
}

/// Unordered: the processor may take the reading early or late.
#[inline(always)]
pub fn read() -> u64 {
    read_with!("mfspr {}, 268")
}

/// Waits for earlier instructions, loads among them.
#[inline(always)]
pub fn read_after_loads() -> u64 {
    read_with!("isync", "mfspr {}, 268")
}

/// Waits for earlier loads and holds back what follows.
#[inline(always)]
pub fn read_ordered() -> u64 {
    read_with!("isync", "mfspr {}, 268", "isync")
}

/// As `read_ordered`, and waits for earlier stores as well.
#[inline(always)]
pub fn read_after_stores() -> u64 {
    read_with!("sync", "isync", "mfspr {}, 268", "isync")
}

/// The barrier of [`read_after_loads`] alone.
#[inline(always)]
pub fn wait_for_earlier_loads() {
    // SAFETY: the barrier changes no state.
    unsafe { asm!("isync", options(nostack)) };
}

/// Holds back what follows until all that came before is done.
#[inline(always)]
pub fn wait_for_earlier_instructions() {
    // SAFETY: the barrier changes no state.
    unsafe { asm!("isync", options(nostack)) };
}

pub fn rdtscp() -> Option<fn() -> u64> {
    None
}

pub fn behind_cpuid() -> Option<fn() -> u64> {
    None
}
