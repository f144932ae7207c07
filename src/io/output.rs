//! Where a profile is written: a file that is replaced in one step, or any stream.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::replace::Replacement;
use crate::error::{Error, Result};
use crate::warning::Warning;

/// Below this size one `write` is cheaper than a mapping.
const MAP_FROM: usize = 1 << 20;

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
                let stream = File::options().append(true).open(&path).map_err(Error::from);
                stream.and_then(|mut stream| run(&mut stream)).map_err(|error| name_output(error, &path))
            }
            Target::Path(path) => replace(&path, self.sync, |mut file| run(&mut file)),
        }?;
        Ok(Written { crc32: crc.map(crc32fast::Hasher::finalize), ..written })
    }

    /// Writes `size` bytes that `fill` sets, all of them, in any order.
    pub(crate) fn fill(self, size: usize, fill: impl FnOnce(&mut [u8], Pages) -> Result<()>) -> Result<Written> {
        let path = match &self.target {
            Target::Path(path) if size >= MAP_FROM && !is_special(path) => path,
            _ => return self.produce(|sink| Ok(sink.write_all(&filled(size, fill)?)?)),
        };
        let checksum = |bytes: &[u8]| self.checksum.then(|| crc32fast::hash(bytes));
        let crc32 = replace(path, self.sync, |mut file| {
            let Some(mut map) = mapped::reserve(file, size)? else {
                let bytes = filled(size, fill)?;
                file.write_all(&bytes)?;
                return Ok(checksum(&bytes));
            };
            fill(&mut map, Pages { mapped: true })?;
            Ok(checksum(&map))
        })?;
        Ok(Written { size: size as u64, crc32, ..Written::default() })
    }
}

/// Tells the system how the parts of an output are used, where it is a mapped file.
#[derive(Clone, Copy)]
pub(crate) struct Pages {
    mapped: bool,
}

impl Pages {
    /// Runs `fill` on `part` of the output with its pages faulted in at once, and then lets them
    /// go to the page cache, so that a large output does not add to the memory of the process.
    pub fn fill_part<T>(self, part: &mut [u8], fill: impl FnOnce(&mut [u8]) -> T) -> T {
        if self.mapped { mapped::with_pages(part, fill) } else { fill(part) }
    }
}

/// Formats `parts` pieces of text in parallel and writes them in order, a few at a time.
pub(crate) fn write_in_order(
    out: &mut dyn Write,
    parts: usize,
    format: impl Fn(usize, &mut Vec<u8>) + Sync,
) -> Result<()> {
    let window = (4 * rayon::current_num_threads()).min(64).min(parts).max(1);
    let (mut ready, mut next) = (vec![Vec::new(); window], vec![Vec::new(); window]);
    // Each round writes what the one before it formatted.
    for first in (0..parts + window).step_by(window) {
        rayon::in_place_scope(|scope| {
            for (part, buffer) in (first..parts).zip(&mut next) {
                let format = &format;
                scope.spawn(move |_| format(part, buffer));
            }
            ready.iter_mut().try_for_each(|buffer| out.write_all(buffer).map(|()| buffer.clear()))
        })?;
        std::mem::swap(&mut ready, &mut next);
    }
    Ok(())
}

fn filled(size: usize, fill: impl FnOnce(&mut [u8], Pages) -> Result<()>) -> Result<Vec<u8>> {
    // Dirty bytes in debug builds expose padding that a writer forgets.
    let mut bytes = vec![if cfg!(debug_assertions) { 0xa5 } else { 0 }; size];
    fill(&mut bytes, Pages { mapped: false })?;
    Ok(bytes)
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
        || path.metadata().is_ok_and(|metadata| !metadata.is_file())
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

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod mapped {
    use memmap2::MmapMut;
    use rustix::io::Errno;
    use rustix::mm::{Advice, madvise};

    use super::{File, io};

    /// Maps the file once its blocks are reserved; without that, a full disk would be a SIGBUS.
    pub fn reserve(file: &File, size: usize) -> io::Result<Option<MmapMut>> {
        match rustix::fs::fallocate(file, rustix::fs::FallocateFlags::empty(), 0, size as u64) {
            Err(Errno::OPNOTSUPP | Errno::NOSYS | Errno::INVAL) => return Ok(None),
            result => result?,
        }
        // SAFETY: the file is new and has no name that another process knows, so only this map
        // changes it.
        Ok(unsafe { MmapMut::map_mut(file) }.ok())
    }

    pub fn with_pages<T>(part: &mut [u8], fill: impl FnOnce(&mut [u8]) -> T) -> T {
        advise(part, Advice::LinuxPopulateWrite);
        let value = fill(part);
        advise(part, Advice::LinuxDontNeed);
        value
    }

    fn advise(part: &mut [u8], advice: Advice) {
        let page = rustix::param::page_size();
        let start = part.as_ptr().align_offset(page).min(part.len());
        let whole_pages = &mut part[start..];
        // SAFETY: the pages lie inside `part`, which is borrowed from a shared file mapping.
        // There neither advice changes a byte: dropped pages come back from the page cache.
        // It is only advice, so a kernel that lacks it may refuse.
        _ = unsafe { madvise(whole_pages.as_mut_ptr().cast(), whole_pages.len() / page * page, advice) };
    }
}

/// Without a way to reserve blocks, outputs are built in memory and written.
#[cfg(not(target_os = "linux"))]
mod mapped {
    use super::{File, io};

    pub fn reserve(_: &File, _: usize) -> io::Result<Option<memmap2::MmapMut>> {
        Ok(None)
    }

    pub fn with_pages<T>(part: &mut [u8], fill: impl FnOnce(&mut [u8]) -> T) -> T {
        fill(part)
    }
}
