//! Counting a function once, although different builds have given it different names.
//!
//! A profile that was merged from two releases of a Rust program has two names for each function. Names are treated as
//! aliases if they differ only in compiler-generated parts, such as hashes and suffixes, and their shapes are equal.

use hashbrown::HashMap;
use rayon::prelude::*;

use super::stacks::FrameKey;
use super::{Breakdown, FunctionShape, ProfiledFunction, StackFrame};
use crate::profile::is_named_by_its_file;

impl Breakdown {
    /// Adds the counts of each function's other names to its hottest name.
    pub(super) fn unite_aliases(&mut self) {
        let mut successors = HashMap::new();
        for group in self.alias_groups() {
            let Some((&kept, others)) = group.split_first() else { continue };
            for &other in others {
                let alias = self.functions[other as usize];
                let function = &mut self.functions[kept as usize];
                function.total = function.total.saturating_add(alias.total);
                function.own = function.own.saturating_add(alias.own);
                function.is_top_level |= alias.is_top_level;
                self.aliases.entry(function.md5).or_default().push(alias);
                successors.insert(other, kept);
            }
        }
        if !successors.is_empty() {
            let new_indices = self.remove_functions(&successors);
            self.unite_frames(&new_indices);
        }
    }

    /// The groups of indices of functions that are aliases of each other, each with the hottest first.
    fn alias_groups(&self) -> Vec<Vec<u32>> {
        let mut groups = HashMap::<(u64, FunctionShape), Vec<u32>>::new();
        for (index, function) in (0..).zip(&self.functions) {
            if function.stable_key != function.md5 && self.may_have_aliases(function) {
                groups.entry((function.stable_key, function.shape)).or_default().push(index);
            }
        }
        let complete = |((key, shape), mut group): ((u64, FunctionShape), Vec<u32>)| {
            // A name without generated parts, such as `f` beside `f.llvm.1`, is its own key, and so was not grouped
            // above.
            if let Some(index) = self.index_of(key)
                && let plain = &self.functions[index as usize]
                && plain.stable_key == plain.md5
                && plain.shape == shape
                && self.may_have_aliases(plain)
            {
                group.push(index);
            }
            group.sort_by_key(|&index| {
                let function = &self.functions[index as usize];
                (std::cmp::Reverse([function.total, function.own]), function.md5)
            });
            (group.len() > 1).then_some(group)
        };
        Vec::from_iter(groups).into_par_iter().filter_map(complete).collect()
    }

    /// Whether a function may be united with others. Two files of a C program often have unrelated static functions of
    /// one name, so a static function needs a shape to confirm the match.
    fn may_have_aliases(&self, function: &ProfiledFunction) -> bool {
        if function.has_several_shapes {
            return false;
        }
        function.only_shape().is_some() || !is_named_by_its_file(self.name(function))
    }

    /// Removes the functions that are keys of `successors`. Returns the new index of each function or, for a removed
    /// one, of the function that it was united with.
    fn remove_functions(&mut self, successors: &HashMap<u32, u32>) -> Vec<u32> {
        let mut new_indices = Vec::with_capacity(self.functions.len());
        let mut kept = Vec::with_capacity(self.functions.len() - successors.len());
        for (index, &function) in (0..).zip(&self.functions) {
            new_indices.push(kept.len() as u32);
            if !successors.contains_key(&index) {
                kept.push(function);
            }
        }
        for (&removed, &successor) in successors {
            new_indices[removed as usize] = new_indices[successor as usize];
        }
        self.by_md5.retain(|index| !successors.contains_key(index));
        for index in &mut self.by_md5 {
            *index = new_indices[*index as usize];
        }
        self.functions = kept;
        new_indices
    }

    /// Gives frames the new indices of their functions. Calls from one frame to what is now one function become one.
    fn unite_frames(&mut self, function_indices: &[u32]) {
        let mut by_key = HashMap::new();
        let mut new_indices = Vec::with_capacity(self.frames.len());
        for frame in std::mem::take(&mut self.frames) {
            let caller = frame.caller.map(|caller| new_indices[caller as usize]);
            let function = function_indices[frame.function as usize];
            let key = FrameKey { caller, md5: self.functions[function as usize].md5, is_inlined: frame.is_inlined };
            let index = *by_key.entry(key).or_insert_with(|| {
                self.frames.push(StackFrame { caller, function, own: 0, objects: 0, ..frame });
                self.frames.len() as u32 - 1
            });
            let united = &mut self.frames[index as usize];
            united.own = united.own.saturating_add(frame.own);
            united.objects = united.objects.saturating_add(frame.objects);
            new_indices.push(index);
        }
    }
}
