//! Which file's code lay at an address, in which process.

use std::collections::{BTreeMap, BTreeSet};

use super::image::Image;
use crate::sys::maps::Mapping;

/// An address space. A process gets a new one when it forks or runs another program.
pub type Space = usize;

/// An address in a running process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub space: Space,
    pub address: u64,
}

/// An address in a module: its ELF address if the module has an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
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
    parent: Option<Space>,
}

#[derive(Debug)]
pub struct Layout {
    pub modules: Vec<Module>,
    /// Function names that a recording gave, for code whose file is not here.
    pub names: BTreeMap<Spot, (String, String)>,
    by_path: BTreeMap<String, usize>,
    spaces: Vec<Regions>,
}

const UNMAPPED: usize = 0;
const KERNEL: usize = 1;
pub const UNKNOWN: &str = "[unknown]";

impl Default for Layout {
    fn default() -> Self {
        let modules = [UNKNOWN, "[kernel]"].map(|path| Module { path: path.to_owned(), image: None }).into();
        Self { modules, names: BTreeMap::new(), by_path: BTreeMap::new(), spaces: vec![Regions::default()] }
    }
}

impl Layout {
    /// The space that a new layout has.
    pub const FIRST: Space = 0;

    /// A space that holds whatever `parent` does, where it maps nothing itself.
    pub fn new_space(&mut self, parent: Option<Space>) -> Space {
        self.spaces.push(Regions { own: BTreeMap::new(), parent });
        self.spaces.len() - 1
    }

    /// Maps a file over whatever was there, and gives its module.
    pub fn map(&mut self, space: Space, mapping: &Mapping) -> usize {
        let path = if matches!(&*mapping.path, "" | "//anon") { "[generated code]" } else { &mapping.path };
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

    fn region(&self, spot: Spot) -> Option<Region> {
        let mut lineage = std::iter::successors(Some(spot.space), |&space| self.spaces[space].parent);
        lineage.find_map(|space| {
            let (_, &region) = self.spaces[space].own.range(..=spot.address).next_back()?;
            (spot.address < region.end).then_some(region)
        })
    }

    pub fn place(&self, spot: Spot) -> Place {
        let Some(Region { module, to_offset, .. }) = self.region(spot) else {
            return Place {
                module: if spot.address >> 63 == 1 { KERNEL } else { UNMAPPED },
                address: spot.address,
            };
        };
        let offset = spot.address.wrapping_add(to_offset);
        match self.modules[module].image.as_ref().map(|image| image.address_of(offset)) {
            None => Place { module, address: offset },
            Some(Some(address)) => Place { module, address },
            Some(None) => Place { module: UNMAPPED, address: spot.address },
        }
    }

    pub fn image(&self, place: Place) -> Option<&Image> {
        self.modules[place.module].image.as_ref()
    }

    /// The mapped modules that hold any of `spots`.
    pub fn modules_at(&self, spots: impl Iterator<Item = Spot>) -> BTreeSet<usize> {
        spots.filter_map(|spot| Some(self.region(spot)?.module)).collect()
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
            let place = layout.place(Spot { space, address });
            (layout.modules[place.module].name(), place.address)
        };
        assert_eq!(at(Layout::FIRST, 0x1008), ("wide", 0x108));
        assert_eq!(at(Layout::FIRST, 0x3008), ("wide", 0x2108));
        assert_eq!(at(fork, 0x1008), ("forked", 0x108));
        assert_eq!(at(fork, 0x2008), ("narrow", 0x108));
        assert_eq!(at(fork, 0x4000), (UNKNOWN, 0x4000));
    }
}
