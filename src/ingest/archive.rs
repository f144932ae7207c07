//! The members of a tar archive, each as a stream, so that an archive inside another is never held whole.

use std::io::{self, BufRead, Cursor, Read};
use std::sync::{Arc, Mutex};

use bstr::ByteSlice;
use tar::EntryType;

use super::packing::{BLOCK, Layers, SCREENED_BYTES, Stream};
use crate::diagnostic::{Error, Warning, WarningKind};
use crate::system::lock;

/// The most that may lie between two members: headers, long names and the zeros that end an archive.
const MAX_BETWEEN_MEMBERS: u64 = 16 << 20;

/// Decides from its first bytes and its size whether a sparse member may be held.
type AdmitSparse<'a> = &'a dyn Fn(&[u8], u64) -> Result<(), Error>;

pub(super) struct Archive {
    pub name: String,
    /// Whether any member has been passed on.
    pub has_given: bool,
    layers: Layers,
    tape: Tape,
}

pub(super) enum Member {
    Content(Box<dyn Read + Send>),
    Skipped(Warning),
    Refused(Error),
}

/// The bytes of an archive, which it shares with the reader of its current member.
#[derive(Clone)]
struct Tape(Arc<Mutex<TapeState>>);

struct TapeState {
    reader: Box<dyn BufRead + Send>,
    position: u64,
    /// Where the next header starts.
    member_end: u64,
    /// Reading past this position fails.
    limit: u64,
    has_ended: bool,
    /// The first failure, which a reader further in may have turned into another.
    failure: Option<io::Error>,
}

impl Archive {
    pub fn new(name: String, Stream { reader, layers, .. }: Stream) -> Self {
        let state = TapeState { reader, position: 0, member_end: 0, limit: 0, has_ended: false, failure: None };
        Self { name, has_given: false, layers, tape: Tape(Arc::new(Mutex::new(state))) }
    }

    /// Whether a decompressor stands between the archive and the bytes that store it.
    pub fn is_compressed(&self) -> bool {
        self.layers.compressed
    }

    pub fn is_broken(&self) -> bool {
        lock(&self.tape.0).failure.is_some()
    }

    pub fn into_failure(self) -> io::Error {
        lock(&self.tape.0).failure.take().unwrap_or(io::ErrorKind::UnexpectedEof.into())
    }

    /// A stream of the content of one of the members.
    pub fn inner_stream(&self, content: impl Read + Send + 'static) -> Stream {
        Stream { layers: Layers { count: self.layers.count + 1, compressed: false }, ..Stream::new(content) }
    }

    /// The next member that stands for a file, with its path. Nothing at the end, or if the archive is now broken.
    pub fn next_member(&mut self, admit: AdmitSparse<'_>) -> Option<(String, Member)> {
        loop {
            match self.read_header(admit) {
                Ok(Some((_, None))) => {}
                Ok(header) => return header.and_then(|(path, member)| Some((path, member?))),
                Err(error) => {
                    lock(&self.tape.0).failure.get_or_insert(error);
                    return None;
                }
            }
        }
    }

    /// tar's iterator borrows its archive and stays on one thread, so each member gets a new one.
    fn read_header(&mut self, admit: AdmitSparse<'_>) -> io::Result<Option<(String, Option<Member>)>> {
        let start = self.tape.pass_member()?;
        let mut archive = tar::Archive::new(self.tape.clone());
        // Archives may be joined end to end, and reading to the very end verifies the checksum of the compression.
        archive.set_ignore_zeros(true);
        let mut entry = match archive.entries()?.next() {
            Some(Ok(entry)) => entry,
            None if lock(&self.tape.0).position - start >= BLOCK as u64 => return Ok(None),
            Some(Err(error)) if !lock(&self.tape.0).has_ended => return Err(error),
            _ => return Err(io::ErrorKind::UnexpectedEof.into()),
        };
        let kind = entry.header().entry_type();
        self.tape.start_member(if kind.is_gnu_sparse() { entry.header().entry_size()? } else { entry.size() });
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
                Member::Content(Box::new(self.tape.clone().take(entry.size())))
            }
            // Only tar's own reader knows where the holes are.
            EntryType::GNUSparse => {
                let mut content = Vec::new();
                entry.by_ref().take(SCREENED_BYTES).read_to_end(&mut content)?;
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

impl Tape {
    fn start_member(&self, stored_size: u64) {
        let mut tape = lock(&self.0);
        let padded = stored_size.checked_next_multiple_of(BLOCK as u64).unwrap_or(u64::MAX);
        tape.member_end = tape.position.saturating_add(padded);
        tape.limit = u64::MAX;
    }

    /// Skips what is left of the current member, and says where that leads.
    fn pass_member(&mut self) -> io::Result<u64> {
        let left = {
            let tape = lock(&self.0);
            tape.member_end.saturating_sub(tape.position)
        };
        io::copy(&mut self.by_ref().take(left), &mut io::sink())?;
        let mut tape = lock(&self.0);
        tape.limit = tape.position + MAX_BETWEEN_MEMBERS;
        Ok(tape.position)
    }
}

impl Read for Tape {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let tape = &mut *lock(&self.0);
        let failure = match tape.reader.read(buffer) {
            Ok(_) if tape.position > tape.limit => {
                io::Error::other(format!("over {} MiB lie between two members", MAX_BETWEEN_MEMBERS >> 20))
            }
            Ok(0) if !buffer.is_empty() && tape.position < tape.member_end => io::ErrorKind::UnexpectedEof.into(),
            Ok(count) => {
                tape.position += count as u64;
                tape.has_ended = count == 0 && !buffer.is_empty();
                return Ok(count);
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Err(error),
            Err(error) => error,
        };
        Err(tape.failure.get_or_insert(failure).kind().into())
    }
}
