//! An ELF file's unwind tables: where its functions lie, and where each keeps its caller's address.

use std::collections::BTreeMap;
use std::ops::Range;

use gimli::{
    AArch64, BaseAddresses, CfaRule, CieOrFde, EhFrame, EhFrameOffset, EndianSlice, Register, RegisterRule,
    RunTimeEndian, UnwindContext, UnwindSection, X86_64,
};
use object::{Object, ObjectSection};

const STACK_POINTER: Register = if cfg!(target_arch = "x86_64") { X86_64::RSP } else { AArch64::SP };
const FRAME_POINTER: Register = if cfg!(target_arch = "x86_64") { X86_64::RBP } else { AArch64::X29 };

/// Stripping leaves them in place.
#[derive(Clone, Debug)]
pub struct UnwindTables {
    bytes: Vec<u8>,
    endian: RunTimeEndian,
    address_size: u8,
    bases: BaseAddresses,
    /// By the start of each function: its end, and its entry's offset.
    entries: BTreeMap<u64, (u64, usize)>,
}

/// How to find the caller's frame from one instruction, on this machine's architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameRule {
    /// The caller's stack pointer is `size` above the frame pointer, or else above the stack pointer.
    pub uses_frame_pointer: bool,
    pub size: i64,
    /// From the caller's stack pointer. `None` if the value is still in its register.
    pub return_address_at: Option<i64>,
    pub frame_pointer_at: Option<i64>,
}

impl UnwindTables {
    pub fn of(file: &object::File) -> Option<Self> {
        let section = file.section_by_name(".eh_frame")?;
        let tables = Self {
            bytes: section.data().ok()?.to_vec(),
            endian: if file.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big },
            address_size: file.architecture().address_size()?.bytes(),
            bases: BaseAddresses::default().set_eh_frame(section.address()),
            entries: BTreeMap::new(),
        };
        let section = tables.section();
        let (mut unread, mut entries) = (section.entries(&tables.bases), BTreeMap::new());
        while let Ok(Some(entry)) = unread.next() {
            if let CieOrFde::Fde(partial) = entry
                && let Ok(frame) = partial.parse(EhFrame::cie_from_offset)
            {
                entries.insert(frame.initial_address(), (frame.end_address(), frame.offset()));
            }
        }
        Some(Self { entries, ..tables })
    }

    fn section(&self) -> EhFrame<EndianSlice<'_, RunTimeEndian>> {
        let mut section = EhFrame::new(&self.bytes, self.endian);
        section.set_address_size(self.address_size);
        section
    }

    pub fn functions(&self) -> impl Iterator<Item = Range<u64>> {
        self.entries.iter().map(|(&start, &(end, _))| start..end)
    }

    /// `None` where there is no entry, or it takes an expression, as in a signal's frame.
    pub fn rule_at(&self, address: u64) -> Option<FrameRule> {
        let (_, &(_, offset)) = self.entries.range(..=address).next_back()?;
        let (section, mut context) = (self.section(), UnwindContext::new());
        let entry =
            section.fde_from_offset(&self.bases, EhFrameOffset(offset), EhFrame::cie_from_offset).ok()?;
        let row = entry.unwind_info_for_address(&section, &self.bases, &mut context, address).ok()?;
        let &CfaRule::RegisterAndOffset { register: base @ (STACK_POINTER | FRAME_POINTER), offset: size } =
            row.cfa()
        else {
            return None;
        };
        let saved = |wanted| {
            row.registers().find_map(|(register, rule)| match *rule {
                RegisterRule::Offset(at) if *register == wanted => Some(at),
                _ => None,
            })
        };
        Some(FrameRule {
            uses_frame_pointer: base == FRAME_POINTER,
            size,
            return_address_at: saved(entry.cie().return_address_register()),
            frame_pointer_at: saved(FRAME_POINTER),
        })
    }
}
