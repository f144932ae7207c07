//! Loaded coverage: the functions with their counts, and which of them lie in each source file.

use std::fmt;
use std::sync::OnceLock;

use super::findings::{Distortions, Mismatch, Rules};
use super::mapping::{Mapping, TestVectors};
use super::summary::Summary;

/// An index into [`Tables::paths`]. The numbering differs from run to run, so nothing is ordered by it.
pub(super) type PathId = u32;

/// Where a name is in a [`NameStore`].
#[derive(Clone, Copy)]
pub(super) struct NameRef {
    pub block: u32,
    pub start: u32,
    pub length: u32,
}

impl NameRef {
    /// The name without its first `bytes`.
    pub fn skipping(self, bytes: usize) -> Self {
        let skipped = bytes.min(self.length as usize) as u32;
        Self { block: self.block, start: self.start + skipped, length: self.length - skipped }
    }
}

pub(super) struct NameStore(pub Vec<Vec<u8>>);

impl NameStore {
    pub fn get(&self, name: NameRef) -> &[u8] {
        &self.0[name.block as usize][name.start as usize..][..name.length as usize]
    }
}

/// What ran of one function. Most never run, and then both parts are empty.
#[derive(Default)]
pub(super) struct Executions {
    /// For each region of the mapping, then for each side of each branch.
    pub counts: Box<[u64]>,
    /// For each decision of the mapping.
    pub vectors: Box<[TestVectors]>,
}

pub(super) struct StoredFunction {
    pub name: NameRef,
    pub file_list: u32,
    /// It has at least one region.
    pub mapping: u32,
    pub executions: Executions,
}

/// What functions share.
pub(super) struct Tables {
    pub names: NameStore,
    pub mappings: Vec<Mapping>,
    pub paths: Vec<Vec<u8>>,
    /// The path of each file id of a function.
    pub file_lists: Vec<Vec<PathId>>,
}

/// The functions of some programs, with how often each part of them ran.
pub struct Coverage {
    pub(super) functions: Vec<StoredFunction>,
    pub(super) tables: Tables,
    /// The paths that functions refer to, in order of their bytes.
    pub(super) files: Vec<PathId>,
    /// For each path, the indices of the functions that have any part in it.
    pub(super) functions_by_path: Vec<Vec<u32>>,
    /// For each mapping, the summary of a function that never ran. Most instantiations are such.
    pub(super) idle_summaries: Vec<OnceLock<Summary>>,
    pub(super) rules: Rules,
    /// Whether the profile only tells if code ran, and not how often.
    pub(super) has_single_byte_counters: bool,
    pub(super) mismatches: Vec<Mismatch>,
    pub(super) distortions: Distortions,
}

impl Coverage {
    pub(super) fn new(functions: Vec<StoredFunction>, tables: Tables, rules: Rules) -> Self {
        let mut functions_by_path = vec![Vec::new(); tables.paths.len()];
        for (index, function) in (0..).zip(&functions) {
            for &path in &tables.file_lists[function.file_list as usize] {
                let known = &mut functions_by_path[path as usize];
                if known.last() != Some(&index) {
                    known.push(index);
                }
            }
        }
        let mut files: Vec<PathId> = (0..tables.paths.len() as PathId).collect();
        files.retain(|&path| !functions_by_path[path as usize].is_empty());
        files.sort_unstable_by_key(|&path| &tables.paths[path as usize]);
        Self {
            idle_summaries: vec![OnceLock::new(); tables.mappings.len()],
            functions,
            tables,
            files,
            functions_by_path,
            rules,
            has_single_byte_counters: false,
            mismatches: Vec::new(),
            distortions: Distortions::default(),
        }
    }

    /// The functions that were left out because the profile does not fit them, in the order of the objects.
    pub fn mismatches(&self) -> &[Mismatch] {
        &self.mismatches
    }
}

impl fmt::Debug for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let files = self.files.len();
        let functions = self.functions.len();
        f.debug_struct("Coverage").field("files", &files).field("functions", &functions).finish_non_exhaustive()
    }
}
