//! The profiles in a packed file or a pipe, one at a time.

use std::io::{self, Cursor, Read};
use std::path::Path;

use super::archive::{Archive, Member};
use super::buffer::StreamBuffer;
use super::load::{LoadedProfile, check_head};
use super::packing::{BLOCK, Content, HEAD_BYTES, Stream, fault, is_packed};
use super::settings::Ingest;
use crate::diagnostic::{Error, Result, Warning, shortened};

/// The magic number of the `._NAME` members in which macOS stores the attributes of a file.
const APPLE_DOUBLE: &[u8] = b"\x00\x05\x16\x07";

/// One thing found by an [`Unpacker`].
pub(super) enum Item {
    Loaded(LoadedProfile),
    /// A profile that has not been read yet. It does not depend on its archive, so any thread can read it later.
    Unread(Stream),
    Skipped(Warning),
    Failed(Error),
    /// Damage to a compressed archive, which may also have affected the members that were already passed on.
    Suspect(Error),
}

impl Item {
    fn of(loaded: Result<LoadedProfile>, buffer: &StreamBuffer) -> Self {
        match loaded {
            Ok(profile) => profile.warning_if_empty_archive(buffer).map_or(Self::Loaded(profile), Self::Skipped),
            Err(error) => Self::Failed(error),
        }
    }

    /// Loads the item if it is [`Self::Unread`].
    pub fn load(self, ingest: &Ingest, buffer: &mut StreamBuffer) -> Self {
        match self {
            Self::Unread(mut stream) => Self::of(ingest.load(&mut stream.reader, buffer), buffer),
            other => other,
        }
    }

    /// Whether the item may stand for many bytes that are not in the caller's buffer.
    pub fn may_be_large(&self) -> bool {
        matches!(self, Self::Unread(_) | Self::Loaded(LoadedProfile::OnDisk(_)))
    }
}

/// A walk through a stream and the archives inside it. It can pass from thread to thread.
pub(super) struct Unpacker<'a> {
    unopened: Option<(String, Stream)>,
    /// The nested archives that are open, outermost first.
    archives: Vec<Archive>,
    ingest: &'a Ingest,
    /// How many bytes the last claim unpacked.
    pub last_size: usize,
}

/// Where a stream gets its bytes.
#[derive(Clone, Copy, PartialEq)]
enum Supply {
    Own,
    /// The stream reads from its archive, so it must be read to its end before the next member.
    Archive,
}

impl<'a> Unpacker<'a> {
    pub fn new(name: String, stream: Stream, ingest: &'a Ingest) -> Self {
        Self { unopened: Some((name, stream)), archives: Vec::new(), ingest, last_size: 0 }
    }

    pub fn is_finished(&self) -> bool {
        self.unopened.is_none() && self.archives.is_empty()
    }

    /// The next item and its name, which for a member is `archive:member`.
    pub fn next(&mut self, buffer: &mut StreamBuffer) -> Option<(String, Item)> {
        loop {
            let start = buffer.len();
            let found = match self.unopened.take() {
                Some((name, stream)) => self.open(name, stream, Supply::Own, buffer),
                None if self.archives.is_empty() => return None,
                None => self.advance(buffer),
            };
            // If an archive is broken, that is reported, and not the error that it caused inside a member.
            let broken = self.archives.iter().position(Archive::is_broken);
            let broken = broken.and_then(|depth| self.archives.drain(depth..).next());
            let found = broken.map(|archive| failure(archive, self.ingest)).or(found);
            if !matches!(found, Some((_, Item::Loaded(_)))) {
                buffer.truncate(start);
            }
            if found.is_some() {
                return found;
            }
        }
    }

    fn open(
        &mut self,
        name: String,
        stream: Stream,
        supply: Supply,
        buffer: &mut StreamBuffer,
    ) -> Option<(String, Item)> {
        let item = match (stream.open(&self.ingest.resources.budget), self.ingest.distrusted.get(&name)) {
            (Ok(Content::Archive(stream)), None) => {
                self.archives.push(Archive::new(name, stream));
                return None;
            }
            (Ok(Content::Archive(_)), Some(reason)) => Item::Failed(Error::malformed(reason)),
            (Ok(Content::Profile(stream)), _) if supply == Supply::Archive => {
                Item::Unread(stream).load(self.ingest, buffer)
            }
            (Ok(Content::Profile(stream)), _) => Item::Unread(stream),
            (Err(error), _) => Item::Failed(error),
        };
        Some((name, item))
    }

    /// Reads one member of the innermost archive.
    fn advance(&mut self, buffer: &mut StreamBuffer) -> Option<(String, Item)> {
        let archive = self.archives.last_mut()?;
        let Some((path, member)) = archive.next_member(&|head, size| admit_sparse(self.ingest, head, size)) else {
            self.archives.pop_if(|archive| !archive.is_broken());
            return None;
        };
        let filter = &self.ingest.filter;
        let name = shortened(format!("{}:{path}", archive.name));
        if !filter.takes(Path::new(&path)) {
            return None;
        }
        let had_yielded = std::mem::replace(&mut archive.has_yielded, true);
        let mut content = match member {
            Member::Content(content) => content,
            Member::Skipped(warning) => return Some((name, Item::Skipped(warning))),
            Member::Refused(error) => return Some((name, Item::Failed(error))),
        };
        let start = buffer.len();
        let is_whole = match buffer.append(&mut content, HEAD_BYTES) {
            Ok(size) => size < HEAD_BYTES,
            Err(error) => {
                archive.has_yielded = had_yielded;
                return Some((name, Item::Failed(fault(error))));
            }
        };
        let head = &buffer.filled()[start..];
        if head.starts_with(APPLE_DOUBLE) {
            return None;
        } else if !is_packed(&head[..head.len().min(BLOCK)]) {
            return Some((name, Item::of(self.ingest.load_rest(&mut content, buffer, start), buffer)));
        }
        let head = Cursor::new(head.to_vec());
        buffer.truncate(start);
        let (stream, supply) = if is_whole {
            (archive.inner_stream(head), Supply::Own)
        } else {
            (archive.inner_stream(head.chain(content)), Supply::Archive)
        };
        self.open(name, stream, supply, buffer)
    }
}

fn failure(archive: Archive, ingest: &Ingest) -> (String, Item) {
    let has_yielded = archive.has_yielded;
    let is_compressed = archive.is_compressed();
    let name = archive.name.clone();
    let error = archive.into_failure();
    // The members before a truncation are intact. Other damage is noticed by a decompressor only after it has passed
    // some wrong bytes on.
    let is_cut = error.kind() == io::ErrorKind::UnexpectedEof;
    let error = fault(error);
    let item = match error.fault() {
        crate::Fault::BadInput if has_yielded && (ingest.rejects_cut_archives || (is_compressed && !is_cut)) => {
            Item::Suspect(error)
        }
        _ if has_yielded => Item::Failed(error.context("the rest of the archive is lost")),
        _ => Item::Failed(error),
    };
    (name, item)
}

/// Checks a sparse member by its first bytes and its size, before filling in its holes takes that much memory.
fn admit_sparse(ingest: &Ingest, head: &[u8], size: u64) -> Result<()> {
    ingest.check_size(size)?;
    if size > head.len() as u64 && !is_packed(head) {
        check_head(head)?;
    }
    let budget = &ingest.resources.budget;
    if size > HEAD_BYTES.max(budget.largest_buffer() as u64) {
        return Err(budget.too_small("holding this sparse member", (size as usize).saturating_mul(2)));
    }
    Ok(())
}
