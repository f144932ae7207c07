//! The profiles in bytes that a caller holds, bare or packed.

use std::io::Cursor;

use super::buffer::StreamBuffer;
use super::load::LoadedProfile;
use super::packing::{BLOCK, Stream, is_packed};
use super::settings::Ingest;
use super::unpack::{Item, Unpacker};
use crate::diagnostic::Result;

/// All the profiles of one piece of data, unpacked, so that they can be checked before any of them is added.
pub(crate) struct Upload<'a> {
    bare: Option<(&'a str, &'a [u8])>,
    unpacked: StreamBuffer,
    members: Vec<(String, LoadedProfile)>,
}

impl<'a> Upload<'a> {
    /// Fails at the first damage. The limit on the size of one inflated profile holds for all of them together.
    pub fn unpack(ingest: &Ingest, name: &'a str, bytes: &'a [u8]) -> Result<Self> {
        let mut upload = Self { bare: None, unpacked: StreamBuffer::default(), members: Vec::new() };
        if !is_packed(bytes) {
            return Ok(Self { bare: Some((name, bytes)), ..upload });
        }
        let budget = &ingest.resources.budget;
        let mut unpacker = Unpacker::new(name.to_owned(), Stream::new(Cursor::new(bytes.to_vec())), ingest);
        let mut size = 0;
        while let Some((member, item)) = unpacker.next(&mut upload.unpacked) {
            ingest.resources.progress.check_cancelled()?;
            match item.load(ingest, &mut upload.unpacked) {
                Item::Loaded(profile) => {
                    size += profile.bytes(&upload.unpacked).len();
                    upload.members.push((member, profile));
                }
                Item::Failed(error) | Item::Suspect(error) => return Err(error.in_file(member)),
                Item::Skipped(_) | Item::Unread(_) => {}
            }
            // Empty members cost memory too, about as much as their headers.
            let headers = upload.members.len().saturating_sub(1) * BLOCK;
            ingest.check_size((size + headers) as u64).map_err(|error| error.in_file(name))?;
            if !upload.unpacked.try_reserve(budget, headers) {
                return Err(budget.too_small("holding this archive", 2 * (size + headers)).in_file(name));
            }
        }
        Ok(upload)
    }

    /// The name and the bytes of each profile.
    pub fn profiles(&self) -> Vec<(&str, &[u8])> {
        let members = self.members.iter().map(|(name, profile)| (name.as_str(), profile.bytes(&self.unpacked)));
        self.bare.into_iter().chain(members).collect()
    }
}
