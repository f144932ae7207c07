//! The members of a tar archive, each as a stream, so that an archive inside another is never held whole.

use std::io::{self, BufRead, Cursor, Read};
use std::sync::{Arc, Mutex};

use bstr::ByteSlice;
use tar::EntryType;

use super::packing::{BLOCK, HEAD_BYTES, Layers, Stream};
use crate::diagnostic::{Error, Warning, WarningKind};
use crate::system::lock;

/// The most that may lie between two members: headers, long names and the zeros that end an archive.
const MAX_BETWEEN_MEMBERS: u64 = 16 << 20;

/// Checks a sparse member, given its first bytes and its full size, before it is expanded in memory.
type AdmitSparse<'a> = &'a dyn Fn(&[u8], u64) -> Result<(), Error>;

/// A tar archive that is read once, from start to end.
pub(super) struct Archive {
    pub name: String,
    /// Whether any member has been passed to the caller yet.
    pub has_yielded: bool,
    layers: Layers,
    reader: ArchiveReader,
}

pub(super) enum Member {
    Content(Box<dyn Read + Send>),
    Skipped(Warning),
    Refused(Error),
}

/// The stream of an archive's bytes. The archive and the reader of its current member each hold a clone.
#[derive(Clone)]
struct ArchiveReader(Arc<Mutex<ReaderState>>);

struct ReaderState {
    reader: Box<dyn BufRead + Send>,
    position: u64,
    /// Where the next header starts.
    member_end: u64,
    /// Reading past this position fails.
    limit: u64,
    has_ended: bool,
    /// The first read error. It is kept because the tar crate or a member's decoder may replace it with its own.
    failure: Option<io::Error>,
}

impl Archive {
    pub fn new(name: String, Stream { reader, layers, .. }: Stream) -> Self {
        let state = ReaderState { reader, position: 0, member_end: 0, limit: 0, has_ended: false, failure: None };
        Self { name, has_yielded: false, layers, reader: ArchiveReader(Arc::new(Mutex::new(state))) }
    }

    /// Whether the archive is read through a decompressor.
    pub fn is_compressed(&self) -> bool {
        self.layers.compressed
    }

    pub fn is_broken(&self) -> bool {
        lock(&self.reader.0).failure.is_some()
    }

    pub fn into_failure(self) -> io::Error {
        lock(&self.reader.0).failure.take().unwrap_or(io::ErrorKind::UnexpectedEof.into())
    }

    /// A stream of the content of one of the members.
    pub fn inner_stream(&self, content: impl Read + Send + 'static) -> Stream {
        Stream { layers: Layers { count: self.layers.count + 1, compressed: false }, ..Stream::new(content) }
    }

    /// The path and content of the next file. Returns `None` at the end, and also on an error, which
    /// [`Self::is_broken`] then reports.
    pub fn next_member(&mut self, admit: AdmitSparse<'_>) -> Option<(String, Member)> {
        loop {
            match self.read_header(admit) {
                Ok(Some((_, None))) => {}
                Ok(header) => return header.and_then(|(path, member)| Some((path, member?))),
                Err(error) => {
                    lock(&self.reader.0).failure.get_or_insert(error);
                    return None;
                }
            }
        }
    }

    /// Reads the header of the next member. The inner `None` stands for a member that is no file, such as a directory.
    ///
    /// The tar crate's iterator borrows its archive and cannot move between threads, so each member gets a new one.
    fn read_header(&mut self, admit: AdmitSparse<'_>) -> io::Result<Option<(String, Option<Member>)>> {
        let start = self.reader.skip_member()?;
        let mut archive = tar::Archive::new(self.reader.clone());
        // Archives may be joined end to end, and reading to the very end verifies the checksum of the compression.
        archive.set_ignore_zeros(true);
        let mut entry = match archive.entries()?.next() {
            Some(Ok(entry)) => entry,
            None if lock(&self.reader.0).position - start >= BLOCK as u64 => return Ok(None),
            Some(Err(error)) if !lock(&self.reader.0).has_ended => return Err(error),
            _ => return Err(io::ErrorKind::UnexpectedEof.into()),
        };
        let kind = entry.header().entry_type();
        self.reader.start_member(if kind.is_gnu_sparse() { entry.header().entry_size()? } else { entry.size() });
        let path = entry.path_bytes().to_str_lossy().into_owned();
        let is_sparse = |extension: tar::PaxExtension<'_>| extension.key_bytes().starts_with(b"GNU.sparse.");
        // Asking a global header for its extensions would read it, whatever its size.
        let is_pax_sparse = kind.is_file() && entry.pax_extensions()?.into_iter().flatten().flatten().any(is_sparse);
        let member = match kind {
            _ if is_pax_sparse => Member::Refused(Error::unsupported(
                "a sparse member of a pax archive is not read; pack without --sparse, or with --format=gnu",
            )),
            // The oldest format marks a directory by its name alone.
            _ if path.ends_with('/') => return Ok(Some((path, None))),
            EntryType::Regular | EntryType::Continuous => {
                Member::Content(Box::new(self.reader.clone().take(entry.size())))
            }
            // Only tar's own reader knows where the holes are.
            EntryType::GNUSparse => {
                let mut content = Vec::new();
                entry.by_ref().take(HEAD_BYTES).read_to_end(&mut content)?;
                match admit(&content, entry.size()) {
                    Ok(()) => {
                        entry.read_to_end(&mut content).map(|_| Member::Content(Box::new(Cursor::new(content))))?
                    }
                    Err(error) => Member::Refused(error),
                }
            }
            EntryType::Link => Member::Refused(Error::unsupported(
                "a hard link has no content of its own; make the archive with tar --hard-dereference",
            )),
            EntryType::Symlink => {
                Member::Skipped(Warning::new(WarningKind::Notice, "a symbolic link in an archive is not followed"))
            }
            _ => return Ok(Some((path, None))),
        };
        Ok(Some((path, Some(member))))
    }
}

impl ArchiveReader {
    fn start_member(&self, stored_size: u64) {
        let mut state = lock(&self.0);
        let padded = stored_size.checked_next_multiple_of(BLOCK as u64).unwrap_or(u64::MAX);
        state.member_end = state.position.saturating_add(padded);
        state.limit = u64::MAX;
    }

    /// Skips what is left of the current member, and returns the position of the next header.
    fn skip_member(&mut self) -> io::Result<u64> {
        let left = {
            let state = lock(&self.0);
            state.member_end.saturating_sub(state.position)
        };
        io::copy(&mut self.by_ref().take(left), &mut io::sink())?;
        let mut state = lock(&self.0);
        state.limit = state.position + MAX_BETWEEN_MEMBERS;
        Ok(state.position)
    }
}

impl Read for ArchiveReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let state = &mut *lock(&self.0);
        let failure = match state.reader.read(buffer) {
            Ok(_) if state.position > state.limit => {
                io::Error::other(format!("over {} MiB lie between two members", MAX_BETWEEN_MEMBERS >> 20))
            }
            Ok(0) if !buffer.is_empty() && state.position < state.member_end => io::ErrorKind::UnexpectedEof.into(),
            Ok(count) => {
                state.position += count as u64;
                state.has_ended = count == 0 && !buffer.is_empty();
                return Ok(count);
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Err(error),
            Err(error) => error,
        };
        Err(state.failure.get_or_insert(failure).kind().into())
    }
}
