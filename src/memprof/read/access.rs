//! Reading the data-access profile of version 4.
//!
//! ```text
//! names      number of names in the table, number of cold symbols, size; the deflated names of both; padding
//! literals   count, and the hashes of the cold literals
//! records    count; each an index of a name or a hash, is-hash: u8, accesses, count, and so many locations
//! location   index of a file's name, line: u32
//! ```

use crate::codec::{Cursor, names};
use crate::diagnostic::{Error, Result};
use crate::memprof::access::{AccessFact, AccessSubject, DataUses, SharedName};
use crate::memprof::sink::HeapSink;

/// No deflated stream grows by more than this factor.
const MOST_INFLATION: u64 = 1032;
/// What a name takes beside its bytes: its place in a list, its two counts and the allocator's header.
const NAME_OVERHEAD: usize = 64;

pub(super) fn read(mut cursor: Cursor<'_>, sink: &mut dyn HeapSink) -> Result<()> {
    let table_size = cursor.u64()?;
    let cold_symbols = cursor.u64()?;
    let names_size = cursor.u64()?;
    let mut table = read_names(cursor.section(names_size)?, sink)?;
    if table_size.checked_add(cold_symbols) != Some(table.len() as u64) {
        return Err(cursor.error("the data-access profile does not hold the stated number of names"));
    }
    for name in table.drain(table_size as usize..) {
        sink.access(AccessFact::Cold(AccessSubject::Symbol(name)))?;
    }
    cursor.skip_padding(names_size)?;
    for _ in 0..cursor.u64()? {
        sink.access(AccessFact::Cold(AccessSubject::Literal(cursor.u64()?)))?;
    }
    for _ in 0..cursor.u64()? {
        sink.access(read_record(&mut cursor, &table)?)?;
    }
    Ok(())
}

fn read_names(section: Cursor<'_>, sink: &mut dyn HeapSink) -> Result<Vec<SharedName>> {
    let mut table = Vec::new();
    for chunk in names::chunks(section)? {
        let inflated_size = chunk.inflated_size.unwrap_or(0).min(chunk.payload.len() as u64 * MOST_INFLATION);
        sink.hold(inflated_size as usize)?;
        for name in chunk.joined()?.split(|&byte| byte == names::SEPARATOR) {
            sink.hold(NAME_OVERHEAD + name.len())?;
            table.push(name.into());
        }
    }
    Ok(table)
}

fn read_record(cursor: &mut Cursor<'_>, table: &[SharedName]) -> Result<AccessFact> {
    let start = cursor.offset();
    let name = |index: u64| match usize::try_from(index).ok().and_then(|index| table.get(index)) {
        Some(name) => Ok(name.clone()),
        None => Err(Error::malformed(format_args!("the data-access profile has no name {index}")).at_offset(start)),
    };
    let id = cursor.u64()?;
    let is_literal = cursor.u8()? != 0;
    let count = cursor.u64()?;
    let subject = if is_literal { AccessSubject::Literal(id) } else { AccessSubject::Symbol(name(id)?) };
    let mut locations = Vec::new();
    for _ in 0..cursor.u64()? {
        locations.push((name(cursor.u64()?)?, cursor.u32()?));
    }
    Ok(AccessFact::Used(subject, DataUses::new(count, locations)))
}
