//! The profiles in a packed file or a pipe, one at a time.

use std::io::{self, Cursor, Read};
use std::path::Path;

use super::archive::{Archive, Member};
use super::buffer::StreamBuffer;
use super::load::{LoadedProfile, screen};
use super::packing::{BLOCK, Content, SCREENED_BYTES, Stream, fault, is_packed};
use super::settings::Ingest;
use crate::diagnostic::{Error, Result, Warning, shortened};

/// How the `._NAME` members start that macOS adds for the attributes of a file.
const APPLE_DOUBLE: &[u8] = b"\x00\x05\x16\x07";

/// One thing found by an [`Unpacker`].
pub(super) enum Item {
    Loaded(LoadedProfile),
    /// A profile that is yet to be read, which does not hold up the rest of its archive.
    Unread(Stream),
    Skipped(Warning),
    Failed(Error),
    /// Damage to a compressed archive, which puts the members that it has given in doubt.
    Suspect(Error),
}

impl Item {
    fn of(loaded: Result<LoadedProfile>, buffer: &StreamBuffer) -> Self {
        match loaded {
            Ok(profile) => profile.warning_if_empty_archive(buffer).map_or(Self::Loaded(profile), Self::Skipped),
            Err(error) => Self::Failed(error),
        }
    }

    /// Reads it if it is unread.
    pub fn load(self, ingest: &Ingest, buffer: &mut StreamBuffer) -> Self {
        match self {
            Self::Unread(mut stream) => Self::of(ingest.load(&mut stream.reader, buffer), buffer),
            other => other,
        }
    }

    /// Whether it holds more than the caller's buffer shows.
    pub fn may_be_large(&self) -> bool {
        matches!(self, Self::Unread(_) | Self::Loaded(LoadedProfile::OnDisk(_)))
    }
}

/// A walk through a stream and the archives inside it. It can pass from thread to thread.
pub(super) struct Unpacker<'a> {
    unopened: Option<(String, Stream)>,
    /// Outermost first.
    archives: Vec<Archive>,
    ingest: &'a Ingest,
    /// How many bytes the last claim took from it.
    pub last_size: usize,
}

/// Where a stream gets its bytes.
#[derive(Clone, Copy, PartialEq)]
enum Supply {
    Own,
    /// From its archive, which cannot go on before the stream has been read.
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
            // What goes wrong inside a member of a broken archive is only a consequence.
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
        let had_given = std::mem::replace(&mut archive.has_given, true);
        let mut content = match member {
            Member::Content(content) => content,
            Member::Skipped(warning) => return Some((name, Item::Skipped(warning))),
            Member::Refused(error) => return Some((name, Item::Failed(error))),
        };
        let start = buffer.len();
        let is_whole = match buffer.append(&mut content, SCREENED_BYTES) {
            Ok(size) => size < SCREENED_BYTES,
            Err(error) => {
                archive.has_given = had_given;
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
    let has_given = archive.has_given;
    let is_compressed = archive.is_compressed();
    let name = archive.name.clone();
    let error = archive.into_failure();
    // What comes before a cut is sound, but a decompressor notices damage only after it has passed some on.
    let is_cut = error.kind() == io::ErrorKind::UnexpectedEof;
    let error = fault(error);
    let item = match error.fault() {
        crate::Fault::BadInput if has_given && (ingest.rejects_cut_archives || (is_compressed && !is_cut)) => {
            Item::Suspect(error)
        }
        _ if has_given => Item::Failed(error.context("the rest of the archive is lost")),
        _ => Item::Failed(error),
    };
    (name, item)
}

/// Judges a sparse member by its start and its size, before its holes are filled in, which takes its size in memory.
fn admit_sparse(ingest: &Ingest, head: &[u8], size: u64) -> Result<()> {
    ingest.check_size(size)?;
    if size > head.len() as u64 && !is_packed(head) {
        screen(head)?;
    }
    let budget = &ingest.resources.budget;
    if size > SCREENED_BYTES.max(budget.largest_buffer() as u64) {
        return Err(budget.too_small("holding this sparse member", (size as usize).saturating_mul(2)));
    }
    Ok(())
}
