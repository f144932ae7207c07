//! The section of checksums and attributes.

use super::numbers::read_u32;
use super::tables::{Tables, write_position};
use crate::codec::{Cursor, leb128};
use crate::diagnostic::Result;
use crate::sample::contents::Batch;
use crate::sample::entry::{Body, Entry, Role};

/// What each entry of the section has.
#[derive(Clone, Copy)]
pub(super) struct Fields {
    pub checksum: bool,
    pub attributes: bool,
    pub inlinees: bool,
}

impl Fields {
    /// Reads each entry as a further record of its function, one that has no counts.
    pub fn read(self, cursor: &mut Cursor<'_>, tables: &Tables) -> Result<Batch> {
        let mut batch = Batch::default();
        while !cursor.is_empty() {
            let subject = tables.subject(cursor.uleb()?, cursor)?;
            let start = batch.entries.len();
            self.read_entry(cursor, tables, &mut batch)?;
            if batch.entries.len() > start {
                batch.close_record(subject, None)?;
            }
        }
        Ok(batch)
    }

    fn read_entry(self, cursor: &mut Cursor<'_>, tables: &Tables, batch: &mut Batch) -> Result<()> {
        // For the function and each open inlinee, how many inlinees it has left.
        let mut inlinees_left = vec![self.read_values(cursor, batch)?];
        while let Some(left) = inlinees_left.pop() {
            if left != 0 {
                let inlinee =
                    Entry::new(Role::Inlinee, tables.fields.position(cursor)?, tables.fields.name(cursor)?, 0);
                batch.open_inlinee(inlinee).map_err(|error| error.at_offset(cursor.offset()))?;
                inlinees_left.extend([left - 1, self.read_values(cursor, batch)?]);
            } else if !inlinees_left.is_empty() {
                batch.close_inlinee();
            }
        }
        Ok(())
    }

    /// Returns the number of inlinees, which follows the values.
    fn read_values(self, cursor: &mut Cursor<'_>, batch: &mut Batch) -> Result<u64> {
        let checksum = if self.checksum { cursor.uleb()? } else { 0 };
        batch.push_metadata(checksum, if self.attributes { read_u32(cursor)? } else { 0 })?;
        if self.inlinees { cursor.uleb() } else { Ok(0) }
    }

    /// Writes what follows the index of a function.
    pub fn write_entry(self, out: &mut Vec<u8>, body: Body<'_>, indices: &[u32]) {
        let values = [self.checksum.then(|| body.checksum()), self.attributes.then(|| body.attributes())];
        values.into_iter().flatten().for_each(|value| leb128::write(out, value));
        if self.inlinees {
            leb128::write(out, body.inlinees().count() as u64);
            for (inlinee, inner) in body.inlinees() {
                write_position(out, inlinee.position());
                leb128::write(out, indices[inlinee.name.index()].into());
                self.write_entry(out, inner, indices);
            }
        }
    }
}
