//! The section of checksums and attributes.

use hashbrown::HashSet;

use super::read_u32;
use super::tables::{Tables, write_position};
use crate::codec::{Cursor, leb128};
use crate::error::Result;
use crate::sample::contents::{Batch, Contents};
use crate::sample::entry::{Body, Entry, Role, check_depth};
use crate::sample::node::Totals;
use crate::sample::tidy::Rule;

/// What each entry of the section has.
#[derive(Clone, Copy)]
pub(super) struct Fields {
    pub checksum: bool,
    pub attributes: bool,
    pub inlinees: bool,
}

impl Fields {
    /// Reads each entry as a further part of its function, one that has no counts.
    pub fn read(self, cursor: &mut Cursor<'_>, tables: &Tables<'_>, contents: &mut Contents) -> Result<()> {
        let known: HashSet<_> = contents.functions.iter().map(|function| function.context.key).collect();
        let mut batch = Batch::new(Rule::Parts, 0);
        while !cursor.is_empty() {
            let (context, start) = (tables.context(cursor.uleb()?, cursor)?, batch.entries.len());
            self.read_entry(cursor, tables, &mut batch, 0)?;
            if known.contains(&context.key) && batch.entries.len() > start {
                batch.close_function(context, Totals::default(), tables.reading.names)?;
            } else {
                batch.entries.truncate(start);
            }
        }
        contents.push(batch);
        Ok(())
    }

    fn read_entry(self, cursor: &mut Cursor<'_>, tables: &Tables<'_>, batch: &mut Batch, depth: usize) -> Result<()> {
        check_depth(depth).map_err(|error| error.at_offset(cursor.offset()))?;
        let checksum = if self.checksum { cursor.uleb()? } else { 0 };
        let attributes = if self.attributes { read_u32(cursor)? } else { 0 };
        batch.entries.extend(Entry::metadata(checksum, attributes.into()));
        for _ in 0..if self.inlinees { cursor.uleb()? } else { 0 } {
            let at = batch.entries.len();
            batch.entries.push(Entry::new(Role::Inlinee, tables.position(cursor)?, tables.name(cursor)?, 0));
            self.read_entry(cursor, tables, batch, depth + 1)?;
            batch.tidier.close_inlinee(&mut batch.entries, at);
        }
        Ok(())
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
