//! The profiles in bytes that a caller holds, bare or packed.

use std::io::Cursor;
use std::ops::Range;

use super::buffer::Buffer;
use super::packing::{BLOCK, Stream, is_packed};
use super::settings::Ingest;
use super::unpack::{Item, Unpacker};
use crate::diagnostic::{Error, Remedy, Result};
use crate::system::Share;

/// All the profiles of one piece of data, unpacked, so that they can be checked before any of them is added.
pub(crate) struct Upload<'a> {
    bare: Option<&'a [u8]>,
    unpacked: Buffer,
    members: Vec<Member>,
}

struct Member {
    name: String,
    range: Range<usize>,
}

impl<'a> Upload<'a> {
    /// Fails at the first damage. The limits on one inflated profile hold for all of them together.
    pub fn unpack(ingest: &Ingest, name: &str, bytes: &'a [u8]) -> Result<Self> {
        if !is_packed(bytes) {
            let members = vec![Member { name: name.to_owned(), range: 0..bytes.len() }];
            return Ok(Self { bare: Some(bytes), unpacked: Buffer::default(), members });
        }
        let rules = ingest.unpacking_rules();
        let mut unpacker = Unpacker::new(name.to_owned(), Stream::new(Cursor::new(bytes.to_vec())), rules);
        let mut unpacked = Buffer::default();
        let mut members = Vec::new();
        while let Some((member, item)) = unpacker.next(&mut unpacked) {
            ingest.progress.check_cancelled()?;
            match if let Item::Unread(stream) = item { rules.load(stream, &mut unpacked) } else { item } {
                Item::Loaded(range) => members.push(Member { name: member, range }),
                Item::Failed(error) | Item::Suspect(error) => return Err(error.in_file(member)),
                Item::Skipped(_) | Item::Unread(_) => {}
            }
            // Empty members cost memory too, about as much as their headers.
            let size = unpacked.len() + members.len().saturating_sub(1) * BLOCK;
            if size as u64 > rules.max_size {
                let cause = format_args!("the inflated size is over the limit of {} bytes", rules.max_size);
                return Err(Error::limit(cause).with_remedy(Remedy::RaiseInflatedSize).in_file(name));
            }
            rules.memory.require("holding this archive", size, Share::INPUT).map_err(|error| error.in_file(name))?;
        }
        Ok(Self { bare: None, unpacked, members })
    }

    /// The name and the bytes of each.
    pub fn profiles(&self) -> impl ExactSizeIterator<Item = (&str, &[u8])> {
        let bytes = self.bare.unwrap_or(self.unpacked.filled());
        self.members.iter().map(move |member| (member.name.as_str(), &bytes[member.range.clone()]))
    }
}
