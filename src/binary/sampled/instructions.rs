//! Where the instructions of a program start, and which of them never pass control to the next one.

use std::ops::{Range, RangeInclusive};

use fixedbitset::FixedBitSet;
use iced_x86::{Decoder, DecoderOptions, Mnemonic, OpKind};

use super::layout::{CodeOffset, CodeSection};

const LOCK_PREFIX: u8 = 0xf0;

#[derive(Clone, Copy)]
pub(super) enum InstructionSet {
    X86_64,
    Aarch64,
}

/// What an instruction does to the flow of control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Flow {
    Next,
    Call,
    Return,
    /// A jump to this offset.
    Jump(u64),
    ConditionalJump(u64),
    IndirectJump,
}

/// The instructions of a program, as sets with one bit for each byte of its code.
pub(crate) struct Instructions {
    sections: Vec<Range<CodeOffset>>,
    starts: FixedBitSet,
    /// The calls, returns and direct jumps, each of which leaves a branch record whenever it runs. Indirect jumps are
    /// left out, as in llvm-profgen.
    always_taken: FixedBitSet,
    /// The offsets at which basic blocks start.
    blocks: FixedBitSet,
}

impl Instructions {
    /// Decodes `size` bytes of code. It starts afresh at each of the sorted `symbols`, since data may lie between functions.
    pub(super) fn decode(
        set: InstructionSet,
        size: CodeOffset,
        sections: &[CodeSection<'_>],
        symbols: &[CodeOffset],
    ) -> Self {
        let empty_set = || FixedBitSet::with_capacity(size as usize + 1);
        let mut instructions = Self {
            sections: sections.iter().map(CodeSection::range).collect(),
            starts: empty_set(),
            always_taken: empty_set(),
            blocks: empty_set(),
        };
        for section in sections {
            let range = section.range();
            let first = symbols.partition_point(|&symbol| symbol <= range.start);
            let inner_symbols = symbols[first..].iter().copied().take_while(|&symbol| symbol < range.end);
            let mut start = range.start;
            for end in inner_symbols.chain([range.end]) {
                let bytes = &section.bytes[(start - range.start) as usize..(end - range.start) as usize];
                instructions.blocks.insert(start as usize);
                match set {
                    InstructionSet::X86_64 => instructions.add_x86_64(bytes, start),
                    InstructionSet::Aarch64 => instructions.add_aarch64(bytes, start),
                }
                start = end;
            }
        }
        instructions
    }

    fn add_x86_64(&mut self, bytes: &[u8], start: CodeOffset) {
        let mut decoder = Decoder::with_ip(64, bytes, start.into(), DecoderOptions::NONE);
        let mut instruction = iced_x86::Instruction::default();
        while decoder.can_decode() {
            decoder.decode_out(&mut instruction);
            if !instruction.is_invalid() {
                self.add(instruction.ip() as usize, instruction.len(), x86_64_flow(&instruction));
            }
            // LLVM disassembles a LOCK prefix as an instruction of its own, and glibc does jump to the byte after it.
            if instruction.has_lock_prefix() && bytes[instruction.ip() as usize - start as usize] == LOCK_PREFIX {
                self.starts.insert(instruction.ip() as usize + 1);
            }
        }
    }

    fn add_aarch64(&mut self, bytes: &[u8], start: CodeOffset) {
        for (index, &word) in bytes.as_chunks().0.iter().enumerate() {
            let offset = start as usize + 4 * index;
            self.add(offset, 4, aarch64_flow(u32::from_le_bytes(word), offset as u64));
        }
    }

    fn add(&mut self, offset: usize, length: usize, flow: Flow) {
        self.starts.insert(offset);
        if matches!(flow, Flow::Call | Flow::Return | Flow::Jump(_)) {
            self.always_taken.insert(offset);
        }
        if !matches!(flow, Flow::Next | Flow::Call) {
            self.blocks.insert(offset + length);
        }
        if let Flow::Jump(target) | Flow::ConditionalJump(target) = flow
            && target < self.blocks.len() as u64
        {
            self.blocks.insert(target as usize);
        }
    }

    #[inline]
    pub fn starts_at(&self, offset: CodeOffset) -> bool {
        self.starts.contains(offset as usize)
    }

    /// Whether the offset is in compiled code, and not in the linker's stubs or in data that shares its segment.
    pub fn covers(&self, offset: CodeOffset) -> bool {
        self.section_of(offset).is_some()
    }

    fn section_of(&self, offset: CodeOffset) -> Option<&Range<CodeOffset>> {
        let later = self.sections.partition_point(|section| section.start <= offset);
        self.sections[..later].last().filter(|section| section.contains(&offset))
    }

    /// Whether a processor can get from one instruction to the other without taking a branch.
    pub fn falls_through(&self, first: CodeOffset, last: CodeOffset) -> bool {
        first <= last && !self.always_taken.contains_any_in_range(first as usize..last as usize)
    }

    /// The offsets of the instructions that start in `range`.
    pub fn within(&self, range: Range<CodeOffset>) -> impl Iterator<Item = CodeOffset> {
        range.filter(|&offset| self.starts_at(offset))
    }

    /// The bytes of the instruction at `offset`.
    pub fn length(&self, offset: CodeOffset) -> u32 {
        let section_end = self.section_of(offset).map_or(offset + 1, |section| section.end);
        self.within(offset + 1..section_end).next().unwrap_or(section_end) - offset
    }

    /// The basic block that holds the instruction at `offset`.
    pub fn block_of(&self, offset: CodeOffset) -> RangeInclusive<CodeOffset> {
        let starts_block = |offset: &CodeOffset| self.blocks.contains(*offset as usize);
        let section = self.section_of(offset).cloned().unwrap_or(offset..offset + 1);
        let first = (section.start..=offset).rfind(starts_block).unwrap_or(section.start);
        let end = (offset + 1..section.end).find(starts_block).unwrap_or(section.end);
        first..=end - 1
    }
}

fn x86_64_flow(instruction: &iced_x86::Instruction) -> Flow {
    let is_direct = instruction.op0_kind() == OpKind::NearBranch64;
    match instruction.mnemonic() {
        Mnemonic::Call => Flow::Call,
        Mnemonic::Ret | Mnemonic::Retf | Mnemonic::Iret | Mnemonic::Iretd | Mnemonic::Iretq => Flow::Return,
        Mnemonic::Jmp if is_direct => Flow::Jump(instruction.near_branch64()),
        Mnemonic::Jmp => Flow::IndirectJump,
        _ if is_direct => Flow::ConditionalJump(instruction.near_branch64()),
        _ => Flow::Next,
    }
}

/// Follows "Branches, Exception Generating and System instructions" in the Arm Architecture Reference Manual.
fn aarch64_flow(word: u32, offset: u64) -> Flow {
    // A target is a signed number of instructions, in a field of `bits` bits that starts at bit `lowest`.
    let target = |lowest: u32, bits: u32| {
        let distance = (word << (32 - lowest - bits)) as i32 >> (32 - bits);
        offset.wrapping_add_signed(4 * i64::from(distance))
    };
    match word >> 24 {
        // B and BL.
        0x14..=0x17 => Flow::Jump(target(0, 26)),
        0x94..=0x97 => Flow::Call,
        // B.cond, CBZ and CBNZ; then TBZ and TBNZ.
        0x54 | 0x34 | 0x35 | 0xb4 | 0xb5 => Flow::ConditionalJump(target(5, 19)),
        0x36 | 0x37 | 0xb6 | 0xb7 => Flow::ConditionalJump(target(5, 14)),
        // BR, BLR and the returns, with or without pointer authentication.
        0xd6 | 0xd7 => match (word >> 21) & 7 {
            0 => Flow::IndirectJump,
            1 => Flow::Call,
            _ => Flow::Return,
        },
        _ => Flow::Next,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aarch64_branches_are_told_apart() {
        for (assembly, word, flow) in [
            ("b .-8", 0x17ff_fffe, Flow::Jump(92)),
            ("bl .+4", 0x9400_0001, Flow::Call),
            ("b.ne .+12", 0x5400_0061, Flow::ConditionalJump(112)),
            ("cbz x0, .-4", 0xb4ff_ffe0, Flow::ConditionalJump(96)),
            ("tbnz w1, #3, .-16", 0x371f_ff81, Flow::ConditionalJump(84)),
            ("br x16", 0xd61f_0200, Flow::IndirectJump),
            ("blraa x1, x2", 0xd73f_0822, Flow::Call),
            ("retaa", 0xd65f_0bff, Flow::Return),
            ("svc #0", 0xd400_0001, Flow::Next),
        ] {
            assert_eq!(aarch64_flow(word, 100), flow, "{assembly}");
        }
    }

    #[test]
    fn x86_64_code_is_split_into_instructions_and_blocks() {
        // 0: test edi, edi   2: je 9   4: call 0   9: ret   10: a byte of data   11: xor eax, eax
        let bytes = [0x85, 0xff, 0x74, 0x05, 0xe8, 0xf7, 0xff, 0xff, 0xff, 0xc3, 0x48, 0x31, 0xc0];
        let code = Instructions::decode(InstructionSet::X86_64, 13, &[CodeSection { start: 0, bytes: &bytes }], &[11]);
        assert_eq!(Vec::from_iter(code.within(0..13)), [0, 2, 4, 9, 11]);
        assert_eq!([0, 4, 11].map(|offset| code.length(offset)), [2, 5, 2]);
        assert_eq!([2, 4, 9].map(|offset| code.block_of(offset)), [0..=3, 4..=8, 9..=9]);
        assert_eq!([(0, 4), (0, 9), (9, 9), (4, 2)].map(|(a, b)| code.falls_through(a, b)), [true, false, true, false]);
    }
}
