//! The profiles in a packed file or a pipe, one at a time, with nothing written to disk.

use std::collections::HashMap;
use std::io::{self, Cursor, Read};
use std::ops::Range;
use std::path::Path;

use super::archive::{Archive, Member};
use super::buffer::Buffer;
use super::compression::Buffering;
use super::filter::FileFilter;
use super::packing::{BLOCK, Content, SCREENED_BYTES, Stream, fault, is_empty_archive, is_packed};
use crate::diagnostic::{Error, Remedy, Result, Warning, WarningKind, shortened};
use crate::system::{Memory, Share};

/// How the `._NAME` members start that macOS adds for the attributes of a file.
const APPLE_DOUBLE: &[u8] = b"\x00\x05\x16\x07";

/// Archives that are to be rejected unread, by name, each with the reason.
pub(crate) type Distrusted = HashMap<String, String>;

#[derive(Clone, Copy)]
pub(super) struct Rules<'a> {
    pub max_size: u64,
    pub buffering: Buffering,
    pub rejects_cut_archives: bool,
    pub memory: &'a Memory,
    pub could_be_profile: fn(&[u8]) -> bool,
    pub filter: &'a FileFilter,
    pub distrusted: &'a Distrusted,
}

/// One thing found by an [`Unpacker`].
pub(super) enum Item {
    /// A profile, which is now in this range of the caller's buffer.
    Loaded(Range<usize>),
    /// A profile that is yet to be read, which does not hold up the rest of its archive.
    Unread(Stream),
    Skipped(Warning),
    Failed(Error),
    /// Damage to a compressed archive, which puts the members that it has given in doubt.
    Suspect(Error),
}

/// A walk through a stream and the archives inside it. It can pass from thread to thread.
pub(super) struct Unpacker<'a> {
    unopened: Option<(String, Stream)>,
    /// Outermost first.
    archives: Vec<Archive>,
    rules: Rules<'a>,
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
    pub fn new(name: String, stream: Stream, rules: Rules<'a>) -> Self {
        Self { unopened: Some((name, stream)), archives: Vec::new(), rules, last_size: 0 }
    }

    pub fn is_finished(&self) -> bool {
        self.unopened.is_none() && self.archives.is_empty()
    }

    /// The next item and its name, which for a member is `archive:member`.
    pub fn next(&mut self, buffer: &mut Buffer) -> Option<(String, Item)> {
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
            let found = broken.map(|archive| failure(archive, &self.rules)).or(found);
            if !matches!(found, Some((_, Item::Loaded(_)))) {
                buffer.truncate(start);
            }
            if found.is_some() {
                return found;
            }
        }
    }

    fn open(&mut self, name: String, stream: Stream, supply: Supply, buffer: &mut Buffer) -> Option<(String, Item)> {
        let item = match (stream.open(self.rules.buffering), self.rules.distrusted.get(&name)) {
            (Ok(Content::Archive(stream)), None) => {
                self.archives.push(Archive::new(name, stream));
                return None;
            }
            (Ok(Content::Archive(_)), Some(reason)) => Item::Failed(Error::malformed(reason)),
            (Ok(Content::Profile(stream)), _) if supply == Supply::Archive => self.rules.load(stream, buffer),
            (Ok(Content::Profile(stream)), _) => Item::Unread(stream),
            (Err(error), _) => Item::Failed(error),
        };
        Some((name, item))
    }

    /// Reads one member of the innermost archive.
    fn advance(&mut self, buffer: &mut Buffer) -> Option<(String, Item)> {
        let archive = self.archives.last_mut()?;
        let Some((path, member)) = archive.next_member(&|head, size| self.rules.admit_sparse(head, size)) else {
            self.archives.pop_if(|archive| !archive.is_broken());
            return None;
        };
        let filter = self.rules.filter;
        let name = shortened(format!("{}:{path}", archive.name));
        if filter.excludes(Path::new(&path)) || !filter.includes(Path::new(&path)) {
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
            return Some((name, self.rules.load_rest(&mut content, buffer, start)));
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

fn failure(archive: Archive, rules: &Rules<'_>) -> (String, Item) {
    let has_given = archive.has_given;
    let is_compressed = archive.is_compressed();
    let name = archive.name.clone();
    let error = archive.into_failure();
    // What comes before a cut is sound, but a decompressor notices damage only after it has passed some on.
    let is_cut = error.kind() == io::ErrorKind::UnexpectedEof;
    let error = fault(error);
    let item = match error.fault() {
        crate::Fault::BadInput if has_given && (rules.rejects_cut_archives || (is_compressed && !is_cut)) => {
            Item::Suspect(error)
        }
        _ if has_given => Item::Failed(error.context("the rest of the archive is lost")),
        _ => Item::Failed(error),
    };
    (name, item)
}

impl Rules<'_> {
    /// Appends the one profile that `stream` holds to `buffer`.
    pub fn load(&self, mut stream: Stream, buffer: &mut Buffer) -> Item {
        let start = buffer.len();
        match buffer.append(&mut stream.reader, SCREENED_BYTES) {
            Ok(_) => self.load_rest(&mut stream.reader, buffer, start),
            Err(error) => Item::Failed(fault(error)),
        }
    }

    fn load_rest(&self, rest: &mut dyn Read, buffer: &mut Buffer, start: usize) -> Item {
        match self.append_rest(rest, buffer, start) {
            Ok(()) if is_empty_archive(&buffer.filled()[start..]) => {
                Item::Skipped(Warning::new(WarningKind::Notice, "the archive holds no file"))
            }
            Ok(()) => Item::Loaded(start..buffer.len()),
            Err(error) => Item::Failed(error),
        }
    }

    fn append_rest(&self, rest: &mut dyn Read, buffer: &mut Buffer, start: usize) -> Result<()> {
        let head = &buffer.filled()[start..];
        if head.len() as u64 == SCREENED_BYTES {
            self.screen(head)?;
            let most = self.max_size.min(self.memory.share(Share::INPUT) as u64).saturating_add(1);
            buffer.append(rest, most.saturating_sub(SCREENED_BYTES)).map_err(fault)?;
        }
        let mut size = (buffer.len() - start) as u64;
        if size > self.memory.share(Share::INPUT) as u64 {
            // Its whole size tells whether it is too large for any merge, or else what limit it needs.
            let uncounted = self.max_size.saturating_add(1).saturating_sub(size);
            size += io::copy(&mut rest.take(uncounted), &mut io::sink()).map_err(fault)?;
        }
        self.check_size(size)?;
        self.memory.require("holding this profile", size as usize, Share::INPUT)
    }

    /// Judges a sparse member by its start and its size, before its holes are filled in. It is then held twice.
    fn admit_sparse(&self, head: &[u8], size: u64) -> Result<()> {
        self.check_size(size)?;
        if size > head.len() as u64 && !is_packed(head) {
            self.screen(head)?;
        }
        self.memory.require("holding this profile", (size as usize).saturating_mul(2), Share::INPUT)
    }

    fn check_size(&self, size: u64) -> Result<()> {
        if size > self.max_size {
            let cause = format_args!("the inflated size is over the limit of {} bytes", self.max_size);
            return Err(Error::limit(cause).with_remedy(Remedy::RaiseInflatedSize));
        }
        Ok(())
    }

    /// Refuses what starts as no profile does.
    pub fn screen(&self, head: &[u8]) -> Result<()> {
        if (self.could_be_profile)(head) {
            return Ok(());
        }
        Err(Error::malformed("unrecognized instrumentation profile encoding format: not a profile").at_offset(0))
    }
}
