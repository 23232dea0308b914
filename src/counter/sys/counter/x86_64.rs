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

/// `rdtscp`, unless the processor or the hypervisor hides it.
pub fn rdtscp() -> Option<impl Fn() -> u64 + Copy> {
    /// In `edx` of CPUID's leaf 0x8000_0001.
    const RDTSCP_BIT: u32 = 1 << 27;
    static PRESENT: std::sync::LazyLock<bool> =
        std::sync::LazyLock::new(|| std::arch::x86_64::__cpuid(0x8000_0001).edx & RDTSCP_BIT != 0);
    PRESENT.then_some(|| read_with!("rdtscp"; "rcx"))
}

/// A read behind `cpuid`, which leaves the guest in a virtual machine.
pub fn behind_cpuid() -> Option<impl Fn() -> u64 + Copy> {
    Some(|| {
        std::hint::black_box(std::arch::x86_64::__cpuid(0));
        read()
    })
}
