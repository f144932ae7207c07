//! Where the code of an ELF program lies, in its file and in memory.

use std::ops::Range;

use object::elf::SHF_EXECINSTR;
use object::{Object, ObjectSection, ObjectSegment, SectionFlags};

use crate::binary::program::Program;
use crate::diagnostic::{Error, Result};

/// The distance from the page on which a program's first executable segment starts. llvm-profgen counts the same way.
pub(crate) type CodeOffset = u32;

const PAGE_SIZE: u64 = 4096;

/// The executable segments of a program.
pub(crate) struct CodeLayout {
    /// The address, as linked, that has the offset 0.
    pub base: u64,
    /// The offset at which the last segment ends. It is below `CodeOffset::MAX`.
    pub size: CodeOffset,
    pub segments: Vec<CodeSegment>,
}

pub(crate) struct CodeSegment {
    pub in_file: Range<u64>,
    pub start: CodeOffset,
}

/// A section of instructions.
pub(super) struct CodeSection<'a> {
    pub start: CodeOffset,
    pub bytes: &'a [u8],
}

impl CodeLayout {
    pub(super) fn of(program: &Program<'_>) -> Result<Self> {
        let executable: Vec<_> = program.executable_segments().collect();
        let Some(lowest) = executable.iter().map(ObjectSegment::address).min() else {
            return Err(Error::malformed("the program has no executable segment"));
        };
        let mut layout = Self { base: lowest - lowest % PAGE_SIZE, size: 0, segments: Vec::new() };
        for segment in executable {
            let (file_offset, size) = segment.file_range();
            let start = segment.address() - layout.base;
            let end = start.saturating_add(size);
            if end >= CodeOffset::MAX.into() {
                return Err(Error::limit("the program's code spans more than the limit of 4 GiB"));
            }
            layout.size = layout.size.max(end as CodeOffset);
            let in_file = file_offset..file_offset.saturating_add(size);
            layout.segments.push(CodeSegment { in_file, start: start as CodeOffset });
        }
        Ok(layout)
    }

    /// The offset of an address as linked, if it is one of code.
    pub fn offset_of(&self, address: u64) -> Option<CodeOffset> {
        let offset = address.wrapping_sub(self.base);
        (offset < self.size.into()).then_some(offset as CodeOffset)
    }

    /// The offsets of the addresses from `start` up to `end`, or `None` if that range is empty or is not code.
    ///
    /// A range at address 0 is refused: linkers put the code that they drop there, and a segment may start there too.
    pub(super) fn range_of(&self, start: u64, end: u64) -> Option<Range<CodeOffset>> {
        let first = self.offset_of(start).filter(|_| start != 0)?;
        let last = self.offset_of(end.checked_sub(1)?)?;
        (first <= last).then_some(first..last + 1)
    }

    /// The sections that hold compiled code, by address. A separate debug file has none, as its sections are empty.
    pub(super) fn sections<'a>(&self, program: &Program<'a>) -> Result<Vec<CodeSection<'a>>> {
        let mut sections = Vec::new();
        for section in program.object.sections() {
            // The linker's stubs belong to no function.
            let is_stubs = section.name().is_ok_and(|name| name.starts_with(".plt") || name == ".iplt");
            if !is_executable(&section) || is_stubs {
                continue;
            }
            let bytes = section.data().map_err(|error| program.damaged(error))?;
            let end = section.address().saturating_add(bytes.len() as u64);
            if let Some(range) = self.range_of(section.address(), end) {
                sections.push(CodeSection { start: range.start, bytes });
            }
        }
        sections.sort_by_key(|section| section.start);
        Ok(sections)
    }
}

impl CodeSection<'_> {
    pub fn range(&self) -> Range<CodeOffset> {
        self.start..self.start + self.bytes.len() as CodeOffset
    }
}

pub(super) fn is_executable<'a>(section: &impl ObjectSection<'a>) -> bool {
    matches!(section.flags(), SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(SHF_EXECINSTR))
}
