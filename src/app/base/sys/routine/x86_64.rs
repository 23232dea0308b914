//! Single-stepping, and routines whose cycles and branches are known.

use std::arch::asm;
use std::sync::atomic::Ordering::Relaxed;

use super::child::Stepper;
use super::signals;

/// Operations in one call of a chain: enough to make the call and the loop around it negligible.
const CHAIN_LENGTH: u64 = 1000;
/// The bit of `RFLAGS` that raises `SIGTRAP` after each instruction.
const TRAP_FLAG: i64 = 0x100;

/// Logs the address and stack pointer of each instruction in `work`. Unlike `ptrace`, this needs no permission.
pub(super) fn stepping() -> Option<Stepper> {
    Some(|log, work| {
        signals::install(log, libc::SIGTRAP, on_step);
        // SAFETY: only the trap flag changes, and its signal has a handler.
        unsafe { asm!("pushfq", "or qword ptr [rsp], {}", "popfq", const TRAP_FLAG) };
        work();
        // SAFETY: only the trap flag changes.
        unsafe { asm!("pushfq", "and qword ptr [rsp], {}", "popfq", const !TRAP_FLAG) };
    })
}

extern "C" fn on_step(_: libc::c_int, _: *mut libc::siginfo_t, context: &mut libc::ucontext_t) {
    let Some(log) = signals::LOG.get() else { return };
    if !log.push(&[signals::address(context), context.uc_mcontext.gregs[libc::REG_RSP as usize] as u64]) {
        context.uc_mcontext.gregs[libc::REG_EFL as usize] &= !TRAP_FLAG;
        log.repeats.store(0, Relaxed);
    }
}

/// Each operation needs the result of the one before, and the fence keeps the next call from starting early.
/// Operands are registers, since some cores fold constants away.
macro_rules! chain {
    ($operation:literal) => {
        Some(|| {
            let mut value = 1_u64;
            // SAFETY: the sequence touches only the registers named here, and the flags.
            unsafe {
                asm!(
                    ".rept {length}", concat!($operation, " {value}, {operand}"), ".endr", "lfence",
                    value = inout(reg) value, operand = in(reg) 3_u64, length = const CHAIN_LENGTH,
                    options(nostack, nomem),
                );
            }
            value
        })
    };
}

pub fn add_chain() -> Option<impl Fn() -> u64 + Copy> {
    chain!("add")
}

pub fn multiply_chain() -> Option<impl Fn() -> u64 + Copy> {
    chain!("imul")
}

/// Spends exactly `cycles` core cycles, a multiple of 64, on dependent `xor` operations: timing them gives the core's speed.
pub(super) fn cycle_reference() -> Option<fn(u64)> {
    Some(|cycles| {
        // SAFETY: the loop touches only the registers named here, and the flags.
        unsafe {
            asm!(
                "2:", ".rept 64", "xor {value}, {operand}", ".endr", "sub {left}, 64", "jg 2b",
                value = inout(reg) 1_u64 => _, operand = in(reg) 3_u64, left = inout(reg) cycles => _,
                options(nostack, nomem),
            );
        }
    })
}

/// Takes `branches` branches, a multiple of four and of every kind, and passes a quarter as many untaken.
pub fn branch_reference() -> Option<fn(u64)> {
    Some(|branches| {
        // SAFETY: the loop touches only the register named here, the flags, and the stack for one call.
        unsafe {
            asm!(
                "jmp 3f",
                "2:", "ret",
                "3:", "call 2b", "jmp 4f", "int3",
                "4:", "test {left}, {left}", "js 5f", "sub {left}, 4", "jg 3b",
                "5:",
                left = inout(reg) branches => _,
            );
        }
    })
}
