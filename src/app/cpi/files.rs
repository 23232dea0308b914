//! Reading the code that a profile is about.

use std::collections::BTreeSet;
use std::path::Path;

use super::image::Image;
use super::layout::Layout;
use crate::app::base::sys::maps;
use crate::input::text::{self, MIB};

pub const LARGEST_BINARY: u64 = 4096 * MIB;

pub fn read_image(path: &Path) -> Result<Image, String> {
    let facts = std::fs::metadata(path).map_err(|error| error.to_string())?;
    if !facts.is_file() {
        return Err("it is not a regular file".to_owned());
    }
    if facts.len() > LARGEST_BINARY {
        return Err(format!("it is larger than the limit of {} MiB", LARGEST_BINARY / MIB));
    }
    Image::parse(&std::fs::read(path).map_err(|error| error.to_string())?)
}

pub fn read_vdso() -> Result<Image, String> {
    Image::parse(&maps::vdso().ok_or("it is not mapped")?)
}

/// Gives these modules of a process on this machine their code, and says which files could not be read.
pub fn load(layout: &mut Layout, modules: BTreeSet<usize>) -> Vec<String> {
    const OWN_PROGRAM: &str = "/proc/self/exe";
    let own_path = std::fs::read_link(OWN_PROGRAM).unwrap_or_default();
    let mut notes = Vec::new();
    for module in modules {
        let module = &mut layout.modules[module];
        let image = match Path::new(&module.path) {
            _ if module.path == maps::VDSO => read_vdso(),
            // The link still leads to the running code after an upgrade has replaced the file.
            path if path == own_path => read_image(Path::new(OWN_PROGRAM)),
            path if path.is_absolute() => read_image(path),
            _ => continue,
        };
        match image {
            Ok(image) => module.image = Some(image),
            Err(reason) => {
                notes.push(format!("No functions for {}: {reason}.", text::excerpt(module.name())))
            }
        }
    }
    notes
}

/// The layout of this process, which its forks share.
pub fn own_layout() -> std::io::Result<Layout> {
    let mut layout = Layout::default();
    maps::own()?.iter().for_each(|mapping| _ = layout.map(Layout::FIRST, mapping));
    Ok(layout)
}
