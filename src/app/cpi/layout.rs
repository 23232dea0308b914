//! Which file's code lay at an address, in which process.

use std::collections::{BTreeMap, BTreeSet};

use super::image::Image;
use crate::app::base::collect::InsertAll;
use crate::app::base::sys::maps::Mapping;

/// An address space. A process gets a new one when it forks or runs another program.
pub type SpaceId = usize;

/// An address in a running process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct VirtualAddress {
    pub space: SpaceId,
    pub address: u64,
}

/// An address in a module: its ELF address if the module has an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ModuleAddress {
    pub module: usize,
    pub address: u64,
}

/// A program or library, or code that belongs to none.
#[derive(Debug)]
pub struct Module {
    pub path: String,
    pub image: Option<Image>,
}

impl Module {
    pub fn name(&self) -> &str {
        file_name(&self.path)
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[derive(Clone, Copy, Debug)]
struct Region {
    end: u64,
    /// The file offset less the address.
    to_offset: u64,
    module: usize,
}

#[derive(Debug, Default)]
struct Regions {
    /// By start address. They do not overlap.
    own: BTreeMap<u64, Region>,
    parent: Option<SpaceId>,
}

/// What a recording calls the code at an address.
#[derive(Debug, PartialEq, Eq)]
pub struct RecordedName {
    /// Empty if the recording does not say.
    pub module: String,
    pub function: String,
}

#[derive(Debug)]
pub struct Layout {
    pub modules: Vec<Module>,
    /// Function names that a recording gave, for code whose file is not here.
    pub names: BTreeMap<VirtualAddress, RecordedName>,
    by_path: BTreeMap<String, usize>,
    spaces: Vec<Regions>,
}

/// The upper half of the address space is the kernel's.
const KERNEL_START: u64 = 1 << 63;
// The two modules that every layout starts with.
const UNMAPPED: usize = 0;
const KERNEL: usize = 1;
pub const GENERATED: &str = "[generated code]";
pub const UNKNOWN: &str = "[unknown]";

impl Default for Layout {
    fn default() -> Self {
        let modules = [UNKNOWN, "[kernel]"].map(|path| Module { path: path.to_owned(), image: None }).into();
        Self { modules, names: BTreeMap::new(), by_path: BTreeMap::new(), spaces: vec![Regions::default()] }
    }
}

impl Layout {
    /// The space that a new layout has.
    pub const FIRST: SpaceId = 0;

    /// A space that holds whatever `parent` does, where it maps nothing itself.
    pub fn new_space(&mut self, parent: Option<SpaceId>) -> SpaceId {
        self.spaces.push(Regions { own: BTreeMap::new(), parent });
        self.spaces.len() - 1
    }

    /// Maps a file over whatever was there, and gives its module.
    pub fn map(&mut self, space: SpaceId, mapping: &Mapping) -> usize {
        let path = if matches!(&*mapping.path, "" | "//anon") { GENERATED } else { &mapping.path };
        let module = *self.by_path.entry(path.to_owned()).or_insert_with(|| {
            self.modules.push(Module { path: path.to_owned(), image: None });
            self.modules.len() - 1
        });
        let (start, end) = (mapping.start, mapping.start.saturating_add(mapping.length));
        let regions = &mut self.spaces[space].own;
        let overlapping = regions.range(..end).rev().take_while(|(_, old)| old.end > start);
        for (old_start, old) in overlapping.map(|(&start, &old)| (start, old)).collect::<Vec<_>>() {
            regions.remove(&old_start);
            if old_start < start {
                regions.insert(old_start, Region { end: start, ..old });
            }
            if old.end > end {
                regions.insert(end, old);
            }
        }
        if start < end {
            regions.insert(start, Region { end, to_offset: mapping.file_offset.wrapping_sub(start), module });
        }
        module
    }

    fn region(&self, at: VirtualAddress) -> Option<Region> {
        let mut lineage = std::iter::successors(Some(at.space), |&space| self.spaces[space].parent);
        lineage.find_map(|space| {
            let (_, &region) = self.spaces[space].own.range(..=at.address).next_back()?;
            (at.address < region.end).then_some(region)
        })
    }

    pub fn place(&self, at: VirtualAddress) -> ModuleAddress {
        let Some(Region { module, to_offset, .. }) = self.region(at) else {
            return ModuleAddress {
                module: if at.address >= KERNEL_START { KERNEL } else { UNMAPPED },
                address: at.address,
            };
        };
        let offset = at.address.wrapping_add(to_offset);
        match self.modules[module].image.as_ref().map(|image| image.address_of(offset)) {
            None => ModuleAddress { module, address: offset },
            Some(Some(address)) => ModuleAddress { module, address },
            Some(None) => ModuleAddress { module: UNMAPPED, address: at.address },
        }
    }

    pub fn image(&self, place: ModuleAddress) -> Option<&Image> {
        self.modules[place.module].image.as_ref()
    }

    /// The mapped modules that hold any of `addresses`.
    pub fn modules_at(&self, addresses: impl Iterator<Item = VirtualAddress>) -> BTreeSet<usize> {
        addresses.filter_map(|at| Some(self.region(at)?.module)).insert_all()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_mappings_cover_earlier_ones_and_a_fork_keeps_its_own() {
        let mapping =
            |start, length, path: &str| Mapping { start, length, file_offset: 0x100, path: path.into() };
        let mut layout = Layout::default();
        layout.map(Layout::FIRST, &mapping(0x1000, 0x3000, "/lib/wide"));
        layout.map(Layout::FIRST, &mapping(0x2000, 0x1000, "/lib/narrow"));
        let fork = layout.new_space(Some(Layout::FIRST));
        layout.map(fork, &mapping(0x1000, 0x1000, "/lib/forked"));
        let at = |space, address| {
            let place = layout.place(VirtualAddress { space, address });
            (layout.modules[place.module].name(), place.address)
        };
        assert_eq!(at(Layout::FIRST, 0x1008), ("wide", 0x108));
        assert_eq!(at(Layout::FIRST, 0x3008), ("wide", 0x2108));
        assert_eq!(at(fork, 0x1008), ("forked", 0x108));
        assert_eq!(at(fork, 0x2008), ("narrow", 0x108));
        assert_eq!(at(fork, 0x4000), (UNKNOWN, 0x4000));
    }
}
