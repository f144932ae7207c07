//! An output of known size, whose parts are written in any order and from any thread.

use std::fs::File;
use std::io::Write;
use std::sync::Mutex;

use super::lock;
use super::positioned::read_at;
use super::shared_file::SharedFile;
use super::temporary::TemporaryFile;
use crate::diagnostic::Result;

const COPY_BUFFER: usize = 256 << 10;
/// More would leave the cache before it is written.
const MOST_QUEUED: u64 = 2 << 20;
/// A small output is written too soon for a queue to be worth its memory.
const QUEUED_PART: u64 = 64;

/// Writes go straight to the system. A mapped output would first have its pages zeroed, and count as our memory.
pub(crate) enum Canvas<'a> {
    File(SharedFile<'a>),
    /// For a small output, or a stream.
    Memory(Mutex<Vec<u8>>),
    /// For a stream that is too large for memory.
    Temporary(TemporaryFile),
}

impl<'a> Canvas<'a> {
    /// Reserves the blocks where that is possible, so that a full disk shows at once and the file is not scattered.
    pub(super) fn on_file(file: &'a File, size: u64, spare_memory: usize) -> Result<Self> {
        #[cfg(target_os = "linux")]
        match rustix::fs::fallocate(file, rustix::fs::FallocateFlags::empty(), 0, size) {
            Err(rustix::io::Errno::OPNOTSUPP | rustix::io::Errno::NOSYS | rustix::io::Errno::INVAL) => {}
            reserved => reserved.map_err(std::io::Error::from)?,
        }
        file.set_len(size)?;
        Ok(Self::File(SharedFile::new(file, spare_memory.min(MOST_QUEUED.min(size / QUEUED_PART) as usize))))
    }

    pub(super) fn in_memory(size: usize) -> Self {
        // Dirty bytes in debug builds expose padding that a writer forgets.
        Self::Memory(vec![if cfg!(debug_assertions) { 0xa5 } else { 0 }; size].into())
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()> {
        match self {
            Self::File(file) => file.write_at(bytes, offset)?,
            Self::Memory(all) => lock(all)[offset as usize..][..bytes.len()].copy_from_slice(bytes),
            Self::Temporary(file) => file.write_at(bytes, offset)?,
        }
        Ok(())
    }

    /// Passes on all of its `size` bytes.
    pub(super) fn copy_to(&self, out: &mut dyn Write, size: u64) -> Result<()> {
        let mut buffer = Vec::new();
        for offset in (0..size).step_by(COPY_BUFFER) {
            buffer.resize((size - offset).min(COPY_BUFFER as u64) as usize, 0);
            match self {
                Self::File(shared) => read_at(shared.file, &mut buffer, offset)?,
                Self::Memory(all) => return Ok(out.write_all(&lock(all))?),
                Self::Temporary(file) => file.read_at(&mut buffer, offset)?,
            }
            out.write_all(&buffer)?;
        }
        Ok(())
    }
}
