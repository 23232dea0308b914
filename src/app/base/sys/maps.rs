//! The code that a process has mapped, the vDSO included.

use std::io;

pub const VDSO: &str = "[vdso]";

/// Part of a file, mapped as code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub start: u64,
    pub length: u64,
    pub file_offset: u64,
    pub path: String,
}

/// Every executable mapping of this process.
pub fn own() -> io::Result<Vec<Mapping>> {
    of_thread("self")
}

/// The same for the process of the thread with this id.
pub fn of_thread(thread: impl std::fmt::Display) -> io::Result<Vec<Mapping>> {
    let path = format!("/proc/{thread}/maps");
    let maps = std::fs::read(&path).map_err(|why| io::Error::new(why.kind(), format!("{path}: {why}")))?;
    Ok(String::from_utf8_lossy(&maps).lines().filter_map(executable).collect())
}

fn executable(line: &str) -> Option<Mapping> {
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let mut fields = line.splitn(6, ' ');
    let (start, end) = fields.next()?.split_once('-')?;
    fields.next().filter(|access| access.starts_with('r') && access.contains('x'))?;
    Some(Mapping {
        start: hex(start)?,
        length: hex(end)?.checked_sub(hex(start)?)?,
        file_offset: hex(fields.next()?)?,
        path: fields.nth(2).unwrap_or_default().trim_start().to_owned(),
    })
}

/// The vDSO's ELF image, with the instructions that the kernel patched in for this processor.
pub fn vdso() -> Option<Vec<u8>> {
    let mapping = own().ok()?.into_iter().find(|mapping| mapping.path == VDSO)?;
    let start = std::ptr::with_exposed_provenance::<u8>(mapping.start as usize);
    // SAFETY: the kernel lists the range as readable, and nothing here unmaps or writes the vDSO.
    Some(unsafe { std::slice::from_raw_parts(start, mapping.length as usize) }.to_vec())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_is_listed_and_paths_keep_their_spaces() {
        let code = executable("7f00-8f00 r-xp 00026000 fe:00 1234       /opt/my lib.so").unwrap();
        assert_eq!((code.start, code.length, code.file_offset), (0x7f00, 0x1000, 0x26000));
        assert_eq!(code.path, "/opt/my lib.so");
        assert_eq!(executable("7f00-8f00 rw-p 00000000 00:00 0 "), None);
    }
}
