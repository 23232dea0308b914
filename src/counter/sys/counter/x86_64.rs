use std::arch::asm;

/// Runs a sequence that leaves the counter in `edx:eax`. One block, so that the compiler cannot split it.
macro_rules! read_with {
    ($($instruction:literal),+ $(; $($clobber:tt),+)?) => {{
        let (low, high): (u64, u64);
        // SAFETY: the sequences touch only the registers named here. Callers have checked `is_readable`.
        unsafe {
            asm!($($instruction),+, out("rax") low, out("rdx") high, $($(out($clobber) _,)+)? options(nostack, preserves_flags));
        }
        high << 32 | low
    }};
}

/// Unordered: the processor may take the reading early or late.
#[inline(always)]
pub fn read() -> u64 {
    read_with!("rdtsc")
}

/// Waits for earlier loads. Linux makes `lfence` do so on AMD processors too.
#[inline(always)]
pub fn read_after_loads() -> u64 {
    read_with!("lfence", "rdtsc")
}

/// Waits for earlier loads and holds back what follows.
#[inline(always)]
pub fn read_ordered() -> u64 {
    read_with!("lfence", "rdtsc", "lfence")
}

/// As `read_ordered`, and waits for earlier stores as well.
#[inline(always)]
pub fn read_after_stores() -> u64 {
    read_with!("mfence", "lfence", "rdtsc", "lfence")
}

/// The barrier of [`read_after_loads`] alone.
#[inline(always)]
pub fn wait_for_earlier_loads() {
    // SAFETY: the barrier changes no state.
    unsafe { asm!("lfence", options(nostack, preserves_flags)) };
}

/// Holds back what follows until all that came before is done.
#[inline(always)]
pub fn wait_for_earlier_instructions() {
    // SAFETY: the barrier changes no state.
    unsafe { asm!("lfence", options(nostack, preserves_flags)) };
}

/// False where the processor or the hypervisor hides the instruction.
pub fn has_rdtscp() -> bool {
    /// In `edx` of CPUID's leaf 0x8000_0001.
    const RDTSCP_BIT: u32 = 1 << 27;
    std::arch::x86_64::__cpuid(0x8000_0001).edx & RDTSCP_BIT != 0
}

pub fn rdtscp() -> Option<impl Fn() -> u64 + Copy> {
    static PRESENT: std::sync::LazyLock<bool> = std::sync::LazyLock::new(has_rdtscp);
    PRESENT.then_some(|| read_with!("rdtscp"; "rcx"))
}

/// The counter after earlier loads, and the word in which Linux keeps the CPU's number.
///
/// # Safety
///
/// [`has_rdtscp`] must be true.
#[inline(always)]
pub unsafe fn read_with_auxiliary() -> (u64, u32) {
    let (low, high, auxiliary): (u64, u64, u32);
    // SAFETY: the instruction exists, and touches only the registers named here.
    unsafe {
        asm!("rdtscp", out("rax") low, out("rdx") high, out("ecx") auxiliary, options(nostack, preserves_flags))
    };
    (high << 32 | low, auxiliary)
}

/// A read behind `cpuid`, which leaves the guest in a virtual machine.
pub fn behind_cpuid() -> Option<impl Fn() -> u64 + Copy> {
    Some(|| {
        std::hint::black_box(std::arch::x86_64::__cpuid(0));
        read()
    })
}
