//! Large blocks of huge pages, into which the pieces of a large result are copied.
//!
//! Pieces are small, and a page fault for every 4 KiB of them took a fifth of the time of merging one large profile. A
//! slab is freed only with its last piece, so slabs are used only where the limit has plenty of room.

use std::sync::{Arc, Mutex};

use bytes::{Bytes, BytesMut};

use crate::system::{Budget, Priority, Reservation, lock, prefer_huge_pages};

/// With the allocator's header it is a whole number of huge pages, so that Linux aligns it to those.
const SLAB_BYTES: usize = (16 << 20) - 4096;
/// The largest buffer of the budget must have room for this many slabs for each thread.
const SLABS_PER_THREAD: usize = 8;

pub(super) struct Slabs {
    /// The slab that each thread is filling.
    open: Vec<Mutex<Option<Slab>>>,
}

struct Slab {
    free: BytesMut,
    reservation: Arc<Reservation>,
}

impl Slabs {
    /// Returns `None` under a limit that is too tight for slabs.
    pub fn new(budget: &Budget) -> Option<Self> {
        let threads = rayon::current_num_threads();
        let is_roomy = budget.largest_buffer() / threads >= SLABS_PER_THREAD * SLAB_BYTES;
        is_roomy.then(|| Self { open: (0..threads).map(|_| Mutex::default()).collect() })
    }

    /// A copy of `bytes`, and the reservation of its slab. Returns `None` if they are large or no slab can be had.
    pub fn copy(&self, bytes: &[u8], budget: &Budget) -> Option<(Bytes, Arc<Reservation>)> {
        if bytes.len() > SLAB_BYTES / 8 {
            return None;
        }
        let open = &self.open[rayon::current_thread_index().unwrap_or(0) % self.open.len()];
        let roomy = lock(open).take().filter(|slab| slab.free.capacity() >= bytes.len());
        let mut slab = roomy.or_else(|| Slab::new(budget))?;
        slab.free.extend_from_slice(bytes);
        let copy = (slab.free.split().freeze(), Arc::clone(&slab.reservation));
        *lock(open) = Some(slab);
        Some(copy)
    }

    /// Lets go of the slabs that are being filled, so that they are freed with their pieces.
    pub fn close(&self) {
        self.open.iter().for_each(|open| *lock(open) = None);
    }
}

impl Slab {
    fn new(budget: &Budget) -> Option<Self> {
        let reservation = Arc::new(budget.try_reserve(Priority::Stored, SLAB_BYTES)?);
        let mut free = BytesMut::with_capacity(SLAB_BYTES);
        prefer_huge_pages(free.spare_capacity_mut());
        Some(Self { free, reservation })
    }
}
