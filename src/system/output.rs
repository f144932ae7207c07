//! Where a profile is written: a file that is replaced in one step, or any stream.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Component, Path, PathBuf, Prefix};

use super::budget::{Budget, Priority};
use super::replace::Replacement;
use super::sized::{Region, SizedOutput, WINDOW_BYTES};
use crate::diagnostic::{Error, Result, Warning};

/// Below this size, one `write` from the heap is cheaper than reserving blocks and setting up a mapping.
const MAPPED_FROM: u64 = 512 << 10;
/// A window straddles two huge pages, and a thread may have a small second window open, such as that of a table.
const HUGE_PAGES_PER_THREAD: usize = 3;

/// The destination of a profile.
pub struct Output<'a> {
    target: Target<'a>,
    sync: bool,
    checksum: bool,
}

enum Target<'a> {
    Path(PathBuf),
    Stream(Box<dyn Write + 'a>),
}

/// What a write did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Written {
    /// Bytes written.
    pub size: u64,
    /// Their CRC-32, if [`Output::checksum`] asked for it.
    pub crc32: Option<u32>,
    /// What the output could not carry, and other findings.
    pub warnings: Vec<Warning>,
    /// With a function filter: how many functions it dropped, and how many there were.
    pub filtered: Option<(u64, u64)>,
}

impl<'a> Output<'a> {
    /// A file. It is written beside `path` and renamed, so a failure leaves the old one whole.
    ///
    /// A symbolic link is followed; a device or pipe is written in place.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { target: Target::Path(path.into()), sync: false, checksum: false }
    }

    /// A stream, such as standard output or a `&mut Vec<u8>`. It need not be seekable.
    pub fn stream(writer: impl Write + 'a) -> Self {
        Self { target: Target::Stream(Box::new(writer)), sync: false, checksum: false }
    }

    /// Whether a file is flushed to disk before it takes the place of the old one.
    pub fn sync(self, sync: bool) -> Self {
        Self { sync, ..self }
    }

    /// Whether [`Written::crc32`] is computed.
    pub fn checksum(self, checksum: bool) -> Self {
        Self { checksum, ..self }
    }

    /// Fails now if the file cannot be made, which spares a long merge that would end that way.
    pub(crate) fn check(&self) -> Result<()> {
        match &self.target {
            Target::Path(path) if path.is_dir() => Err(Error::io(path, io::ErrorKind::IsADirectory.into())),
            Target::Path(path) if !is_special(path) => {
                Replacement::new(path).map(drop).map_err(|error| name_output(error, path))
            }
            _ => Ok(()),
        }
    }

    /// Writes what `produce` writes, through a buffer.
    pub(crate) fn produce(self, produce: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Written> {
        let mut written = Written::default();
        let mut crc = self.checksum.then(crc32fast::Hasher::new);
        let run = |sink: &mut dyn Write| -> Result<()> {
            let mut buffered =
                BufWriter::with_capacity(1 << 16, Measured { sink, size: &mut written.size, crc: &mut crc });
            produce(&mut buffered)?;
            Ok(buffered.flush()?)
        };
        match self.target {
            Target::Stream(mut stream) => run(&mut stream),
            Target::Path(path) if is_special(&path) => {
                let stream = File::options().write(true).append(cfg!(unix)).open(&path).map_err(Error::from);
                stream.and_then(|mut stream| run(&mut stream)).map_err(|error| name_output(error, &path))
            }
            Target::Path(path) => replace(&path, self.sync, |mut file| run(&mut file)),
        }?;
        Ok(Written { crc32: crc.map(crc32fast::Hasher::finalize), ..written })
    }

    /// Writes `size` bytes, all of which `writer` fills in the region that it is given. It may be called twice.
    pub(crate) fn fill(self, size: u64, budget: &Budget, writer: impl Fn(Region<'_>) -> Result<()>) -> Result<Written> {
        let is_large = size >= MAPPED_FROM;
        let huge_pages = HUGE_PAGES_PER_THREAD * WINDOW_BYTES * rayon::current_num_threads();
        let huge_pages = if is_large && huge_pages <= budget.largest_buffer() {
            budget.try_reserve(Priority::Cache, huge_pages)
        } else {
            None
        };
        let output = SizedOutput {
            size,
            wants_checksum: self.checksum,
            affords_huge_pages: huge_pages.is_some(),
            writer: &writer,
        };
        if let Some(path) = self.replaced_file().filter(|_| is_large) {
            let crc32 = replace(path, self.sync, |file| output.fill_file(file))?;
            return Ok(Written { size, crc32, ..Written::default() });
        }

        let length = usize::try_from(size).unwrap_or(usize::MAX);
        let fits_buffer = !is_large || length <= budget.largest_buffer();
        let reservation = if fits_buffer { budget.try_reserve(Priority::Work, length) } else { None };
        let stream = self.checksum(false);
        if reservation.is_some() {
            let mut bytes = vec![0; length];
            let crc32 = output.fill_memory(&mut bytes)?;
            Ok(Written { crc32, ..stream.produce(|out| Ok(out.write_all(&bytes)?))? })
        } else {
            let file = budget.temporary_file()?;
            let crc32 = output.fill_temporary(&file)?;
            Ok(Written { crc32, ..stream.produce(|out| file.copy_to(out, size))? })
        }
    }

    /// The regular file whose place the output takes, if it goes to one.
    pub(crate) fn replaced_file(&self) -> Option<&Path> {
        match &self.target {
            Target::Path(path) if !is_special(path) => Some(path),
            _ => None,
        }
    }
}

fn replace<T>(path: &Path, sync: bool, write: impl FnOnce(&File) -> Result<T>) -> Result<T> {
    let run = || {
        let replacement = Replacement::new(path)?;
        let value = write(&replacement.file)?;
        replacement.commit(sync)?;
        Ok(value)
    };
    run().map_err(|error| name_output(error, path))
}

/// Failures of the system are about the output; others keep their own subject.
fn name_output(error: Error, path: &Path) -> Error {
    if error.io_kind().is_some() { error.in_file(path.display()) } else { error }
}

/// Whether renaming over `path` would miss what it stands for: a device, a pipe or an open file.
fn is_special(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|prefix| path.starts_with(prefix))
        || (cfg!(windows) && is_windows_device(path))
        || path.metadata().is_ok_and(|metadata| !metadata.is_file())
}

/// Windows resolves `NUL` and its like to `\\.\NUL`, where its pipes are too. A file may also be spelled `\\.\C:\file`.
fn is_windows_device(path: &Path) -> bool {
    std::path::absolute(path).is_ok_and(|path| match path.components().next() {
        Some(Component::Prefix(prefix)) => {
            matches!(prefix.kind(), Prefix::DeviceNS(device) if !device.as_encoded_bytes().ends_with(b":"))
        }
        _ => false,
    })
}

struct Measured<'a> {
    sink: &'a mut dyn Write,
    size: &'a mut u64,
    crc: &'a mut Option<crc32fast::Hasher>,
}

impl Write for Measured<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.sink.write(bytes)?;
        *self.size += count as u64;
        if let Some(crc) = self.crc {
            crc.update(&bytes[..count]);
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}
