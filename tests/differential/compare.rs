//! What it means for two outputs to be the same.

use std::io::Read;

use crate::LLVM_PROFDATA;
use crate::common::Scratch;

/// The bytes are the same, but for the part that is named.
#[derive(Clone, Copy)]
pub enum Promise {
    Bytes,
    /// The vtable names of an indexed profile are compressed, by another deflater than LLVM's.
    VtableNames,
    /// So are the sections of an extensible binary profile, and LLVM writes its metadata in hash table order.
    Sections,
}

impl Promise {
    pub fn check(self, scratch: &Scratch, ours: &str, theirs: &str) -> Result<(), String> {
        let our_bytes = scratch.read(ours);
        let their_bytes = scratch.read(theirs);
        let same_text = |flags| {
            let text = |name| scratch.run(LLVM_PROFDATA, &format!("merge --text {flags} {name}"));
            text(ours) == text(theirs)
        };
        let same = our_bytes == their_bytes
            || match self {
                Self::Bytes => false,
                Self::VtableNames => {
                    records_and_build_ids(&our_bytes) == records_and_build_ids(&their_bytes)
                        && same_text("--keep-vtable-symbols")
                }
                Self::Sections => {
                    let our_sections = sections(&our_bytes);
                    let their_sections = sections(&their_bytes);
                    our_sections == their_sections
                        || (without_metadata(our_sections) == without_metadata(their_sections) && same_text("--sample"))
                }
            };
        if same { Ok(()) } else { Err(format!("{ours} and {theirs} differ")) }
    }
}

fn word(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(usize::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// What lies between the header of an indexed profile and its vtable names.
fn records_and_build_ids(profile: &[u8]) -> Option<&[u8]> {
    const VTABLE_NAMES_OFFSET: usize = 64;
    profile.get(VTABLE_NAMES_OFFSET + 8..word(profile, VTABLE_NAMES_OFFSET)?)
}

#[derive(PartialEq)]
struct Section {
    kind: usize,
    flags: usize,
    content: Vec<u8>,
}

fn sections(profile: &[u8]) -> Vec<Section> {
    const TABLE: usize = 10;
    const COMPRESSED: usize = 1;
    let section = |index: usize| {
        let [kind, flags, offset, size] = [0, 1, 2, 3].map(|n| word(profile, TABLE + 8 + 32 * index + 8 * n).unwrap());
        let stored = &profile[offset..offset + size];
        let content = if flags & COMPRESSED == 0 || size == 0 { stored.to_vec() } else { inflate(stored) };
        Section { kind, flags, content }
    };
    (0..word(profile, TABLE).unwrap()).map(section).collect()
}

/// The zlib stream follows two LEB128 sizes.
fn inflate(stored: &[u8]) -> Vec<u8> {
    let stream = stored.splitn(3, |byte| byte & 0x80 == 0).last().unwrap();
    let mut content = Vec::new();
    flate2::read::ZlibDecoder::new(stream).read_to_end(&mut content).unwrap();
    content
}

fn without_metadata(mut sections: Vec<Section>) -> Vec<Section> {
    const METADATA: usize = 5;
    sections.iter_mut().filter(|section| section.kind == METADATA).for_each(|section| section.content.clear());
    sections
}
