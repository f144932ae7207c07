//! The symbol list: names that end in a NUL or, from LLVM 24, MD5s laid out as a search tree.

use super::tables::NameForm;
use crate::codec::{Cursor, name_hash};
use crate::diagnostic::Result;
use crate::sample::names::{NameList, NameRef};

pub(super) fn read(cursor: &mut Cursor<'_>, form: NameForm) -> Result<NameList<'static>> {
    let mut symbols = NameList::default();
    while !cursor.is_empty() {
        symbols.push(form.read(cursor)?)?;
    }
    Ok(symbols)
}

/// `symbols` are sorted and unique.
pub(super) fn write(symbols: &[NameRef<'_>], form: NameForm) -> Vec<u8> {
    let mut out = Vec::new();
    if form == NameForm::Text {
        symbols.iter().for_each(|&symbol| form.write(&mut out, symbol, 0));
        return out;
    }
    let md5 = |&symbol| match symbol {
        NameRef::Md5(md5) => md5,
        NameRef::Text(text) => name_hash(text),
    };
    let mut sorted: Vec<_> = symbols.iter().map(md5).collect();
    sorted.sort_unstable();
    sorted.dedup();
    let mut tree = vec![0; sorted.len()];
    fill_in_order(&mut tree, 0, &mut sorted.into_iter());
    tree.into_iter().flat_map(u64::to_le_bytes).collect()
}

/// Fills the subtree at `node` of a complete binary tree that is stored level by level (the Eytzinger layout).
fn fill_in_order(tree: &mut [u64], node: usize, sorted: &mut impl Iterator<Item = u64>) {
    if node < tree.len() {
        fill_in_order(tree, 2 * node + 1, sorted);
        tree[node] = sorted.next().unwrap_or_default();
        fill_in_order(tree, 2 * node + 2, sorted);
    }
}
