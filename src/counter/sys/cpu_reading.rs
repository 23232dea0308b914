//! A counter's value, and whose counter it was.

use crate::counter::units::Ticks;

/// Stands for a CPU whose number the machine does not tell. Higher numbers count as this one.
pub const UNKNOWN_CPU: u32 = 1024;

#[derive(Clone, Copy, Debug)]
pub struct CpuReading {
    pub ticks: Ticks,
    pub cpu: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    AfterLoads,
    /// The processor may take the reading early or late.
    Relaxed,
}

/// Keeps the compiler from putting off the computation of `value`, or merging it with another. Unlike `black_box`, it
/// stores nothing.
#[inline(always)]
#[allow(unsafe_code, unused_mut)]
pub fn as_written(mut value: u64) -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it holds no instruction.
    unsafe {
        std::arch::asm!("/* {0} */", inout(reg) value, options(nomem, nostack, preserves_flags));
    }
    value
}
