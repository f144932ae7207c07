//! Loading one profile from a stream: into memory while the budget has room, and otherwise into a temporary file.

use std::io::Read;
use std::ops::Range;

use super::buffer::{StreamBuffer, UNRESERVED_BYTES};
use super::packing::{HEAD_BYTES, fault, is_empty_archive};
use super::settings::{DEFAULT_MAX_INFLATED_SIZE, Ingest};
use crate::diagnostic::{Error, Remedy, Result, Warning, WarningKind};
use crate::profile::{FileFormat, could_be_profile};
use crate::system::{FileBytes, release_pages};

/// The default size limit for a perf recording, which can be far larger than any profile. A recording is read only once
/// from start to end, so a large one goes to a temporary file even if it would fit in memory.
const DEFAULT_MAX_RECORDING_SIZE: u64 = 256 << 30;
const MOST_HELD_OF_RECORDING: usize = 32 << 20;

/// The bytes of a profile that has come out of a stream.
pub(super) enum LoadedProfile {
    /// In this range of the caller's buffer.
    InBuffer(Range<usize>),
    /// In a mapped temporary file.
    OnDisk(Box<FileBytes>),
}

impl LoadedProfile {
    pub fn bytes<'a>(&'a self, buffer: &'a StreamBuffer) -> &'a [u8] {
        match self {
            Self::InBuffer(range) => &buffer.filled()[range.clone()],
            Self::OnDisk(bytes) => bytes,
        }
    }

    /// A warning if the bytes are an empty tar archive. That is all zeros, so it is recognised only once it is loaded.
    pub fn warning_if_empty_archive(&self, buffer: &StreamBuffer) -> Option<Warning> {
        is_empty_archive(self.bytes(buffer)).then(|| Warning::new(WarningKind::Notice, "the archive holds no file"))
    }
}

impl Ingest {
    /// Loads the one profile that `stream` holds.
    pub(super) fn load(&self, stream: &mut dyn Read, buffer: &mut StreamBuffer) -> Result<LoadedProfile> {
        let start = buffer.len();
        buffer.append(stream, HEAD_BYTES).map_err(fault)?;
        self.load_rest(stream, buffer, start)
    }

    /// Like [`Self::load`], for a profile whose first [`HEAD_BYTES`] are already in the buffer, from `start` on.
    pub(super) fn load_rest(
        &self,
        rest: &mut dyn Read,
        buffer: &mut StreamBuffer,
        start: usize,
    ) -> Result<LoadedProfile> {
        let mut has_more = (buffer.len() - start) as u64 == HEAD_BYTES;
        if has_more {
            check_head(&buffer.filled()[start..])?;
        }
        let limit = self.size_limit(&buffer.filled()[start..]);
        let most_held = if is_large_recording(&buffer.filled()[start..]) { MOST_HELD_OF_RECORDING } else { usize::MAX };
        while has_more {
            check_size((buffer.len() - start) as u64, limit)?;
            let step = ((buffer.len() - start) / 8).max(HEAD_BYTES as usize / 4);
            if buffer.len() - start > most_held || !buffer.try_reserve(&self.resources.budget, step) {
                return self.load_to_disk(rest, buffer, start);
            }
            has_more = buffer.append(rest, step as u64).map_err(fault)? == step as u64;
        }
        check_size((buffer.len() - start) as u64, limit)?;
        Ok(LoadedProfile::InBuffer(start..buffer.len()))
    }

    /// Frees the memory of `profile`, which must be the last one in `buffer`, by moving it to a temporary file if it is
    /// large. If it is already in one, its mapped pages are released.
    pub(super) fn move_to_disk_if_large(&self, profile: &mut LoadedProfile, buffer: &mut StreamBuffer) -> Result<()> {
        match profile {
            LoadedProfile::InBuffer(range) if range.end > UNRESERVED_BYTES => {
                *profile = self.load_to_disk(&mut std::io::empty(), buffer, range.start)?;
            }
            LoadedProfile::InBuffer(_) => {}
            LoadedProfile::OnDisk(bytes) => release_pages(bytes),
        }
        Ok(())
    }

    /// Moves what the buffer has from `start` on into a temporary file, and copies the rest after it.
    pub(super) fn load_to_disk(
        &self,
        rest: &mut dyn Read,
        buffer: &mut StreamBuffer,
        start: usize,
    ) -> Result<LoadedProfile> {
        let file = self.resources.budget.temporary_file()?;
        let limit = self.size_limit(&buffer.filled()[start..]);
        let mut size = 0;
        loop {
            let part = &buffer.filled()[start..];
            check_size(size + part.len() as u64, limit)?;
            self.resources.progress.check_cancelled()?;
            file.write_at(part, size)?;
            size += part.len() as u64;
            buffer.truncate(start);
            buffer.free_reserved();
            if buffer.append(rest, HEAD_BYTES / 4).map_err(fault)? == 0 {
                return Ok(LoadedProfile::OnDisk(Box::new(FileBytes::of_temporary(&file, "a temporary file")?)));
            }
        }
    }

    pub(super) fn check_size(&self, size: u64) -> Result<()> {
        check_size(size, self.max_inflated_size)
    }

    /// The most bytes that a profile with this start may have.
    fn size_limit(&self, head: &[u8]) -> u64 {
        let is_default = self.max_inflated_size == DEFAULT_MAX_INFLATED_SIZE;
        if is_default && is_large_recording(head) { DEFAULT_MAX_RECORDING_SIZE } else { self.max_inflated_size }
    }
}

fn is_large_recording(head: &[u8]) -> bool {
    head.len() as u64 >= HEAD_BYTES && matches!(FileFormat::of(head), FileFormat::Recording(_))
}

fn check_size(size: u64, limit: u64) -> Result<()> {
    if size > limit {
        let cause = format_args!("the inflated size is over the limit of {limit} bytes");
        return Err(Error::limit(cause).with_remedy(Remedy::RaiseInflatedSize));
    }
    Ok(())
}

/// Refuses a file whose first bytes match no profile format, so that a large unrelated file is never loaded whole.
pub(super) fn check_head(head: &[u8]) -> Result<()> {
    if could_be_profile(head) { Ok(()) } else { Err(FileFormat::of(head).not_a_profile()) }
}
