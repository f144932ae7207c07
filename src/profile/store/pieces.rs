//! Pieces of packed records, which stay in memory while nothing else needs it and otherwise go to temporary files.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

use zerocopy::FromBytes;

use super::packer::CELLS;
use crate::codec::vector::{CACHE_LINE, prefetch_address};
use crate::diagnostic::Result;
use crate::system::{Priority, Reservation, Resources, Spill, TemporaryFile, lock};

/// A file is freed with the last of its pieces, so a long merge goes on to new files.
const SMALLEST_FULL_FILE: usize = 256 << 20;
/// Most file systems let only one thread write to a file at a time.
const OPEN_FILES: usize = 4;
/// What the allocations that describe a piece take, wherever its bytes are.
pub(super) const PIECE_OVERHEAD: usize = 128;
/// A cell of this size stays in a core's cache, and is still worth a task.
const USUAL_CELL_BYTES: usize = 128 << 10;

/// The memory and the files that a result, its snapshots and its edited forms share.
pub(crate) struct Backing {
    pub resources: Resources,
    /// The bytes of all pieces.
    bytes: AtomicUsize,
    /// The pieces that were made in memory, oldest first. Some may be gone by now.
    in_memory: Mutex<Vec<Weak<Piece>>>,
    open_files: [Mutex<Option<OpenFile>>; OPEN_FILES],
}

/// A file that is being filled.
struct OpenFile {
    file: Arc<TemporaryFile>,
    size: usize,
}

/// Whole records of one cell. Their bytes never change, but they can move to disk at any time.
pub(super) struct Piece {
    storage: Mutex<Storage>,
    pub len: usize,
    backing: Arc<Backing>,
}

#[derive(Clone)]
enum Storage {
    Memory(Arc<HeldBytes>),
    Disk(Arc<TemporaryFile>, u64),
}

struct HeldBytes {
    bytes: Box<[u8]>,
    _reservation: Reservation,
}

impl Backing {
    pub fn new(resources: Resources) -> Arc<Self> {
        let backing = Arc::new(Self {
            resources,
            bytes: AtomicUsize::new(0),
            in_memory: Mutex::default(),
            open_files: Default::default(),
        });
        backing.resources.budget.register(Priority::Stored, Arc::downgrade(&backing) as _);
        backing
    }

    /// The bytes of all pieces.
    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// How many cells to deal so many bytes into. It is a power of two.
    pub fn cells_for(&self, bytes: usize) -> usize {
        let cell_bytes = (self.resources.budget.largest_buffer() / 16).clamp(1, USUAL_CELL_BYTES);
        bytes.div_ceil(cell_bytes).clamp(1, CELLS).next_power_of_two()
    }

    pub(super) fn keep(self: &Arc<Self>, bytes: impl AsRef<[u8]> + Into<Box<[u8]>>) -> Result<Arc<Piece>> {
        let len = bytes.as_ref().len();
        let Some(reservation) = self.resources.budget.try_reserve(Priority::Stored, len + PIECE_OVERHEAD) else {
            return Ok(self.new_piece(self.write(bytes.as_ref())?, len));
        };
        let held = HeldBytes { bytes: bytes.into(), _reservation: reservation };
        let piece = self.new_piece(Storage::Memory(Arc::new(held)), len);
        let mut in_memory = lock(&self.in_memory);
        if in_memory.len() == in_memory.capacity() {
            in_memory.retain(|piece| piece.strong_count() != 0);
            let living = in_memory.len();
            in_memory.reserve(living);
        }
        in_memory.push(Arc::downgrade(&piece));
        Ok(piece)
    }

    fn new_piece(self: &Arc<Self>, storage: Storage, len: usize) -> Arc<Piece> {
        self.bytes.fetch_add(len, Relaxed);
        Arc::new(Piece { storage: Mutex::new(storage), len, backing: Arc::clone(self) })
    }

    fn write(&self, bytes: &[u8]) -> Result<Storage> {
        let full = SMALLEST_FULL_FILE.max(self.bytes() / 8);
        let mut open_file = lock(&self.open_files[rayon::current_thread_index().unwrap_or(0) % OPEN_FILES]);
        let OpenFile { file, size: offset } = match open_file.take().filter(|open| open.size < full) {
            Some(open) => open,
            None => OpenFile { file: Arc::new(self.resources.budget.temporary_file()?), size: 0 },
        };
        *open_file = Some(OpenFile { file: Arc::clone(&file), size: offset + bytes.len() });
        drop(open_file);
        file.write_at(bytes, offset as u64)?;
        Ok(Storage::Disk(file, offset as u64))
    }

    fn newest_in_memory(&self) -> Option<Weak<Piece>> {
        lock(&self.in_memory).pop()
    }
}

impl Spill for Backing {
    fn spill(&self, bytes: usize) -> Result<()> {
        let mut freed = 0;
        while freed < bytes
            && let Some(piece) = self.newest_in_memory()
        {
            if let Some(piece) = piece.upgrade()
                && let Storage::Memory(held) = piece.storage()
            {
                let on_disk = self.write(&held.bytes)?;
                *lock(&piece.storage) = on_disk;
                freed += piece.len;
            }
        }
        Ok(())
    }
}

impl Piece {
    fn storage(&self) -> Storage {
        lock(&self.storage).clone()
    }

    /// Fills `buffer` with its bytes from `offset` on.
    pub fn read_at(&self, buffer: &mut [u8], offset: usize) -> Result<()> {
        match self.storage() {
            Storage::Memory(held) => buffer.copy_from_slice(&held.bytes[offset..][..buffer.len()]),
            Storage::Disk(file, start) => file.read_at(buffer, start + offset as u64)?,
        }
        Ok(())
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        self.backing.bytes.fetch_sub(self.len, Relaxed);
    }
}

/// Room for the pieces that a thread is reading. It keeps those in memory alive, and holds copies of those on disk.
#[derive(Default)]
pub(crate) struct LoadBuffer {
    storages: Vec<(Storage, usize)>,
    copies: Vec<u8>,
}

/// Some pieces, ready to be read.
pub(crate) struct Loaded<'a>(pub(super) Vec<&'a [u8]>);

impl<'a> Loaded<'a> {
    pub(super) fn new<'p>(pieces: impl Iterator<Item = &'p Arc<Piece>>, buffer: &'a mut LoadBuffer) -> Result<Self> {
        let LoadBuffer { storages, copies } = buffer;
        storages.clear();
        storages.extend(pieces.map(|piece| (piece.storage(), piece.len)));
        let on_disk = storages.iter().filter(|(storage, _)| matches!(storage, Storage::Disk(..))).map(|(_, len)| len);
        copies.resize(copies.len().max(on_disk.sum()), 0);

        let mut free = &mut copies[..];
        let mut loaded = Vec::with_capacity(storages.len());
        for (storage, len) in &*storages {
            match storage {
                Storage::Memory(held) => loaded.push(&held.bytes[..]),
                Storage::Disk(file, offset) => {
                    let bytes = free.split_off_mut(..*len).unwrap_or_default();
                    file.read_at(bytes, *offset)?;
                    loaded.push(bytes);
                }
            }
        }
        Ok(Self(loaded))
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|piece| piece.len()).sum()
    }

    /// The bytes of each piece.
    pub fn pieces(&self) -> &[&'a [u8]] {
        &self.0
    }

    /// The records, if they are all of one type with a fixed size.
    #[inline]
    pub fn values<T: FromBytes>(&self) -> impl Iterator<Item = T> {
        let records = self.0.iter().flat_map(|piece| piece.chunks_exact(size_of::<T>()));
        records.filter_map(|record| T::read_from_bytes(record).ok())
    }

    /// What `split_off` takes from the front of the pieces, one item after another, in the order that they were put.
    #[inline]
    pub fn items<T>(&self, split_off: impl Fn(&mut &'a [u8]) -> Option<T>) -> impl Iterator<Item = T> {
        let mut cursor = PieceCursor { rest: &[], later: &self.0 };
        std::iter::from_fn(
            #[inline(always)]
            move || split_off(cursor.rest()?),
        )
    }
}

/// A place in some pieces. Each record's place follows from the one before, so the processor cannot read ahead alone.
struct PieceCursor<'a, 'p> {
    rest: &'a [u8],
    later: &'p [&'a [u8]],
}

impl<'a> PieceCursor<'a, '_> {
    const PREFETCH_DISTANCE: usize = 3072;
    /// Most records fit in so many cache lines.
    const PREFETCHED_LINES: usize = 4;

    /// What is left of the current piece, unless all have ended.
    #[inline(always)]
    fn rest(&mut self) -> Option<&mut &'a [u8]> {
        while self.rest.is_empty() {
            self.rest = self.later.split_off_first()?;
        }
        let ahead = match (Self::PREFETCH_DISTANCE.checked_sub(self.rest.len()), self.later.first()) {
            (Some(beyond), Some(next)) => next.as_ptr().addr() + beyond,
            _ => self.rest.as_ptr().addr() + Self::PREFETCH_DISTANCE,
        };
        for line in 0..Self::PREFETCHED_LINES {
            prefetch_address(ahead + line * CACHE_LINE);
        }
        Some(&mut self.rest)
    }
}
