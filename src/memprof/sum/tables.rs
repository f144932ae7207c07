//! The tables that hold a running sum of heap profiles.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::contexts::ContextSums;
use super::linker::SharedStacks;
use super::records::RecordUnion;
use super::symbols::SymbolCache;
use crate::diagnostic::Warnings;
use crate::memprof::packed::SiteLog;
use crate::profile::store::Backing;
use crate::system::SharedMutex;

pub(super) struct SumTables {
    pub stacks: SharedStacks,
    pub symbols: SymbolCache,
    /// Present if the sites that share a stack are summed.
    pub contexts: Option<ContextSums>,
    pub committed: SharedMutex<CommittedHeaps>,
}

/// What the inputs have added in their order.
pub(super) struct CommittedHeaps {
    pub records: RecordUnion,
    /// The sites of all inputs, if they are not summed by context.
    pub sites: SiteLog,
    /// The oldest LLVM release that could have written every input, if there has been one.
    pub first_release: Option<u32>,
    pub warnings: Warnings,
}

impl SumTables {
    /// Empty tables. All the memory that they take is counted in `taken`.
    pub fn new(sums_contexts: bool, backing: &Arc<Backing>, taken: Arc<AtomicUsize>) -> Self {
        Self {
            stacks: SharedStacks::new(&backing.resources.budget, taken),
            symbols: SymbolCache::default(),
            contexts: sums_contexts.then(ContextSums::new),
            committed: SharedMutex::new(CommittedHeaps::new(backing)),
        }
    }
}

impl CommittedHeaps {
    pub fn new(backing: &Arc<Backing>) -> Self {
        Self {
            records: RecordUnion::default(),
            sites: SiteLog::new(backing),
            first_release: None,
            warnings: Warnings::default(),
        }
    }
}
