//! An ELF file's code and functions.

use std::collections::BTreeMap;
use std::ops::Range;

use object::{Architecture, Object, ObjectKind, ObjectSegment, ObjectSymbol, SymbolKind};

use super::decode::{self, Decoded, Flow};
use super::unwind::UnwindTables;
use crate::app::base::collect::InsertAll;
use crate::app::base::time_reader::TimeReader;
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
    pub unwind_tables: Option<UnwindTables>,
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
        let unwind_tables = UnwindTables::of(&file);
        let functions = functions(&file, unwind_tables.as_ref());
        let mut image = Self { machine, is_relocatable, segments, unwind_tables, functions };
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

    /// Where in the file the function with this plain name starts.
    pub fn file_offset_of(&self, name: &str) -> Option<u64> {
        let (&start, _) = self.functions.iter().find(|(_, symbol)| symbol.name.as_deref() == Some(name))?;
        self.segments.iter().find_map(|segment| {
            let within = start.checked_sub(segment.address)?;
            (within < segment.code.len() as u64).then(|| segment.file_offset + within)
        })
    }

    /// The x86 instruction that reads the counter at `address`, or just before it.
    pub fn counter_read_at(&self, address: u64) -> Option<TimeReader> {
        let forms: [(&[u8], _); 2] =
            [(&[0x0f, 0x31], TimeReader::Counter), (&[0x0f, 0x01, 0xf9], TimeReader::Rdtscp)];
        let is_at = |code: &[u8], start: u64| {
            // The same bytes may end another instruction, which only decoding from the function's start tells.
            let from = self.function_at(start).map_or(start, |function| function.start);
            self.code_from(start).starts_with(code)
                && self.decode(from..start + 1).any(|decoded| decoded.address() == start)
        };
        let is_near =
            |code: &[u8]| is_at(code, address) || is_at(code, address.saturating_sub(code.len() as u64));
        forms.into_iter().find(|(code, _)| is_near(code)).map(|(_, reader)| reader)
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

fn functions(file: &object::File, unwind_tables: Option<&UnwindTables>) -> BTreeMap<u64, Symbol> {
    let mut functions: BTreeMap<_, _> = unwind_tables
        .into_iter()
        .flat_map(UnwindTables::functions)
        .map(|at| (at.start, Symbol { end: at.end, name: None }))
        .insert_all();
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
        let bounds = main.address()..main.address() + main.size();
        assert!(UnwindTables::of(&file).unwrap().functions().any(|function| function == bounds));
    }
}
