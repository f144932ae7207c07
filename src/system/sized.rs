//! An output of known size, which threads fill in place through disjoint regions.
//!
//! A writer gets one [`Region`] for the whole output, and splits it into windows. For a file, a window is a slice of a
//! shared mapping, so the writer's stores go straight into the page cache. The pages of a window are released when it
//! is full, which keeps resident memory at a few windows however large the output is.

use std::fs::File;
use std::ops::Range;
use std::sync::Mutex;

use super::mapping::{self, OutputMap};
use super::positioned::write_at;
use super::sync::{into_inner, lock};
use super::temporary::TemporaryFile;
use crate::diagnostic::Result;

/// The size of window to aim for, which is that of a huge page. Filling 230 MB on ext4 in windows of this size took
/// 38 ms, and in scattered stretches of 57 kB it took 111 ms.
pub(crate) const WINDOW_BYTES: usize = 2 << 20;

/// A part of the output that no other region overlaps. All of it must be filled.
pub(crate) struct Region<'a> {
    range: Range<u64>,
    destination: Destination<'a>,
    checksums: Option<&'a Checksums>,
}

enum Destination<'a> {
    /// The bytes of this region, in a mapping or on the heap.
    InPlace(&'a mut [u8]),
    /// The fallback for a file that cannot be mapped. Each window is built in a buffer and then written.
    File(&'a File),
    /// The same for a stream that is too large for memory.
    Temporary(&'a TemporaryFile),
}

/// The CRC-32 of each filled window, with its offset.
#[derive(Default)]
struct Checksums(Mutex<Vec<(u64, crc32fast::Hasher)>>);

impl Region<'_> {
    /// Its offsets in the output.
    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    /// Splits off the part of the region that lies before the offset `end` of the output.
    pub fn split_until(&mut self, end: u64) -> Self {
        let range = self.range.start..end;
        self.range.start = end;
        let destination = match &mut self.destination {
            Destination::InPlace(bytes) => {
                let (front, back) = std::mem::take(bytes).split_at_mut((range.end - range.start) as usize);
                *bytes = back;
                Destination::InPlace(front)
            }
            Destination::File(file) => Destination::File(file),
            Destination::Temporary(file) => Destination::Temporary(file),
        };
        Self { range, destination, checksums: self.checksums }
    }

    /// Lets `fill` set every byte of the region, which should not be much larger than [`WINDOW_BYTES`].
    pub fn fill(self, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
        let Self { range, destination, checksums } = self;
        let fill = |window: &mut [u8]| -> Result<()> {
            // In debug builds the window is filled with garbage first, which exposes any padding that a writer forgets.
            if cfg!(debug_assertions) {
                window.fill(0xa5);
            }
            fill(window)?;
            if let Some(checksums) = checksums {
                let mut crc = crc32fast::Hasher::new();
                crc.update(window);
                lock(&checksums.0).push((range.start, crc));
            }
            Ok(())
        };
        let mut buffer = Vec::new();
        match destination {
            Destination::InPlace(window) => {
                mapping::prepare_pages(window);
                fill(window)?;
                mapping::release_pages(window);
                Ok(())
            }
            Destination::File(file) => {
                buffer.resize((range.end - range.start) as usize, 0);
                fill(&mut buffer)?;
                Ok(write_at(file, &buffer, range.start)?)
            }
            Destination::Temporary(file) => {
                buffer.resize((range.end - range.start) as usize, 0);
                fill(&mut buffer)?;
                file.write_at(&buffer, range.start)
            }
        }
    }

    /// Fills the region with bytes that exist already, one window at a time.
    pub fn copy_from(mut self, bytes: &[u8]) -> Result<()> {
        assert_eq!(bytes.len() as u64, self.range.end - self.range.start, "sizing and writing disagree");
        for part in bytes.chunks(WINDOW_BYTES) {
            self.split_until(self.range.start + part.len() as u64).fill(|window| {
                window.copy_from_slice(part);
                Ok(())
            })?;
        }
        Ok(())
    }
}

/// The size of an output, and the writer that fills it.
pub(super) struct SizedOutput<'a> {
    pub size: u64,
    pub wants_checksum: bool,
    /// Whether the memory limit has room for huge pages, of which each thread touches a few at a time.
    pub affords_huge_pages: bool,
    /// Fills the output. It may be called a second time, and must then give the same bytes.
    pub writer: &'a dyn Fn(Region<'_>) -> Result<()>,
}

impl SizedOutput<'_> {
    /// Fills an empty file. Like its siblings, it returns the CRC-32 if that is wanted.
    pub fn fill_file(&self, file: &File) -> Result<Option<u32>> {
        let is_reserved = mapping::reserve_blocks(file, self.size)?;
        file.set_len(self.size)?;
        if is_reserved && let Some(mut map) = OutputMap::new(file, self.affords_huge_pages) {
            let filled = self.fill_memory(map.bytes_mut());
            // A file system that copies on write can run out of space in spite of the reservation. A store into the
            // mapping cannot say why it failed, so the plain writes below either succeed or name the cause.
            if !map.has_faulted() {
                return filled;
            }
        }
        self.fill(Destination::File(file))
    }

    pub fn fill_memory(&self, bytes: &mut [u8]) -> Result<Option<u32>> {
        self.fill(Destination::InPlace(bytes))
    }

    pub fn fill_temporary(&self, file: &TemporaryFile) -> Result<Option<u32>> {
        self.fill(Destination::Temporary(file))
    }

    fn fill(&self, destination: Destination<'_>) -> Result<Option<u32>> {
        let checksums = self.wants_checksum.then(Checksums::default);
        (self.writer)(Region { range: 0..self.size, destination, checksums: checksums.as_ref() })?;
        Ok(checksums.map(Checksums::combine))
    }
}

impl Checksums {
    fn combine(self) -> u32 {
        let mut windows = into_inner(self.0);
        windows.sort_unstable_by_key(|&(offset, _)| offset);
        let mut whole = crc32fast::Hasher::new();
        for (_, window) in &windows {
            whole.combine(window);
        }
        whole.finalize()
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::io::{Read, Seek};

    use super::*;

    fn expected() -> Vec<u8> {
        (0..5_000_000u32).map(|index| (index % 251) as u8).collect()
    }

    fn content_of(mut file: &File) -> Vec<u8> {
        let mut content = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut content)).unwrap();
        content
    }

    fn output<'a>(size: usize, writer: &'a dyn Fn(Region<'_>) -> Result<()>) -> SizedOutput<'a> {
        SizedOutput { size: size as u64, wants_checksum: true, affords_huge_pages: true, writer }
    }

    #[test]
    fn every_destination_gets_the_same_bytes_and_checksum_from_windows_in_any_order() {
        let expected = expected();
        let writer = |mut rest: Region<'_>| {
            let header = rest.split_until(77);
            rest.copy_from(&expected[77..])?;
            header.copy_from(&expected[..77])
        };
        let output = output(expected.len(), &writer);
        let mapped = tempfile::tempfile().unwrap();
        let plain = tempfile::tempfile().unwrap();
        let mut memory = vec![0; expected.len()];
        let checksums =
            [output.fill_file(&mapped), output.fill(Destination::File(&plain)), output.fill_memory(&mut memory)];
        assert_eq!(checksums.map(Result::unwrap), [Some(crc32fast::hash(&expected)); 3]);
        assert!([content_of(&mapped), content_of(&plain), memory].iter().all(|bytes| *bytes == expected));
    }

    /// Cutting the file makes a store fault, just as a disk that is full does.
    #[test]
    #[cfg(target_os = "linux")]
    fn a_store_that_faults_is_no_signal_and_leads_to_plain_writes() {
        let expected = expected();
        let file = tempfile::tempfile().unwrap();
        let calls = Cell::new(0);
        let writer = |region: Region<'_>| {
            if calls.replace(calls.get() + 1) == 0 {
                file.set_len(0).unwrap();
            }
            region.copy_from(&expected)
        };
        output(expected.len(), &writer).fill_file(&file).unwrap();
        assert!(content_of(&file) == expected);
    }
}
