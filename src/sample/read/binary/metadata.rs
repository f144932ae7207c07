//! Reading the section of checksums and attributes. All numbers are LEB128.
//!
//! ```text
//! entry    the index of a function, and its values
//! values   its checksum and its attributes, each if the section has them;
//!          without contexts, a count of inlinees, and for each its position, its name and its values
//! ```

use super::tables::{FileTables, read_u32};
use crate::codec::Cursor;
use crate::diagnostic::Result;
use crate::sample::entry::{BodyEntry, EntryRole};
use crate::sample::read::contents::EntryBatch;
use crate::sample::sections::MetadataFields;

/// Reads an entry as a further record of its function, one that has no counts.
pub(super) fn read_entry(
    cursor: &mut Cursor<'_>,
    fields: MetadataFields,
    tables: &FileTables,
    batch: &mut EntryBatch,
) -> Result<()> {
    let subject = tables.subject(cursor.uleb()?, cursor)?;
    let start = batch.entries.len();
    // For each caller of the open inlinee, how many inlinees it has left.
    let mut left_in_callers = Vec::new();
    let mut left = read_values(cursor, fields, batch)?;
    loop {
        if left != 0 {
            let inlinee =
                BodyEntry::new(EntryRole::Inlinee, tables.fields.position(cursor)?, tables.fields.name(cursor)?, 0);
            batch.open_inlinee(inlinee).map_err(|error| error.at_offset(cursor.offset()))?;
            left_in_callers.push(left - 1);
            left = read_values(cursor, fields, batch)?;
        } else if let Some(left_in_caller) = left_in_callers.pop() {
            batch.close_inlinee();
            left = left_in_caller;
        } else if batch.entries.len() > start {
            return batch.close_record(subject, None);
        } else {
            return Ok(());
        }
    }
}

/// Returns the number of inlinees, which follows the values.
fn read_values(cursor: &mut Cursor<'_>, fields: MetadataFields, batch: &mut EntryBatch) -> Result<u64> {
    let checksum = if fields.checksum { cursor.uleb()? } else { 0 };
    let attributes = if fields.attributes { read_u32(cursor)? } else { 0 };
    batch.push_metadata(checksum, attributes)?;
    if fields.inlinees { cursor.uleb() } else { Ok(0) }
}
