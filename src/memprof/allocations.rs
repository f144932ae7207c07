//! What a heap profile says was allocated, and through which functions, for reports.

use hashbrown::HashMap;

use super::block::{ALLOC_COUNT, TOTAL_SIZE};
use super::heap::Heap;
use super::stacks::{Stack, Stacks, canonical_name, guid};
use super::symbols::Symbols;
use super::{indexed, raw, yaml};
use crate::binary::Binaries;
use crate::diagnostic::{Result, Warning};
use crate::profile::FileFormat;

/// The calls that lead to allocations, as a tree.
#[derive(Default)]
pub(crate) struct Allocations {
    /// Each caller comes before what it calls.
    pub calls: Vec<AllocatingCall>,
    /// The names of functions by GUID. An indexed profile has none.
    pub names: HashMap<u64, Box<[u8]>>,
    pub warnings: Vec<Warning>,
}

/// A place in a function, reached through one chain of callers.
pub(crate) struct AllocatingCall {
    /// The index of its caller.
    pub caller: Option<usize>,
    pub guid: u64,
    pub is_inlined: bool,
    /// What was allocated right here.
    pub bytes: u64,
    pub objects: u64,
}

/// Reads heap profiles. The programs of raw ones are symbolized once for all of them.
pub(crate) struct AllocationReader(Symbols);

impl AllocationReader {
    pub fn new(binaries: Binaries) -> Self {
        Self(Symbols::new(binaries))
    }

    /// Reads a raw or YAML profile.
    pub fn read(&self, bytes: &[u8]) -> Result<Allocations> {
        let mut allocations = Allocations::default();
        if FileFormat::of(bytes) == FileFormat::RawHeap {
            let heap = self.0.symbolize(raw::read(bytes)?)?.heap;
            let known = self.0.known();
            allocations.add(&heap, &known.stacks);
            let named = allocations.calls.iter().filter_map(|call| Some((call.guid, known.names.get(&call.guid)?)));
            allocations.names = named.map(|(guid, name)| (guid, name.clone())).collect();
            allocations.warnings.extend(self.0.warnings());
        } else {
            let (documents, warnings) = yaml::read(bytes)?;
            documents.iter().for_each(|heap| allocations.add(heap, &heap.stacks));
            // The reader keeps only the GUID of a function that is given by name, so each word is tried as a name.
            let words = bytes.split(|byte| byte.is_ascii_whitespace() || b",{}[]'\"".contains(byte));
            for word in words.filter(|word| !word.is_empty() && !word[0].is_ascii_digit() && !word.ends_with(b":")) {
                allocations.names.entry(guid(word)).or_insert_with(|| canonical_name(word).into());
            }
            allocations.warnings = warnings;
        }
        Ok(allocations)
    }

    /// Reads the section at `offset` of an indexed profile.
    pub fn read_section(file: &[u8], offset: u64) -> Result<Allocations> {
        let heap = indexed::read(file, offset)?.heap;
        let mut allocations = Allocations::default();
        allocations.add(&heap, &heap.stacks);
        Ok(allocations)
    }
}

/// How often the allocations of one stack have been met.
struct Listing {
    /// The function in whose record they count.
    function: u64,
    /// How often that record lists each.
    copies: usize,
    seen: usize,
}

impl Allocations {
    /// An allocation is listed once for each frame that it was inlined through, but counts once.
    fn add(&mut self, heap: &Heap, stacks: &Stacks) {
        let mut listings = HashMap::new();
        let mut indices = HashMap::new();
        for record in &heap.records {
            for allocation in &record.allocations {
                let listing = listings.entry(allocation.stack).or_insert_with(|| {
                    let copies = stacks.listings(allocation.stack, record.function);
                    Listing { function: record.function, copies, seen: 0 }
                });
                if listing.function != record.function {
                    continue;
                }
                if listing.seen.is_multiple_of(listing.copies)
                    && let Some(index) = self.call_of(allocation.stack, stacks, &mut indices)
                {
                    let call = &mut self.calls[index];
                    let block = &heap.blocks[allocation.block];
                    call.bytes = call.bytes.saturating_add(block.get(TOTAL_SIZE));
                    call.objects = call.objects.saturating_add(block.get(ALLOC_COUNT));
                }
                listing.seen += 1;
            }
        }
    }

    /// The index of the innermost call of a stack, which is added with its callers if it is new.
    fn call_of(&mut self, mut stack: Stack, stacks: &Stacks, indices: &mut HashMap<Stack, usize>) -> Option<usize> {
        let mut missing = Vec::new();
        while stacks.depth(stack) != 0 && !indices.contains_key(&stack) {
            missing.push(stack);
            stack = stacks.nodes()[stack as usize].callers;
        }
        missing.into_iter().rfold(indices.get(&stack).copied(), |caller, stack| {
            let frame = stacks.frames()[stacks.nodes()[stack as usize].frame as usize];
            let call =
                AllocatingCall { caller, guid: frame.function, is_inlined: frame.is_inline, bytes: 0, objects: 0 };
            self.calls.push(call);
            indices.insert(stack, self.calls.len() - 1);
            Some(self.calls.len() - 1)
        })
    }
}
