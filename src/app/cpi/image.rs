//! An ELF file's code and functions.

use std::collections::BTreeMap;
use std::ops::Range;

use gimli::{BaseAddresses, CieOrFde, EhFrame, RunTimeEndian, UnwindSection};
use object::{Architecture, Object, ObjectKind, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};

use super::decode::{self, Decoded, Flow};
use crate::input::text;

/// Characters. Templates and generics make names of many kilobytes.
pub const LONGEST_NAME: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionSet {
    X86 {
        bits: u32,
    },
    /// Every instruction is four bytes, so runs can be counted with no disassembler.
    FixedWidth,
    Other,
}

#[derive(Clone, Debug)]
pub struct LoadSegment {
    pub address: u64,
    pub file_offset: u64,
    pub code: Vec<u8>,
}

#[derive(Clone, Debug)]
struct Symbol {
    end: u64,
    /// Mangled. `None` where only the unwind tables show a function.
    name: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Image {
    pub machine: InstructionSet,
    /// Whether it is loaded at an address chosen at run time.
    pub is_relocatable: bool,
    pub segments: Vec<LoadSegment>,
    functions: BTreeMap<u64, Symbol>,
}

impl Image {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        if !bytes.starts_with(b"\x7fELF") {
            return Err("it is not an ELF program or library".to_owned());
        }
        let file =
            object::File::parse(bytes).map_err(|error| format!("its ELF headers are damaged ({error})"))?;
        let mut segments = Vec::new();
        for segment in file.segments().filter(|segment| segment.permissions().executable()) {
            let code = segment.data().map_err(|_| "it is cut short")?.to_vec();
            if !code.is_empty() && segment.address().checked_add(code.len() as u64).is_some() {
                segments.push(LoadSegment {
                    address: segment.address(),
                    file_offset: segment.file_range().0,
                    code,
                });
            }
        }
        if segments.is_empty() {
            return Err(
                "it holds no code to load, as with an object file or a file of debug symbols".to_owned()
            );
        }
        let machine = match file.architecture() {
            Architecture::X86_64 | Architecture::X86_64_X32 => InstructionSet::X86 { bits: 64 },
            Architecture::I386 => InstructionSet::X86 { bits: 32 },
            Architecture::Aarch64 | Architecture::PowerPc64 => InstructionSet::FixedWidth,
            _ => InstructionSet::Other,
        };
        let is_relocatable = file.kind() == ObjectKind::Dynamic;
        let mut image = Self { machine, is_relocatable, segments, functions: functions(&file) };
        image.name_jump_targets();
        Ok(image)
    }

    /// An exported function is often one jump to a body with no symbol, as in the vDSO.
    fn name_jump_targets(&mut self) {
        let jumps = self.functions.iter().filter_map(|(&start, symbol)| {
            let mut code = self.decode(start..symbol.end).skip_while(Decoded::is_landing_pad);
            let Flow::Always(Some(target)) = code.next()?.flow() else { return None };
            code.next().is_none().then_some((target, symbol.name.clone()?))
        });
        for (target, name) in jumps.collect::<Vec<_>>() {
            if let Some(body) = self.functions.get_mut(&target) {
                body.name.get_or_insert(format!("{name}.body"));
            }
        }
    }

    /// The ELF address of code at this offset in the file.
    pub fn address_of(&self, file_offset: u64) -> Option<u64> {
        self.segments.iter().find_map(|segment| {
            let within = file_offset.checked_sub(segment.file_offset)?;
            (within < segment.code.len() as u64).then(|| segment.address + within)
        })
    }

    /// The bytes from `address` to the end of its segment.
    pub fn code_from(&self, address: u64) -> &[u8] {
        let rest = self.segments.iter().find_map(|segment| {
            segment
                .code
                .get(usize::try_from(address.checked_sub(segment.address)?).ok()?..)
                .filter(|rest| !rest.is_empty())
        });
        rest.unwrap_or_default()
    }

    /// The instructions that start in `range`. None without a disassembler for this machine.
    pub fn decode(&self, range: Range<u64>) -> impl Iterator<Item = Decoded> {
        let (bits, code) = match self.machine {
            InstructionSet::X86 { bits } => (bits, self.code_from(range.start)),
            _ => (64, &[][..]),
        };
        decode::instructions(bits, code, range.start).take_while(move |decoded| decoded.address() < range.end)
    }

    pub fn function_at(&self, address: u64) -> Option<Range<u64>> {
        let (&start, symbol) = self.functions.range(..=address).next_back()?;
        (address < symbol.end).then_some(start..symbol.end)
    }

    /// The printable name of the function that starts here.
    pub fn function_name(&self, start: u64) -> Option<String> {
        let name = self.functions.get(&start)?.name.as_deref()?;
        let rust = || rustc_demangle::try_demangle(name).ok().map(|name| format!("{name:#}"));
        let cpp = || cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"))?.demangle().ok();
        Some(text::shortened(rust().or_else(cpp).as_deref().unwrap_or(name), LONGEST_NAME))
    }
}

fn functions(file: &object::File) -> BTreeMap<u64, Symbol> {
    let mut functions: BTreeMap<_, _> = unwound_functions(file)
        .into_iter()
        .flatten()
        .map(|at| (at.start, Symbol { end: at.end, name: None }))
        .collect();
    // Of several names for one function, the plainest is the one that people know.
    let obscurity = |name: &str| (name.starts_with('_'), name.len());
    for symbol in file.symbols().chain(file.dynamic_symbols()) {
        let Ok(name) = symbol.name() else { continue };
        if symbol.kind() != SymbolKind::Text || symbol.is_undefined() || name.is_empty() {
            continue;
        }
        let end = symbol.address().saturating_add(symbol.size());
        let known = functions.entry(symbol.address()).or_insert(Symbol { end, name: None });
        known.end = known.end.max(end);
        if known.name.as_deref().is_none_or(|known| obscurity(name) < obscurity(known)) {
            known.name = Some(name.to_owned());
        }
    }
    // A label inside a function must not hide the rest of it.
    let mut covered_to = 0;
    functions.retain(|&start, symbol| {
        let keep = start >= covered_to && symbol.end > start;
        if keep {
            covered_to = symbol.end;
        }
        keep
    });
    functions
}

/// Function bounds from the unwind tables, which stripping leaves in place.
fn unwound_functions(file: &object::File) -> Option<Vec<Range<u64>>> {
    let section = file.section_by_name(".eh_frame")?;
    let endian = if file.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
    let mut frames = EhFrame::new(section.data().ok()?, endian);
    frames.set_address_size(file.architecture().address_size()?.bytes());
    let bases = BaseAddresses::default().set_eh_frame(section.address());
    let (mut entries, mut functions) = (frames.entries(&bases), Vec::new());
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(frame) = partial.parse(EhFrame::cie_from_offset)
        {
            functions.push(frame.initial_address()..frame.end_address());
        }
    }
    Some(functions)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unwind_tables_give_the_bounds_that_the_symbols_do() {
        let program = std::fs::read(std::env::current_exe().unwrap()).unwrap();
        let file = object::File::parse(&*program).unwrap();
        let Some(main) = file.symbol_by_name("main") else {
            return crate::skip::say_skipped("the test program has been stripped");
        };
        assert!(unwound_functions(&file).unwrap().contains(&(main.address()..main.address() + main.size())));
    }
}
