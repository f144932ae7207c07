//! The profiles in a packed file or a pipe, one at a time, with nothing written to disk.

use std::cell::Cell;
use std::collections::HashMap;
use std::io::{self, Read};

use bstr::ByteSlice;
use tar::EntryType;

use super::packing::{BLOCK, Content, Stream, fault, is_packed, too_large};
use crate::error::Error;
use crate::warning::{Warning, WarningKind};

/// The most that may lie between two members: headers, long names and the zeros that end an archive.
const MAX_BETWEEN_MEMBERS: u64 = 16 << 20;

/// How the `._NAME` members start that macOS adds for the attributes of a file.
const APPLE_DOUBLE: &[u8] = b"\x00\x05\x16\x07";

/// Archives that are to be rejected unread, by name, each with the reason.
pub(crate) type Distrusted = HashMap<String, String>;

/// One thing found by an [`Unpacker`].
pub(crate) enum Item {
    /// A profile, which is now in the caller's buffer.
    Loaded,
    /// A profile that is yet to be read, which does not hold up the rest of its archive.
    Unread(Stream),
    Skipped(Warning),
    Rejected(Error),
    /// Damage to a compressed archive, which puts the members that it has given in doubt.
    Suspect(Error),
}

/// A walk through a stream and the archives inside it. It can pass from thread to thread.
pub(crate) struct Unpacker<'a> {
    unopened: Option<(String, Stream)>,
    /// Outermost first.
    archives: Vec<Archive>,
    max_size: u64,
    distrusted: &'a Distrusted,
}

struct Archive {
    name: String,
    stream: Stream,
    has_given: bool,
}

impl<'a> Unpacker<'a> {
    pub fn new(name: String, stream: Stream, max_size: u64, distrusted: &'a Distrusted) -> Self {
        Self { unopened: Some((name, stream)), archives: Vec::new(), max_size, distrusted }
    }

    pub fn is_finished(&self) -> bool {
        self.unopened.is_none() && self.archives.is_empty()
    }

    /// The next item and its name, which for a member is `archive:member`.
    pub fn next(&mut self, buffer: &mut Vec<u8>) -> Option<(String, Item)> {
        loop {
            let found = match self.unopened.take() {
                Some((name, stream)) => self.open(name, stream),
                None => {
                    let archive = self.archives.pop()?;
                    self.advance(archive, buffer)
                }
            };
            if found.is_some() {
                return found;
            }
        }
    }

    fn open(&mut self, name: String, stream: Stream) -> Option<(String, Item)> {
        let item = match (stream.open(), self.distrusted.get(&name)) {
            (Ok(Content::Archive(stream)), None) => {
                self.archives.push(Archive { name, stream, has_given: false });
                return None;
            }
            (Ok(Content::Archive(_)), Some(reason)) => Item::Rejected(Error::malformed(reason)),
            (Ok(Content::Profile(stream)), _) => Item::Unread(stream),
            (Err(error), _) => Item::Rejected(error),
        };
        Some((name, item))
    }

    /// Reads one member, and puts the archive back unless it has ended.
    fn advance(&mut self, mut archive: Archive, buffer: &mut Vec<u8>) -> Option<(String, Item)> {
        let member = match read_member(&mut archive.stream.reader, buffer, self.max_size) {
            Ok(member) => member?,
            Err(error) => return Some(archive.fail(error)),
        };
        let name = format!("{}:{}", archive.name, member.path);
        archive.has_given |= member.item.is_some();
        let found = match member.item {
            Some(Item::Loaded) if is_packed(buffer) => {
                self.unopened = Some((name, archive.stream.member(std::mem::take(buffer))));
                None
            }
            Some(Item::Loaded) if buffer.starts_with(APPLE_DOUBLE) => None,
            item => item.map(|item| (name, item)),
        };
        self.archives.push(archive);
        found
    }
}

impl Archive {
    fn fail(self, error: io::Error) -> (String, Item) {
        // What comes before a cut is sound, but a decompressor notices damage only after it has passed some on.
        let is_damage = error.kind() != io::ErrorKind::UnexpectedEof && error.raw_os_error().is_none();
        let item = match (self.has_given, is_damage && self.stream.inflated) {
            (true, true) => Item::Suspect(fault(error)),
            (true, false) => Item::Rejected(fault(error).context("the rest of the archive is lost")),
            (false, _) => Item::Rejected(fault(error)),
        };
        (self.name, item)
    }
}

struct Member {
    path: String,
    /// Nothing for directories and the like.
    item: Option<Item>,
}

/// Reads up to the end of the next member, or gives nothing at the proper end of the archive.
///
/// tar's iterator borrows its archive and stays on one thread, so each member gets a new one.
fn read_member(reader: &mut dyn Read, buffer: &mut Vec<u8>, max_size: u64) -> io::Result<Option<Member>> {
    let meter = Meter { limit: MAX_BETWEEN_MEMBERS.into(), ..Meter::default() };
    let mut archive = tar::Archive::new(Metered { reader, meter: &meter });
    // Archives may be joined end to end, and reading to the very end verifies the checksum of the compression.
    archive.set_ignore_zeros(true);
    let mut entry = match archive.entries()?.next() {
        Some(Ok(entry)) => entry,
        None if meter.read.get() >= BLOCK as u64 => return Ok(None),
        Some(Err(error)) if !meter.ended.get() => return Err(error),
        _ => return Err(io::ErrorKind::UnexpectedEof.into()),
    };
    let stored = if entry.header().entry_type().is_gnu_sparse() { entry.header().entry_size()? } else { entry.size() };
    let end = meter.read.get().saturating_add(stored.checked_next_multiple_of(BLOCK as u64).unwrap_or(u64::MAX));
    meter.limit.set(u64::MAX);
    let member = Member { path: entry.path_bytes().to_str_lossy().into(), item: load(&mut entry, buffer, max_size)? };
    drop(entry);
    io::copy(&mut archive.into_inner().take(end.saturating_sub(meter.read.get())), &mut io::sink())?;
    if meter.read.get() < end { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(Some(member)) }
}

fn load(entry: &mut tar::Entry<'_, impl Read>, buffer: &mut Vec<u8>, max_size: u64) -> io::Result<Option<Item>> {
    let is_sparse_key = |key: &[u8]| key.starts_with(b"GNU.sparse.");
    // Asking a global header for its extensions would read it, whatever its size.
    let is_pax_sparse = entry.header().entry_type().is_file()
        && entry
            .pax_extensions()?
            .into_iter()
            .flatten()
            .flatten()
            .any(|extension| is_sparse_key(extension.key_bytes()));
    Ok(Some(match entry.header().entry_type() {
        _ if is_pax_sparse => Item::Rejected(Error::unsupported(
            "a sparse member of a pax archive is not read; pack without --sparse, or with --format=gnu",
        )),
        // The oldest format marks a directory by its name alone.
        _ if entry.path_bytes().ends_with(b"/") => return Ok(None),
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse if entry.size() > max_size => {
            Item::Rejected(too_large(max_size))
        }
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
            // Overwriting the member before it spares zeroing the buffer, and only real bytes make it grow.
            buffer.truncate(usize::try_from(entry.size()).unwrap_or(usize::MAX));
            entry.read_exact(buffer)?;
            entry.read_to_end(buffer)?;
            Item::Loaded
        }
        EntryType::Link => Item::Rejected(Error::unsupported(
            "a hard link has no content of its own; make the archive with tar --hard-dereference",
        )),
        EntryType::Symlink => {
            Item::Skipped(Warning::new(WarningKind::Notice, "a symbolic link in an archive is not followed"))
        }
        _ => return Ok(None),
    }))
}

/// What has been read through a [`Metered`], for its owner to see while tar holds the reader.
#[derive(Default)]
struct Meter {
    read: Cell<u64>,
    limit: Cell<u64>,
    ended: Cell<bool>,
}

struct Metered<'a> {
    reader: &'a mut dyn Read,
    meter: &'a Meter,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.meter.read.get() > self.meter.limit.get() {
            return Err(io::Error::other(format!("over {} MiB lie between two members", MAX_BETWEEN_MEMBERS >> 20)));
        }
        let count = self.reader.read(buffer)?;
        self.meter.read.update(|read| read + count as u64);
        self.meter.ended.set(count == 0 && !buffer.is_empty());
        Ok(count)
    }
}
