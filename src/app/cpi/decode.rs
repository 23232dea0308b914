//! x86 instructions, and the basic blocks that they form.

use std::collections::BTreeSet;

use crate::app::base::collect::InsertAll;
use iced_x86::{Decoder, DecoderOptions, FlowControl, Formatter, Instruction, IntelFormatter, Mnemonic};

/// What follows an instruction. A target is known where the instruction holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    /// A conditional branch, or a visit to the kernel that comes back to the next instruction.
    Maybe(Option<u64>),
    /// A jump, a call or a return.
    Always(Option<u64>),
    /// Bytes that are no instruction.
    Invalid,
}

#[derive(Clone, Copy, Debug)]
pub struct Decoded(Instruction);

pub fn instructions(bits: u32, code: &[u8], address: u64) -> impl Iterator<Item = Decoded> {
    Decoder::with_ip(bits, code, address, DecoderOptions::NONE).into_iter().map(Decoded)
}

impl Decoded {
    pub fn address(&self) -> u64 {
        self.0.ip()
    }

    pub fn next_address(&self) -> u64 {
        self.0.next_ip()
    }

    pub fn flow(&self) -> Flow {
        let target = self.0.near_branch_target();
        let target = (target != 0).then_some(target);
        match self.0.flow_control() {
            _ if self.0.is_invalid() => Flow::Invalid,
            _ if self.enters_kernel() => Flow::Maybe(None),
            FlowControl::Next => Flow::Next,
            FlowControl::ConditionalBranch | FlowControl::XbeginXabortXend | FlowControl::Interrupt => {
                Flow::Maybe(target)
            }
            _ => Flow::Always(target),
        }
    }

    pub fn reads_counter(&self) -> bool {
        matches!(self.0.mnemonic(), Mnemonic::Rdtsc | Mnemonic::Rdtscp)
    }

    pub fn enters_kernel(&self) -> bool {
        matches!(self.0.mnemonic(), Mnemonic::Syscall | Mnemonic::Sysenter | Mnemonic::Int)
    }

    pub fn is_landing_pad(&self) -> bool {
        matches!(self.0.mnemonic(), Mnemonic::Endbr64 | Mnemonic::Endbr32)
    }
}

/// Writes instructions in Intel syntax, with numbers as `objdump` has them.
pub struct Disassembler(IntelFormatter);

impl Disassembler {
    pub fn new() -> Self {
        let mut formatter = IntelFormatter::new();
        let options = formatter.options_mut();
        options.set_hex_prefix("0x");
        options.set_hex_suffix("");
        options.set_uppercase_hex(false);
        options.set_branch_leading_zeros(false);
        options.set_show_branch_size(false);
        options.set_space_after_operand_separator(true);
        Self(formatter)
    }

    pub fn text(&mut self, decoded: &Decoded) -> String {
        let mut text = String::new();
        self.0.format(&decoded.0, &mut text);
        text
    }
}

/// Splits a function's code at each branch and target. `is_entered` adds the targets of indirect jumps.
pub fn blocks(code: &[Decoded], is_entered: impl Fn(u64) -> bool) -> Vec<&[Decoded]> {
    let target = |decoded: &Decoded| match decoded.flow() {
        Flow::Maybe(target) | Flow::Always(target) => target,
        Flow::Next | Flow::Invalid => None,
    };
    let targets: BTreeSet<u64> = code.iter().filter_map(target).insert_all();
    let is_leader = |address| targets.contains(&address) || is_entered(address);
    code.chunk_by(|before, after| before.flow() == Flow::Next && !is_leader(after.address())).collect()
}
