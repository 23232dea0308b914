//! glibc 2.35 and later have the kernel keep each thread's CPU number at a fixed offset from the thread pointer.

use std::arch::asm;
use std::num::NonZeroIsize;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::counter::cpu_set::CpuId;

/// Of `cpu_id` in the kernel's `struct rseq`.
const FIELD_OFFSET: isize = 4;
/// Of that field from the thread pointer, or zero.
static OFFSET: AtomicIsize = AtomicIsize::new(0);

/// The place of the number, which is the same in every thread.
#[derive(Clone, Copy)]
pub struct CpuNumber(NonZeroIsize);

impl CpuNumber {
    /// Lets [`find`](Self::find) succeed, if the C library and the kernel keep the number.
    pub fn locate() {
        let symbol: *const isize;
        // SAFETY: this loads the address of a weak symbol, which is null where the C library lacks it, and is
        // otherwise that of a constant.
        let area = unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!(".weak __rseq_offset", "mov {}, qword ptr [rip + __rseq_offset@GOTPCREL]", out(reg) symbol, options(nostack));
            #[cfg(target_arch = "aarch64")]
            asm!(".weak __rseq_offset", "adrp {0}, :got:__rseq_offset", "ldr {0}, [{0}, :got_lo12:__rseq_offset]", out(reg) symbol, options(nostack));
            symbol.as_ref()
        };
        // The number is negative where the kernel refused the area.
        if let Some(offset) = area.and_then(|area| NonZeroIsize::new(area + FIELD_OFFSET))
            && Self(offset).read().cast_signed() >= 0
        {
            OFFSET.store(offset.get(), Relaxed);
        }
    }

    #[inline(always)]
    pub fn find() -> Option<Self> {
        NonZeroIsize::new(OFFSET.load(Relaxed)).map(Self)
    }

    #[inline(always)]
    pub fn read(self) -> CpuId {
        let cpu: CpuId;
        // SAFETY: the C library gives every thread the area, and nothing is written.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!("mov {:e}, dword ptr fs:[{}]", lateout(reg) cpu, in(reg) self.0.get(), options(nostack, preserves_flags));
            #[cfg(target_arch = "aarch64")]
            asm!("mrs {0:x}, tpidr_el0", "ldr {0:w}, [{0:x}, {1}]", out(reg) cpu, in(reg) self.0.get(), options(nostack, preserves_flags));
        }
        cpu
    }
}
