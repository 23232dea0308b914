//! The ring buffer through which the kernel hands over an event's records.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::atomic::{AtomicU64, Ordering};

use perf_event_open_sys::bindings::perf_event_mmap_page;

const HEADER_BYTES: usize = 8;

pub struct Ring {
    /// One page of control fields, then `size` bytes of records.
    control: *mut perf_event_mmap_page,
    page: usize,
    size: usize,
    record: Vec<u8>,
}

// SAFETY: the mapping belongs to this value alone, and to no thread.
unsafe impl Send for Ring {}

impl Ring {
    /// Maps at least `bytes` of records. The mapping is writable, so the kernel never overwrites unread ones.
    pub fn map(event: BorrowedFd, bytes: usize) -> io::Result<Self> {
        // SAFETY: the call has no preconditions.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let size = bytes.max(page).next_power_of_two();
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping at an address of the kernel's choice aliases nothing.
        let start = unsafe {
            libc::mmap(std::ptr::null_mut(), page + size, access, libc::MAP_SHARED, event.as_raw_fd(), 0)
        };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { control: start.cast(), page, size, record: Vec::new() })
    }

    /// Gives `each` every waiting record, header included, and frees their room.
    pub fn drain(&mut self, mut each: impl FnMut(&[u8])) {
        // SAFETY: both fields are aligned and mapped for as long as `self` lives; the kernel shares them atomically.
        let (head, tail) = unsafe {
            let control = self.control;
            (
                AtomicU64::from_ptr(&raw mut (*control).data_head),
                AtomicU64::from_ptr(&raw mut (*control).data_tail),
            )
        };
        let end = head.load(Ordering::Acquire);
        let mut position = tail.load(Ordering::Relaxed);
        while position < end {
            self.copy(position, HEADER_BYTES);
            let length = usize::from(u16::from_ne_bytes([self.record[6], self.record[7]]));
            if length < HEADER_BYTES || length > self.size || length as u64 > end - position {
                break;
            }
            self.copy(position, length);
            each(&self.record);
            position += length as u64;
        }
        tail.store(end, Ordering::Release);
    }

    /// Fills `self.record` with `length` bytes, at most the ring's size, which may wrap round its end.
    fn copy(&mut self, position: u64, length: usize) {
        let start = (position % self.size as u64) as usize;
        let before_end = length.min(self.size - start);
        self.record.clear();
        for (offset, length) in [(start, before_end), (0, length - before_end)] {
            // SAFETY: the range is inside the mapping, between tail and head, where the kernel does not write.
            let part = unsafe {
                std::slice::from_raw_parts(self.control.cast::<u8>().add(self.page + offset), length)
            };
            self.record.extend_from_slice(part);
        }
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: this is the range that `map` made, and no reference into it outlives `self`.
        unsafe { libc::munmap(self.control.cast(), self.page + self.size) };
    }
}
