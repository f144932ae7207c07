//! The data-access profile of version 4. Its names are deflated, so its size is known only once it has been made.

use crate::codec::names;
use crate::diagnostic::Result;
use crate::memprof::access::{AccessSubject, DataAccesses};
use crate::memprof::unions::OrderedSet;

pub(super) fn push_words(out: &mut Vec<u8>, words: impl IntoIterator<Item = u64>) {
    for word in words {
        out.extend(word.to_le_bytes());
    }
}

pub(super) fn encode(accesses: &DataAccesses) -> Result<Vec<u8>> {
    let mut table = OrderedSet::<&[u8]>::default();
    let mut records = Vec::new();
    for (subject, uses) in accesses.used() {
        let id = match subject {
            AccessSubject::Symbol(name) => table.insert(name) as u64,
            AccessSubject::Literal(hash) => *hash,
        };
        records.extend(id.to_le_bytes());
        records.push(matches!(subject, AccessSubject::Literal(_)).into());
        push_words(&mut records, [uses.count(), uses.locations.len() as u64]);
        for (file, line) in &uses.locations {
            push_words(&mut records, [table.insert(file) as u64]);
            records.extend(line.to_le_bytes());
        }
    }
    // LLVM has the cold symbols in the table, and then lists them again.
    let cold_symbols: Vec<&[u8]> = accesses.cold_symbols.items.iter().map(|name| &name[..]).collect();
    table.extend(cold_symbols.iter().copied());
    let names = names::write(&[&table.items[..], &cold_symbols].concat())?;

    let mut out = Vec::new();
    push_words(&mut out, [table.items.len(), cold_symbols.len(), names.len()].map(|size| size as u64));
    out.extend(names);
    out.resize(out.len().next_multiple_of(8), 0);
    push_words(&mut out, [accesses.cold_literals.items.len() as u64]);
    push_words(&mut out, accesses.cold_literals.items.iter().copied());
    push_words(&mut out, [accesses.used().len() as u64]);
    out.extend(records);
    Ok(out)
}
