//! The kernel's records, in the layouts that `perf_event_open(2)` gives for the fields that we ask for.

use perf_event_open_sys::bindings as abi;

use crate::app::base::sys::maps::Mapping;

/// One entry of a last-branch stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    pub from: u64,
    pub to: u64,
    /// Core cycles since the branch before, or zero where the processor does not time them.
    pub cycles: u16,
}

/// Times are `CLOCK_MONOTONIC` nanoseconds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PerfRecord {
    /// `branches` is newest first, and empty unless the event records them.
    Sample {
        pid: u32,
        time: u64,
        address: u64,
        branches: Vec<Branch>,
    },
    Mapped {
        pid: u32,
        time: u64,
        mapping: Mapping,
    },
    /// A new thread; a new process if `pid` differs from `parent_pid`.
    Started {
        pid: u32,
        time: u64,
        tid: u32,
        parent_pid: u32,
    },
    Executed {
        pid: u32,
        time: u64,
    },
    Lost(u64),
    Throttled,
}

pub struct Fields<'a>(pub &'a [u8]);

impl Fields<'_> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (field, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*field)
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.take().map(u32::from_ne_bytes)
    }

    pub fn u64(&mut self) -> Option<u64> {
        self.take().map(u64::from_ne_bytes)
    }

    fn branch(&mut self) -> Option<Branch> {
        let (from, to, flags) = (self.u64()?, self.u64()?, self.u64()?);
        // The 16 bits of cycles follow four one-bit flags, and bit fields fill from the other end on big-endian.
        let cycles = flags >> if cfg!(target_endian = "little") { 4 } else { 44 };
        Some(Branch { from, to, cycles: cycles as u16 })
    }
}

impl PerfRecord {
    /// Reads one record, header included. `None` for kinds that are of no use here.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut fields = Fields(bytes);
        let (kind, misc, _size) = (fields.u32()?, u16::from_ne_bytes(fields.take()?), fields.take::<2>()?);
        // With `sample_id_all`, every record but a sample ends with its time.
        let time = u64::from_ne_bytes(*bytes.last_chunk()?);
        Some(match kind {
            abi::PERF_RECORD_SAMPLE => {
                let (address, pid, _tid, time) = (fields.u64()?, fields.u32()?, fields.u32()?, fields.u64()?);
                let branches = (0..fields.u64().unwrap_or(0)).map_while(|_| fields.branch()).collect();
                Self::Sample { pid, time, address, branches }
            }
            abi::PERF_RECORD_MMAP => {
                let (pid, _tid) = (fields.u32()?, fields.u32()?);
                let (start, length, file_offset) = (fields.u64()?, fields.u64()?, fields.u64()?);
                let path = String::from_utf8_lossy(fields.0.split(|&byte| byte == 0).next()?).into_owned();
                Self::Mapped { pid, time, mapping: Mapping { start, length, file_offset, path } }
            }
            abi::PERF_RECORD_FORK => {
                let (pid, parent_pid, tid) = (fields.u32()?, fields.u32()?, fields.u32()?);
                Self::Started { pid, time, tid, parent_pid }
            }
            abi::PERF_RECORD_COMM if u32::from(misc) & abi::PERF_RECORD_MISC_COMM_EXEC != 0 => {
                Self::Executed { pid: fields.u32()?, time }
            }
            abi::PERF_RECORD_LOST => {
                let (_id, lost) = (fields.u64()?, fields.u64()?);
                Self::Lost(lost)
            }
            abi::PERF_RECORD_THROTTLE => Self::Throttled,
            _ => return None,
        })
    }

    pub fn time(&self) -> Option<u64> {
        match *self {
            Self::Sample { time, .. }
            | Self::Mapped { time, .. }
            | Self::Started { time, .. }
            | Self::Executed { time, .. } => Some(time),
            Self::Lost(_) | Self::Throttled => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_stack_is_read_as_the_kernel_header_lays_it_out() {
        let mut entry = abi::perf_branch_entry { from: 0x4010, to: 0x4000, ..Default::default() };
        entry.set_mispred(1);
        entry.set_cycles(0xabcd);
        entry.set_type(0xf);
        // SAFETY: the entry is three 64-bit words with no padding.
        let entry: [u64; 3] = unsafe { std::mem::transmute(entry) };
        let mut bytes = [abi::PERF_RECORD_SAMPLE, 0].map(u32::to_ne_bytes).concat();
        bytes.extend(0x4004_u64.to_ne_bytes());
        bytes.extend([7, 8].map(u32::to_ne_bytes).concat());
        bytes.extend([&[99, 2][..], &entry, &entry].concat().into_iter().flat_map(u64::to_ne_bytes));

        let branches = vec![Branch { from: 0x4010, to: 0x4000, cycles: 0xabcd }; 2];
        assert_eq!(
            PerfRecord::parse(&bytes),
            Some(PerfRecord::Sample { pid: 7, time: 99, address: 0x4004, branches })
        );
        assert_eq!(PerfRecord::parse(&bytes[..20]), None);
    }
}
