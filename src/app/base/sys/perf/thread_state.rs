//! Events that take a thread's registers and the top of its stack: at a breakpoint, or by a timer.
//!
//! They never stop the thread, and the kernel removes them when this process ends, however it ends.

use std::io;
use std::os::fd::AsRawFd;

use perf_event_open_sys::bindings as abi;

use super::record::Fields;
use super::{PerfEvent, PerfEventKind, SAMPLE_RING_BYTES, attributes};

/// Enough for the frames of the libraries between a program and the vDSO.
const STACK_BYTES: usize = 512;
/// The most that one state takes in a ring.
pub const STATE_BYTES: usize = STACK_BYTES + 96;
/// Closing an event waits some milliseconds for the kernel, so this many are closed at once.
const MOST_CLOSING: usize = 64;

/// By the kernel's numbers: `si`, `di`, `bp` and `sp`; or `x0`, `x1`, `x29`, `x30` and `sp`.
const REGISTERS: u64 = if cfg!(target_arch = "x86_64") {
    0xf0
} else if cfg!(target_arch = "aarch64") {
    0xe000_0003
} else {
    0
};

/// Where a thread was at one moment. Registers and stack are empty unless they were asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ThreadState {
    /// By `CLOCK_MONOTONIC`.
    pub time: u64,
    pub address: u64,
    /// At a function's entry, its first two.
    pub arguments: [u64; 2],
    pub frame_pointer: u64,
    pub stack_pointer: u64,
    /// The return address, where a register holds it.
    pub link: Option<u64>,
    /// From `stack_pointer` up.
    pub stack: Vec<u8>,
}

impl ThreadState {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let mut fields = Fields(bytes);
        if fields.u32()? != abi::PERF_RECORD_SAMPLE {
            return None;
        }
        let (_size, address, _ids, time) = (fields.u32()?, fields.u64()?, fields.u64()?, fields.u64()?);
        let bare = Self { time, address, ..Self::default() };
        Some(bare.with_registers(fields).unwrap_or(bare))
    }

    fn with_registers(&self, mut fields: Fields) -> Option<Self> {
        fields.u64().filter(|&kind| kind == u64::from(abi::PERF_SAMPLE_REGS_ABI_64))?;
        let (first, second, frame_pointer) = (fields.u64()?, fields.u64()?, fields.u64()?);
        let (arguments, link) = if cfg!(target_arch = "x86_64") {
            ([second, first], None)
        } else {
            ([first, second], fields.u64())
        };
        let (stack_pointer, room) = (fields.u64()?, fields.u64()?);
        let (stack, rest) = fields.0.split_at_checked(room as usize)?;
        let stack = stack.get(..Fields(rest).u64().unwrap_or(0) as usize)?.to_vec();
        Some(Self { arguments, frame_pointer, stack_pointer, link, stack, ..*self })
    }
}

fn with_state(mut attr: abi::perf_event_attr) -> abi::perf_event_attr {
    if REGISTERS != 0 {
        attr.sample_type |= u64::from(abi::PERF_SAMPLE_REGS_USER | abi::PERF_SAMPLE_STACK_USER);
        (attr.sample_regs_user, attr.sample_stack_user) = (REGISTERS, STACK_BYTES as u32);
    }
    attr
}

/// Where a breakpoint's states go.
pub enum Output<'a> {
    /// Of so many bytes.
    OwnRing(usize),
    /// That of another breakpoint on the same thread.
    RingOf(&'a PerfEvent),
}

impl PerfEvent {
    /// A hardware breakpoint on the instruction at `address`. It does nothing until it is armed.
    pub fn breakpoint(tid: u32, address: u64, output: Output) -> io::Result<Self> {
        if REGISTERS == 0 {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let mut attr = with_state(attributes(PerfEventKind::Timer));
        (attr.type_, attr.config, attr.bp_type) = (abi::PERF_TYPE_BREAKPOINT, 0, abi::HW_BREAKPOINT_X);
        attr.bp_addr = address;
        attr.bp_len = if cfg!(target_arch = "x86_64") { 8 } else { 4 };
        attr.sample_period = 1;
        attr.set_disabled(1);
        match output {
            Output::OwnRing(bytes) => Self::open(attr, tid, None, Some(bytes)),
            Output::RingOf(owner) => {
                let event = Self::open(attr, tid, None, None)?;
                event.request(abi::SET_OUTPUT, owner.file.as_raw_fd()).map(|()| event)
            }
        }
    }

    /// Samples a thread in each `period` of its CPU time, and wakes nobody for it.
    pub fn timer(tid: u32, period: u64, wants_stacks: bool) -> io::Result<Self> {
        let mut attr = attributes(PerfEventKind::Timer);
        attr.sample_period = period;
        if wants_stacks {
            Self::open(with_state(attr), tid, None, Some(4 * SAMPLE_RING_BYTES))
        } else {
            Self::open(attr, tid, None, Some(SAMPLE_RING_BYTES))
        }
    }

    /// Reports the threads, programs and mappings that one thread starts.
    pub fn tracker(tid: u32) -> io::Result<Self> {
        Self::open(super::tracker_attributes(), tid, None, Some(SAMPLE_RING_BYTES))
    }

    /// The kernel itself disarms it after so many hits, even if this process is held up.
    ///
    /// Some kernels cannot arm it again after that.
    pub fn arm_for(&self, hits: u32) -> io::Result<()> {
        self.request(abi::REFRESH, hits.clamp(1, i32::MAX as u32) as libc::c_int)
    }

    pub fn disarm(&self) {
        _ = self.request(abi::DISABLE, 0);
    }

    fn request(&self, request: u32, number: libc::c_int) -> io::Result<()> {
        // SAFETY: each request that is made here takes a plain number.
        match unsafe { libc::ioctl(self.file.as_raw_fd(), request as _, libc::c_long::from(number)) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Takes the states that have arrived.
    pub fn drain_states(&mut self, states: &mut Vec<ThreadState>) {
        if let Some(ring) = &mut self.ring {
            ring.drain(|bytes| states.extend(ThreadState::parse(bytes)));
        }
    }
}

/// Returns when all are closed, and so have given back their debug registers.
pub fn close_all(mut events: Vec<PerfEvent>) {
    let each = events.len().div_ceil(MOST_CLOSING);
    std::thread::scope(|scope| {
        while !events.is_empty() {
            let some = events.split_off(events.len().saturating_sub(each));
            // If the system refuses the thread, they are dropped here.
            _ = std::thread::Builder::new().spawn_scoped(scope, move || drop(some));
        }
    });
}
