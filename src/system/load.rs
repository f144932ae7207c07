//! Getting the bytes of a file: small files are read into a reused buffer, large ones are mapped.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek};
use std::ops::{Deref, Range};
use std::path::Path;

use super::budget::Budget;
use super::mapping::{InputMap, has_changed};
use super::temporary::TemporaryFile;
use crate::diagnostic::{Error, ErrorKind, Fault, Result};

/// Below this size, a copy into a warm buffer costs no more than setting up page tables.
pub(crate) const MAP_FROM: u64 = 2 << 20;

/// Some AMD processors copy three times slower to just past a page boundary, which is where a large allocation starts.
const READ_ALIGNMENT: usize = 64;

/// Loads one file after another.
#[derive(Default)]
pub(crate) struct Loader {
    buffer: Vec<u8>,
}

impl Loader {
    /// Calls `work` with the content of `path`, which may be a pipe. Errors name the file.
    ///
    /// If a mapped file changes under `work`, the result is [`ErrorKind::Changed`] where it was a success.
    pub fn with_file<T>(&mut self, path: &Path, work: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let (file, metadata) = open(path).map_err(|error| Error::io(path, error))?;
        self.with_open(&file, &metadata, &path.to_string_lossy(), work)
    }

    /// The same for a file that is open already, which errors call `name`.
    pub fn with_open<T>(
        &mut self,
        file: &File,
        metadata: &Metadata,
        name: &str,
        work: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<T> {
        let bytes = FileBytes::load(file, metadata, name, std::mem::take(&mut self.buffer))?;
        let result = match (work(&bytes), bytes.check_unchanged()) {
            (result, Ok(())) => result,
            (Ok(_), Err(changed)) => Err(changed),
            (Err(_), Err(failure)) if failure.kind() == ErrorKind::Io => Err(failure),
            (Err(error), _) if error.fault() == Fault::System => Err(error),
            // Nothing of it counts, so it can be left out, or read again once its writer has finished.
            (Err(_), Err(changed)) => Err(Error::malformed(changed.message()).with_fault(Fault::Unavailable)),
        };
        self.buffer = bytes.buffer;
        result.map_err(|error| error.in_file(name))
    }
}

/// Opens whatever `path` names, and says what that is.
pub(crate) fn open(path: &Path) -> io::Result<(File, Metadata)> {
    super::refuse_url(path)?;
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    Ok((file, metadata))
}

/// The content of a file, for as long as it is needed.
pub(crate) struct FileBytes {
    /// It keeps the length of the largest file so far, so that no byte is zeroed twice.
    buffer: Vec<u8>,
    content: Range<usize>,
    map: Option<(InputMap, String)>,
}

impl FileBytes {
    pub fn open(path: &Path) -> Result<Self> {
        let (file, metadata) = open(path).map_err(|error| Error::io(path, error))?;
        Self::load(&file, &metadata, &path.to_string_lossy(), Vec::new())
    }

    fn load(file: &File, metadata: &Metadata, name: &str, mut buffer: Vec<u8>) -> Result<Self> {
        if metadata.is_file()
            && metadata.len() >= MAP_FROM
            && let Some(map) = InputMap::new(file, metadata)
        {
            return Ok(Self { buffer, content: 0..0, map: Some((map, name.to_owned())) });
        }
        let content = read(file, metadata, &mut buffer).map_err(|error| Error::from(error).in_file(name))?;
        Ok(Self { buffer, content, map: None })
    }

    /// Maps a temporary file that has been written whole.
    pub fn of_temporary(file: &TemporaryFile, name: &str) -> Result<Self> {
        Self::load(file.file(), &file.file().metadata()?, name, Vec::new())
    }

    /// A copy of a file that no later change of it can reach. A large one goes to a temporary file.
    pub fn snapshot(path: &Path, budget: &Budget) -> Result<Self> {
        let name = path.to_string_lossy();
        let copy = || {
            let (mut file, metadata) = open(path)?;
            let bytes = if metadata.is_file() && metadata.len() <= MAP_FROM.max(budget.largest_buffer() as u64) {
                let mut buffer = Vec::new();
                let content = read(&file, &metadata, &mut buffer)?;
                Self { buffer, content, map: None }
            } else {
                let temporary = budget.temporary_file()?;
                io::copy(&mut file, &mut temporary.file())?;
                temporary.file().rewind()?;
                Self::of_temporary(&temporary, &name)?
            };
            if metadata.is_file() && has_changed(&file, &metadata) { Err(changed()) } else { Ok(bytes) }
        };
        copy().map_err(|error: Error| error.in_file(&name))
    }

    /// Fails if the bytes are mapped, and the file has since been cut or rewritten, or a page could not be read.
    pub fn check_unchanged(&self) -> Result<()> {
        match &self.map {
            Some((map, name)) if map.changed() => Err(changed().in_file(name)),
            Some((map, name)) if map.has_faulted() => {
                let cause = io::Error::other("input/output error: a part of the file could not be read from its disk");
                Err(Error::from(cause).in_file(name))
            }
            _ => Ok(()),
        }
    }
}

fn changed() -> Error {
    Error::new(ErrorKind::Changed, "the file changed while it was being read; run again once its writer has finished")
}

impl AsRef<[u8]> for FileBytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Deref for FileBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.map.as_ref().map_or(&self.buffer[self.content.clone()], |(map, _)| map.bytes())
    }
}

/// Reads a file into `buffer` and returns where it lies, as a rule in one system call.
fn read(mut file: &File, metadata: &Metadata, buffer: &mut Vec<u8>) -> io::Result<Range<usize>> {
    let mut start = 0;
    let mut size = 0;
    if metadata.is_file() {
        // The buffer is a byte larger than the file, so a read that does not fill it has reached the end.
        let room = usize::try_from(metadata.len()).unwrap_or(usize::MAX).saturating_add(1);
        let missing = room.saturating_add(READ_ALIGNMENT).saturating_sub(buffer.len());
        buffer.try_reserve_exact(missing)?;
        buffer.resize(buffer.len() + missing, 0);
        start = buffer.as_ptr().addr().wrapping_neg() % READ_ALIGNMENT;
        size = file.read(&mut buffer[start..][..room])?;
        if size + 1 == room {
            return Ok(start..start + size);
        }
    }
    buffer.truncate(start + size);
    file.read_to_end(buffer)?;
    Ok(start..buffer.len())
}

/// Whether a path could not be resolved because its symbolic links go round in a circle.
pub(crate) fn is_link_cycle(error: &io::Error) -> bool {
    #[cfg(unix)]
    let code = Some(libc::ELOOP);
    // This is `ERROR_CANT_RESOLVE_FILENAME`.
    #[cfg(not(unix))]
    let code = Some(1921);
    error.raw_os_error() == code
}
