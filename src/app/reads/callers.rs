//! Names the function that read a clock, past the libraries that only pass the call on.

use std::collections::BTreeMap;
use std::path::Path;

use super::observation::{ClockRead, Site};
use super::program::Programs;
use crate::app::base::sys::maps;
use crate::app::base::sys::perf::thread_state::ThreadState;
use crate::app::base::time_reader::TimeReader;
use crate::app::cpi::image::LONGEST_NAME;
use crate::app::cpi::layout::{GENERATED, ModuleAddress};
use crate::app::cpi::unwind::FrameRule;
use crate::input::text::{self, MIB};

const MOST_FRAMES: usize = 12;
const LARGEST_PERF_MAP: u64 = 64 * MIB;
/// The C library's own functions, without any underscores before them.
const C_WRAPPERS: [&str; 7] =
    ["clock_gettime", "clock_gettime64", "gettimeofday", "time", "clock", "timespec_get", "syscall"];
/// The starts of the names under which the runtimes of Rust, C++, Python and Java wrap those.
const RUNTIME_WRAPPERS: [&str; 13] = [
    "std::time::",
    "std::sys::",
    "std::chrono::",
    "std::__1::chrono::",
    "PyTime_",
    "py_get_",
    "py_clock_",
    "py_process_time",
    "pygettimeofday",
    "pymonotonic",
    "os::javaTime",
    "os::elapsed",
    "JVM_GetNanoTime",
];

/// What is known of the code at one address.
#[derive(Clone)]
struct Code {
    name: Option<String>,
    /// Where its function starts, if that is known.
    start: u64,
    is_in_vdso: bool,
    rule: Option<FrameRule>,
    /// The instruction there, or the one before, reads the counter.
    counter_read: Option<TimeReader>,
}

impl Code {
    fn plain_name(&self) -> &str {
        self.name.as_deref().unwrap_or_default().trim_start_matches(['_', '<'])
    }

    /// Whether its time is part of what `cost` measures.
    fn is_part_of_a_read(&self) -> bool {
        self.is_in_vdso || (C_WRAPPERS.contains(&self.plain_name()) && self.plain_name() != "syscall")
    }

    fn only_passes_on(&self) -> bool {
        let name = self.plain_name();
        self.is_in_vdso
            || C_WRAPPERS.contains(&name)
            || RUNTIME_WRAPPERS.iter().any(|start| name.starts_with(start))
    }
}

#[derive(Default)]
pub struct Callers {
    pub programs: Programs,
    known: BTreeMap<ModuleAddress, Code>,
    /// For each process, the ends and names of its compiled functions, by their starts.
    perf_maps: BTreeMap<u32, BTreeMap<u64, (u64, String)>>,
}

impl Callers {
    fn code_at(&mut self, pid: u32, address: u64) -> (ModuleAddress, &Code) {
        let place = self.programs.place(pid, address);
        let layout = &self.programs.layout;
        let code = self.known.entry(place).or_insert_with(|| {
            let image = layout.image(place);
            let function = image.and_then(|image| image.function_at(place.address));
            Code {
                name: image
                    .zip(function.as_ref())
                    .and_then(|(image, function)| image.function_name(function.start)),
                start: function.map_or(place.address, |function| function.start),
                is_in_vdso: layout.modules[place.module].path == maps::VDSO,
                rule: image.and_then(|image| image.unwind_tables.as_ref()?.rule_at(place.address)),
                counter_read: image.and_then(|image| image.counter_read_at(place.address)),
            }
        });
        (place, code)
    }

    pub fn is_in_a_read(&mut self, pid: u32, address: u64) -> bool {
        self.code_at(pid, address).1.is_part_of_a_read()
    }

    /// The read of the counter, outside the vDSO, that a sample interrupted.
    pub fn raw_read(&mut self, pid: u32, address: u64) -> Option<Site> {
        let (place, code) = self.code_at(pid, address);
        let (reader, code) = (code.counter_read?, code.clone());
        (!code.is_in_vdso).then(|| Site { clock: ClockRead::Known(reader), caller: self.name(place, &code) })
    }

    /// Where the stack cannot be followed beyond the wrappers, it is the last of them.
    pub fn caller(&mut self, pid: u32, state: &ThreadState) -> String {
        let word = |address: u64| {
            let rest = state.stack.get(usize::try_from(address.checked_sub(state.stack_pointer)?).ok()?..)?;
            Some(u64::from_ne_bytes(*rest.first_chunk()?))
        };
        let (mut address, mut stack, mut frame, mut link) =
            (state.address, state.stack_pointer, state.frame_pointer, state.link);
        let (mut wrapper, mut runtime) = (None, None::<String>);
        for _ in 0..MOST_FRAMES {
            let (place, code) = self.code_at(pid, address);
            let code = code.clone();
            if !code.only_passes_on() {
                let is_generated = self.programs.layout.modules[place.module].path == GENERATED;
                let name = if is_generated { self.compiled_name(pid, address) } else { code.name.clone() };
                let through = runtime.map(|name| format!(" through {name}")).unwrap_or_default();
                return name.unwrap_or_else(|| self.name(place, &code) + &through);
            }
            if !code.is_part_of_a_read() {
                runtime.clone_from(&code.name);
            }
            wrapper = Some(self.name(place, &code));
            let Some(rule) = code.rule else { break };
            stack = if rule.uses_frame_pointer { frame } else { stack }.wrapping_add_signed(rule.size);
            let saved = |at: i64| word(stack.wrapping_add_signed(at));
            frame = rule.frame_pointer_at.and_then(saved).unwrap_or(frame);
            let Some(returns_to @ 1..) = rule.return_address_at.map_or(link.take(), saved) else { break };
            // Within the call, which may be its function's last instruction.
            address = returns_to - 1;
        }
        wrapper.unwrap_or_default()
    }

    fn name(&self, place: ModuleAddress, code: &Code) -> String {
        let module = &self.programs.layout.modules[place.module];
        code.name.clone().unwrap_or_else(|| match module.image {
            Some(_) => format!("{}+{:#x}", text::excerpt(module.name()), code.start),
            None => text::excerpt(module.name()),
        })
    }

    /// From the list that a runtime writes for `perf`, as it was when it was first needed.
    fn compiled_name(&mut self, pid: u32, address: u64) -> Option<String> {
        let functions = self.perf_maps.entry(pid).or_insert_with(|| {
            let path = format!("/proc/{pid}/root/tmp/perf-{pid}.map");
            // Anyone may have put a pipe there.
            let list =
                Path::new(&path).is_file().then(|| text::read(Path::new(&path), LARGEST_PERF_MAP).ok());
            list.flatten().unwrap_or_default().lines().filter_map(compiled_function).collect()
        });
        let (_, (end, name)) = functions.range(..=address).next_back()?;
        (address < *end).then(|| name.clone())
    }
}

/// `START SIZE NAME`, with the numbers in hexadecimal.
fn compiled_function(line: &str) -> Option<(u64, (u64, String))> {
    let mut fields = line.splitn(3, ' ');
    let mut number = || u64::from_str_radix(fields.next()?.trim_start_matches("0x"), 16).ok();
    let (start, size) = (number()?, number()?);
    Some((start, (start.checked_add(size)?, text::shortened(fields.next()?, LONGEST_NAME))))
}
