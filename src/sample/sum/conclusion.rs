//! Turning shards into the packed functions of one profile, or of one profile for each shape.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::shard::{SumShard, SumWarnings};
use crate::diagnostic::{Result, Warning};
use crate::profile::MergeRules;
use crate::profile::store::{Backing, CELLS, Cells, CellsBuilder, Packer};
use crate::sample::names::{NameId, NameLookup};
use crate::sample::node::TopFunction;
use crate::sample::packed::pack_node;
use crate::system::{SharedRwLock, into_inner, lock};

/// It takes shards from any thread, in any order.
pub(in crate::sample) struct Conclusion<'a> {
    /// What chooses between the shapes of a function. Without rules, each shape goes to a profile of its own.
    rules: Option<&'a MergeRules>,
    profiles: SharedRwLock<Vec<CellsBuilder>>,
    warnings: Mutex<SumWarnings>,
    has_counts: AtomicBool,
    displaced_samples: Mutex<u128>,
    backing: Arc<Backing>,
}

pub(in crate::sample) struct ConcludedFunctions {
    /// The functions by key. Within a cell they are sorted by it.
    pub first: Cells,
    /// The same for the second shape of each function, the third, and so on.
    pub later: Vec<Cells>,
    pub warnings: Vec<Warning>,
    /// Whether any count is not 0.
    pub has_counts: bool,
    /// The totals of the top-level functions that have lost to another shape.
    pub displaced_samples: u128,
}

impl<'a> Conclusion<'a> {
    pub fn new(rules: Option<&'a MergeRules>, backing: &Arc<Backing>) -> Self {
        Self {
            rules,
            profiles: SharedRwLock::new(Vec::new()),
            warnings: Mutex::default(),
            has_counts: AtomicBool::new(false),
            displaced_samples: Mutex::new(0),
            backing: Arc::clone(backing),
        }
    }

    pub(super) fn include_warnings(&self, warnings: SumWarnings) {
        lock(&self.warnings).include(warnings);
    }

    /// Packs the functions of `shard`, whose ids are those of `names`. They get `new_ids`, and `adjust` sees each.
    pub fn take(
        &self,
        mut shard: SumShard,
        names: &impl NameLookup,
        new_ids: Option<&[NameId]>,
        adjust: impl Fn(&mut TopFunction),
    ) -> Result<()> {
        if let Some(rules) = self.rules {
            let displaced = shard.resolve(rules, names);
            *lock(&self.displaced_samples) += displaced;
        }
        let mut packers: Vec<Packer> = Vec::new();
        let mut has_counts = false;
        self.include_warnings(shard.into_functions(new_ids, |profile, mut function| {
            adjust(&mut function);
            has_counts = has_counts || function.has_counts();
            packers.resize_with(packers.len().max(profile + 1), Packer::default);
            pack_node(&mut packers[profile], &function);
        }));
        self.has_counts.fetch_or(has_counts, Relaxed);

        if self.profiles.read().len() < packers.len() {
            let mut profiles = self.profiles.write();
            let count = profiles.len().max(packers.len());
            profiles.resize_with(count, || CellsBuilder::new(&self.backing, CELLS));
        }
        self.profiles.read().iter().zip(&mut packers).try_for_each(|(profile, packer)| profile.put(packer))
    }

    pub fn finish(self) -> ConcludedFunctions {
        let mut profiles = self.profiles.into_inner().into_iter();
        let first = profiles.next().unwrap_or_else(|| CellsBuilder::new(&self.backing, CELLS));
        ConcludedFunctions {
            first: first.finish(),
            later: profiles.map(CellsBuilder::finish).collect(),
            warnings: into_inner(self.warnings).into_vec(self.rules),
            has_counts: self.has_counts.into_inner(),
            displaced_samples: into_inner(self.displaced_samples),
        }
    }
}
