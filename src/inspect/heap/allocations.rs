//! What a heap profile says was allocated, and through which functions, for reports.

use hashbrown::HashMap;

use super::listing::{HeapListing, ListedRecord, RawHeapLister};
use crate::binary::{Binaries, canonical_name};
use crate::diagnostic::{Result, Warning};
use crate::memprof::{
    ALLOC_COUNT, EMPTY_STACK, MemInfo, RepeatedRecords, StackIndex, StackTree, TOTAL_SIZE, guid, read_section,
    read_yaml,
};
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
    /// The bytes that were allocated directly by this call.
    pub bytes: u64,
    pub objects: u64,
}

/// Reads heap profiles. The programs of raw ones are symbolized once for all of them.
pub(crate) struct AllocationReader(RawHeapLister);

/// How often the allocation sites of one stack have been seen, so that each is counted once.
struct StackListings {
    /// The function in whose record they are counted. It is the first that lists the stack.
    function: u64,
    /// How often that record lists each allocation.
    copies: usize,
    seen: usize,
}

impl AllocationReader {
    pub fn new(binaries: Binaries) -> Self {
        Self(RawHeapLister::new(binaries))
    }

    /// Reads a raw or YAML profile.
    pub fn read(&self, bytes: &[u8]) -> Result<Allocations> {
        if FileFormat::of(bytes) == FileFormat::RawHeap { self.read_raw(bytes) } else { Self::read_yaml(bytes) }
    }

    /// Reads the section at `offset` of an indexed profile.
    pub fn read_section(file: &[u8], offset: u64) -> Result<Allocations> {
        let mut listing = HeapListing::default();
        read_section(file, offset, &mut listing)?;
        Ok(Allocations::of(&listing.records, &listing.infos, &listing.stacks.tree))
    }

    fn read_raw(&self, bytes: &[u8]) -> Result<Allocations> {
        let listing = self.0.list(bytes)?;
        let mut allocations = self.0.with_stacks(|tree, names| {
            let mut allocations = Allocations::of(&listing.records, &listing.raw.infos, tree);
            let named = allocations.calls.iter().filter_map(|call| Some((call.guid, names.get(&call.guid)?.clone())));
            allocations.names = named.collect();
            allocations
        });
        allocations.warnings = self.0.warnings();
        Ok(allocations)
    }

    fn read_yaml(bytes: &[u8]) -> Result<Allocations> {
        let mut listing = HeapListing::default();
        let warnings = read_yaml(bytes, RepeatedRecords::United, usize::MAX, &mut listing)?;
        let mut allocations = Allocations::of(&listing.records, &listing.infos, &listing.stacks.tree);
        // The reader keeps only the GUID of a function that is given by name, so each word is tried as a name.
        let words = bytes.split(|byte| byte.is_ascii_whitespace() || b",{}[]'\"".contains(byte));
        for word in words.filter(|word| !word.is_empty() && !word[0].is_ascii_digit() && !word.ends_with(b":")) {
            allocations.names.entry(guid(word)).or_insert_with(|| canonical_name(word).into());
        }
        allocations.warnings = warnings;
        Ok(allocations)
    }
}

impl Allocations {
    /// Builds the tree of calls. A profile lists an allocation once for each function that it was inlined through, and
    /// it is counted only once.
    fn of(records: &[ListedRecord], infos: &[MemInfo], tree: &StackTree) -> Self {
        let mut allocations = Self::default();
        let mut listings = HashMap::new();
        let mut indices = HashMap::new();
        for ListedRecord { function, sites, .. } in records {
            for &(stack, info) in sites {
                let listing = listings.entry(stack).or_insert_with(|| StackListings {
                    function: *function,
                    copies: tree.listings(stack, *function),
                    seen: 0,
                });
                if listing.function != *function {
                    continue;
                }
                if listing.seen.is_multiple_of(listing.copies)
                    && let Some(index) = allocations.call_of(stack, tree, &mut indices)
                {
                    let call = &mut allocations.calls[index];
                    call.bytes = call.bytes.saturating_add(infos[info].get(TOTAL_SIZE));
                    call.objects = call.objects.saturating_add(infos[info].get(ALLOC_COUNT));
                }
                listing.seen += 1;
            }
        }
        allocations
    }

    /// The index of the innermost call of a stack, which is added with its callers if it is new.
    fn call_of(
        &mut self,
        mut stack: StackIndex,
        tree: &StackTree,
        indices: &mut HashMap<StackIndex, usize>,
    ) -> Option<usize> {
        let mut missing = Vec::new();
        while stack != EMPTY_STACK && !indices.contains_key(&stack) {
            missing.push(stack);
            stack = tree.nodes[stack as usize].callers;
        }
        let mut caller = indices.get(&stack).copied();
        for stack in missing.into_iter().rev() {
            let frame = tree.frames[tree.nodes[stack as usize].frame as usize];
            let index = self.calls.len();
            let call =
                AllocatingCall { caller, guid: frame.function, is_inlined: frame.is_inline, bytes: 0, objects: 0 };
            self.calls.push(call);
            indices.insert(stack, index);
            caller = Some(index);
        }
        caller
    }
}
