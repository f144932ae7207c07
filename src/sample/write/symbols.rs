//! The symbol list: names that end in a NUL or, from LLVM 24, MD5s laid out as a search tree.

use std::sync::Arc;

use crate::diagnostic::{Remedy, Result, Warning, WarningKind};
use crate::profile::store::{Backing, PieceList};
use crate::sample::names::SampleName;
use crate::sample::packed::NameTable;

/// The symbols of a profile, and those that a write adds.
pub(super) struct SymbolList<'a> {
    table: Option<&'a NameTable>,
    /// Sorted and unique.
    added: Vec<&'a [u8]>,
    /// Whether it has symbols of which only the MD5 is known.
    pub has_bare: bool,
}

impl<'a> SymbolList<'a> {
    /// Unless it `keeps_bare` MD5s, it warns of those that the table has.
    pub fn new(
        table: Option<&'a NameTable>,
        added: &'a [Vec<u8>],
        keeps_bare: bool,
        warnings: &mut Vec<Warning>,
    ) -> Self {
        let mut added: Vec<_> = added.iter().map(Vec::as_slice).collect();
        added.sort_unstable();
        added.dedup();
        let bare = table.map_or(0, |table| table.counts.bare_symbols);
        if bare != 0 && !keeps_bare {
            let finding = format_args!("dropped {bare} symbols that are known only by MD5, which needs LLVM 24");
            warnings.push(Warning::new(WarningKind::DataDropped, finding).with_remedy(Remedy::ChooseRelease));
        }
        Self { table, added, has_bare: bare != 0 && keeps_bare }
    }

    pub fn has_spelled(&self) -> bool {
        !self.added.is_empty() || self.table.is_some_and(|table| table.counts.spelled_symbols != 0)
    }

    pub fn is_empty(&self) -> bool {
        !self.has_bare && !self.has_spelled()
    }

    /// Calls `visit` with each symbol once, in order, and with its MD5.
    fn for_each(&self, mut visit: impl FnMut(SampleName<'_>, u64) -> Result<()>) -> Result<()> {
        let mut added = self.added.iter().map(|symbol| SampleName::Text(symbol)).peekable();
        if let Some(table) = self.table {
            table.for_each(|_, name| {
                if !name.is_symbol || (name.name.spelling().is_none() && !self.has_bare) {
                    return Ok(());
                }
                while let Some(symbol) = added.next_if(|&symbol| symbol <= name.name) {
                    if symbol != name.name {
                        visit(symbol, symbol.md5())?;
                    }
                }
                visit(name.name, name.md5)
            })?;
        }
        added.try_for_each(|symbol| visit(symbol, symbol.md5()))
    }

    pub fn encode_names(&self, backing: &Arc<Backing>) -> Result<PieceList> {
        let mut list = PieceList::new(backing);
        self.for_each(|symbol, _| {
            list.push(|out| {
                symbol.push_text(out);
                out.push(0);
            })
        })?;
        Ok(list)
    }

    /// A complete binary tree of the MD5s, level by level, which is known as the Eytzinger layout.
    pub fn encode_md5s(&self, backing: &Arc<Backing>) -> Result<PieceList> {
        let listed = self.table.map_or(0, |table| table.counts.bare_symbols + table.counts.spelled_symbols);
        let count = listed + self.added.len();
        let _memory = backing.resources.budget.reserve("sorting the MD5s of the symbols", count * size_of::<u64>())?;
        let mut sorted = Vec::with_capacity(count);
        self.for_each(|_, md5| {
            sorted.push(md5);
            Ok(())
        })?;
        sorted.sort_unstable();
        sorted.dedup();
        let mut list = PieceList::new(backing);
        for node in 1..=sorted.len() {
            list.push(|out| out.extend(sorted[rank_in_tree(node, sorted.len())].to_le_bytes()))?;
        }
        Ok(list)
    }
}

/// How many of the `count` nodes of a complete search tree are smaller than `node`, where the root is 1.
fn rank_in_tree(node: usize, count: usize) -> usize {
    let height = count.ilog2();
    let depth = node.ilog2();
    // If the last level were full, its nodes would have the even ranks.
    let rank_if_full = ((2 * (node - (1 << depth)) + 1) << (height - depth)) - 1;
    let in_last_level = count - ((1 << height) - 1);
    rank_if_full - rank_if_full.div_ceil(2).saturating_sub(in_last_level)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn walk_in_order(node: usize, count: usize, nodes: &mut Vec<usize>) {
        if node <= count {
            walk_in_order(2 * node, count, nodes);
            nodes.push(node);
            walk_in_order(2 * node + 1, count, nodes);
        }
    }

    #[test]
    fn ranks_are_those_of_a_walk_through_the_tree() {
        for count in 1..40 {
            let mut nodes = Vec::new();
            walk_in_order(1, count, &mut nodes);
            assert!(nodes.into_iter().map(|node| rank_in_tree(node, count)).eq(0..count), "{count}");
        }
    }
}
