//! The code of the watched processes: where a clock is read, and what lies at an address.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use super::observation::ClockRead;
use crate::app::base::sys::maps::{self, Mapping};
use crate::app::base::sys::sleep;
use crate::app::base::time_reader::TimeReader;
use crate::app::cpi::files;
use crate::app::cpi::image::Image;
use crate::app::cpi::layout::{Layout, ModuleAddress, SpaceId, VirtualAddress, file_name};
use crate::counter::system_clock::SystemClock;
use crate::counter::units::MICROSECOND;
use crate::input::text;

/// A function on which a breakpoint is set. There are four debug registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    ClockGettime,
    Gettimeofday,
    Time,
    /// The C library's `syscall`, by which a program can pass the vDSO by.
    Syscall,
}

impl Entry {
    /// The clock that a call with these arguments reads, if it reads one.
    pub fn clock(self, [first, second]: [u64; 2]) -> Option<ClockRead> {
        let by_id = |id: u64, reader: fn(SystemClock) -> TimeReader| {
            clock_with_id(id as i32)
                .map_or(ClockRead::Other(id as i32), |clock| ClockRead::Known(reader(clock)))
        };
        match self {
            Self::ClockGettime => Some(by_id(first, TimeReader::System)),
            Self::Gettimeofday => Some(ClockRead::Known(TimeReader::Gettimeofday)),
            Self::Time => Some(ClockRead::Known(TimeReader::Time)),
            Self::Syscall => match first as libc::c_long {
                libc::SYS_clock_gettime => Some(by_id(second, TimeReader::Syscall)),
                libc::SYS_gettimeofday => Some(ClockRead::Known(TimeReader::Syscall(SystemClock::Realtime))),
                _ => None,
            },
        }
    }
}

fn clock_with_id(id: i32) -> Option<SystemClock> {
    Some(match id {
        libc::CLOCK_REALTIME => SystemClock::Realtime,
        libc::CLOCK_MONOTONIC => SystemClock::Monotonic,
        libc::CLOCK_MONOTONIC_RAW => SystemClock::MonotonicRaw,
        libc::CLOCK_BOOTTIME => SystemClock::Boottime,
        libc::CLOCK_TAI => SystemClock::Tai,
        libc::CLOCK_REALTIME_COARSE => SystemClock::RealtimeCoarse,
        libc::CLOCK_MONOTONIC_COARSE => SystemClock::MonotonicCoarse,
        libc::CLOCK_PROCESS_CPUTIME_ID => SystemClock::ProcessCputime,
        libc::CLOCK_THREAD_CPUTIME_ID => SystemClock::ThreadCputime,
        // A negative id names a process, a thread or a device, and its lowest three bits say which.
        ..0 if id & 7 < 3 => SystemClock::ProcessCputime,
        ..0 if id & 7 > 3 => SystemClock::ThreadCputime,
        _ => return None,
    })
}

#[derive(Default)]
pub struct Programs {
    pub layout: Layout,
    spaces: BTreeMap<u32, SpaceId>,
    /// The modules whose files have been read, or could not be.
    tried: BTreeSet<usize>,
    /// Which could not be, and why.
    pub unreadable: Vec<String>,
}

impl Programs {
    /// Notes what a process has mapped now, and gives the address of each entry. `None` if it has ended.
    pub fn entries_of(&mut self, pid: u32, threads: &[u32]) -> io::Result<Option<Vec<(Entry, u64)>>> {
        let Some(mappings) = loaded_mappings(pid, threads)? else { return Ok(None) };
        let modules: Vec<_> = mappings.iter().map(|mapping| self.map(pid, mapping)).collect();
        let is_libc =
            |path| ["libc.so", "libc-", "ld-musl"].iter().any(|name| file_name(path).starts_with(name));
        // A static program holds its C library itself, and is mapped first.
        let libc = mappings.iter().position(|mapping| is_libc(&mapping.path)).unwrap_or(0);
        // That of a 32-bit process is another than this process's own, which is the one that is read.
        let vdso = mappings.iter().position(|mapping| mapping.path == maps::VDSO && mapping.start >> 32 != 0);
        let Some(vdso) = vdso else { return Ok(Some(Vec::new())) };
        let wanted = [
            (Entry::ClockGettime, vdso, "clock_gettime"),
            (Entry::Gettimeofday, vdso, "gettimeofday"),
            (Entry::Time, vdso, "time"),
            (Entry::Syscall, libc, "syscall"),
        ];
        let locate = |(entry, index, name): (Entry, usize, &str)| {
            let (image, mapping) = (self.image(pid, modules[index])?, &mappings[index]);
            let offset =
                image.file_offset_of(name).or_else(|| image.file_offset_of(&format!("__kernel_{name}")))?;
            let within = offset.checked_sub(mapping.file_offset).filter(|&within| within < mapping.length)?;
            Some((entry, mapping.start + within))
        };
        Ok(Some(wanted.into_iter().filter_map(locate).collect()))
    }

    /// Gives the mapping's module.
    pub fn map(&mut self, pid: u32, mapping: &Mapping) -> usize {
        let space = *self.spaces.entry(pid).or_insert_with(|| self.layout.new_space(None));
        self.layout.map(space, mapping)
    }

    /// Reads the module's file if that has not been tried.
    pub fn place(&mut self, pid: u32, address: u64) -> ModuleAddress {
        let at = VirtualAddress { space: self.spaces.get(&pid).copied().unwrap_or(Layout::FIRST), address };
        self.image(pid, self.layout.place(at).module);
        self.layout.place(at)
    }

    fn image(&mut self, pid: u32, index: usize) -> Option<&Image> {
        let module = &mut self.layout.modules[index];
        if (module.path.starts_with('/') || module.path == maps::VDSO) && self.tried.insert(index) {
            match read_image(pid, &module.path) {
                Ok(image) => module.image = Some(image),
                Err(reason) => self.unreadable.push(format!("{} ({reason})", text::excerpt(module.name()))),
            }
        }
        module.image.as_ref()
    }
}

/// Waits a moment for a program that the kernel is still loading. It maps the vDSO last.
fn loaded_mappings(pid: u32, threads: &[u32]) -> io::Result<Option<Vec<Mapping>>> {
    const MOST_WAITS: usize = 500;
    let mut waits = 0..MOST_WAITS;
    loop {
        // A thread that has ended shows nothing, and it may be the first.
        let shown = threads.iter().map(|&tid| maps::of_thread(tid)).find(|maps| match maps {
            Ok(maps) => !maps.is_empty(),
            Err(error) => error.kind() == io::ErrorKind::PermissionDenied,
        });
        let mappings = shown.transpose()?;
        let is_loading = !mappings.iter().flatten().any(|mapping| mapping.path == maps::VDSO)
            && std::fs::read_link(format!("/proc/{pid}/exe")).is_ok()
            && maps::vdso().is_some();
        if !is_loading || waits.next().is_none() {
            return Ok(mappings);
        }
        _ = sleep::relative(200 * MICROSECOND);
    }
}

/// As the process sees it, which in a container is another file than here.
fn read_image(pid: u32, path: &str) -> Result<Image, String> {
    let (program, root) = (format!("/proc/{pid}/exe"), format!("/proc/{pid}/root"));
    match std::fs::read_link(&program) {
        _ if path == maps::VDSO => files::read_vdso(),
        // The link still leads to the running code after an upgrade has replaced the file.
        Ok(running) if running == Path::new(path) => files::read_image(Path::new(&program)),
        Ok(_) => files::read_image(Path::new(&(root + path))),
        // The process has ended.
        Err(_) => files::read_image(Path::new(path)),
    }
}
