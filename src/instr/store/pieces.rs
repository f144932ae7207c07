//! Pieces of packed records, which stay in memory while their budget lasts and then go to temporary files.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::packed::{Name, Packed};
use crate::codec::vector::{CACHE_LINE, prefetch_address};
use crate::diagnostic::Result;
use crate::system::{Memory, Share, TemporaryFile, lock};

/// A file is freed with the last of its pieces, so a long merge goes on to new files.
const SMALLEST_FULL_FILE: usize = 256 << 20;
/// Most file systems let only one thread write to a file at a time.
const OPEN_FILES: usize = 4;

/// The memory and the files that a result, its snapshots and its edited forms share.
pub(in crate::instr) struct Backing {
    pub memory: Memory,
    budget: AtomicUsize,
    in_memory: AtomicUsize,
    on_disk: AtomicUsize,
    open_files: [Mutex<Option<OpenFile>>; OPEN_FILES],
}

/// A file that is being filled.
struct OpenFile {
    file: Arc<TemporaryFile>,
    size: usize,
}

/// Whole records of one cell.
pub(super) struct Piece {
    place: Place,
    pub len: usize,
    backing: Arc<Backing>,
}

enum Place {
    Memory(Box<[u8]>),
    Disk(Arc<TemporaryFile>, u64),
}

impl Backing {
    pub fn new(memory: Memory) -> Arc<Self> {
        let budget = memory.spilling_share(Share::RESULT).into();
        let (in_memory, on_disk, open_files) = Default::default();
        Arc::new(Self { memory, budget, in_memory, on_disk, open_files })
    }

    /// The bytes of all pieces.
    pub fn bytes(&self) -> usize {
        self.in_memory.load(Relaxed) + self.on_disk.load(Relaxed)
    }

    /// Sends all later pieces to disk.
    pub(super) fn give_up_memory(&self) {
        self.budget.store(0, Relaxed);
    }

    pub(super) fn keep(self: &Arc<Self>, bytes: impl AsRef<[u8]> + Into<Box<[u8]>>) -> Result<Arc<Piece>> {
        let len = bytes.as_ref().len();
        let fitting = |held: usize| Some(held + len).filter(|&held| held <= self.budget.load(Relaxed));
        let place = match self.in_memory.fetch_update(Relaxed, Relaxed, fitting) {
            Ok(_) => Place::Memory(bytes.into()),
            Err(_) => self.write(bytes.as_ref())?,
        };
        Ok(Arc::new(Piece { place, len, backing: Arc::clone(self) }))
    }

    fn write(&self, bytes: &[u8]) -> Result<Place> {
        let full = SMALLEST_FULL_FILE.max(self.on_disk.load(Relaxed) / 8);
        let mut open_file = lock(&self.open_files[rayon::current_thread_index().unwrap_or(0) % OPEN_FILES]);
        let OpenFile { file, size: offset } = match open_file.take().filter(|open| open.size < full) {
            Some(open) => open,
            None => OpenFile { file: Arc::new(TemporaryFile::new(self.memory.temp_dir())?), size: 0 },
        };
        *open_file = Some(OpenFile { file: Arc::clone(&file), size: offset + bytes.len() });
        drop(open_file);
        file.write_at(bytes, offset as u64)?;
        self.on_disk.fetch_add(bytes.len(), Relaxed);
        Ok(Place::Disk(file, offset as u64))
    }
}

impl Piece {
    pub fn is_on_disk(&self) -> bool {
        matches!(self.place, Place::Disk(..))
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        if self.is_on_disk() { &self.backing.on_disk } else { &self.backing.in_memory }.fetch_sub(self.len, Relaxed);
    }
}

/// Some pieces, ready to be read.
pub(in crate::instr) struct Loaded<'a>(pub(super) Vec<&'a [u8]>);

impl<'a> Loaded<'a> {
    /// Reads those that are on disk into `buffer`.
    pub(super) fn new(pieces: impl Iterator<Item = &'a Arc<Piece>> + Clone, buffer: &'a mut Vec<u8>) -> Result<Self> {
        let needed = pieces.clone().filter(|piece| piece.is_on_disk()).map(|piece| piece.len).sum();
        buffer.resize(buffer.len().max(needed), 0);
        let mut free = &mut buffer[..];
        let load = |piece: &'a Arc<Piece>| match &piece.place {
            Place::Memory(bytes) => Ok(&bytes[..]),
            Place::Disk(file, offset) => {
                let bytes = free.split_off_mut(..piece.len).unwrap_or_default();
                file.read_at(bytes, *offset)?;
                Ok(&*bytes)
            }
        };
        pieces.map(load).collect::<Result<_>>().map(Self)
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|piece| piece.len()).sum()
    }

    #[inline]
    pub fn records(&self) -> impl Iterator<Item = Packed<'a>> {
        let mut walk = Walk { rest: &[], later: &self.0 };
        std::iter::from_fn(move || Packed::split_off(walk.rest()?))
    }

    /// Only the cells of a finished profile have each name once.
    #[inline]
    pub fn names(&self) -> impl Iterator<Item = Name<'a>> {
        let mut walk = Walk { rest: &[], later: &self.0 };
        std::iter::from_fn(move || Name::split_off(walk.rest()?))
    }
}

/// A place in some pieces. Each record's place follows from the one before, so the processor cannot read ahead alone.
struct Walk<'a, 'p> {
    rest: &'a [u8],
    later: &'p [&'a [u8]],
}

impl<'a> Walk<'a, '_> {
    const DISTANCE: usize = 3072;
    /// Most records fit in so many.
    const LINES: usize = 4;

    /// What is left of the current piece, unless all have ended.
    #[inline(always)]
    fn rest(&mut self) -> Option<&mut &'a [u8]> {
        while self.rest.is_empty() {
            self.rest = self.later.split_off_first()?;
        }
        let ahead = match (Self::DISTANCE.checked_sub(self.rest.len()), self.later.first()) {
            (Some(beyond), Some(next)) => next.as_ptr().addr() + beyond,
            _ => self.rest.as_ptr().addr() + Self::DISTANCE,
        };
        (0..Self::LINES).for_each(|line| prefetch_address(ahead + line * CACHE_LINE));
        Some(&mut self.rest)
    }
}
