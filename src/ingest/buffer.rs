//! A reused buffer for what comes out of streams.

use std::io::{self, Read};

use crate::system::{Budget, Priority, Reservation};

const FIRST_SIZE: usize = 64 << 10;
/// This many bytes are already counted as part of each thread's own memory, and need no reservation.
pub(super) const UNRESERVED_BYTES: usize = 2 << 20;

/// A growing buffer for the output of decoders. Unlike a `Vec` that is resized for each read, it zeroes each byte only
/// once, and it reports a failed allocation as an error.
#[derive(Default)]
pub(super) struct StreamBuffer {
    bytes: Vec<u8>,
    filled: usize,
    reservations: Vec<Reservation>,
}

impl StreamBuffer {
    pub fn filled(&self) -> &[u8] {
        &self.bytes[..self.filled]
    }

    pub fn len(&self) -> usize {
        self.filled
    }

    pub fn truncate(&mut self, length: usize) {
        self.filled = length;
    }

    /// Empties the buffer, and frees its memory if it has grown past `keep` bytes.
    pub fn reset(&mut self, keep: usize) {
        self.filled = 0;
        if self.bytes.len() > keep {
            *self = Self::default();
        }
    }

    /// Gives back the memory that has been reserved, if the content fits without it.
    pub fn free_reserved(&mut self) {
        if self.filled <= UNRESERVED_BYTES && !self.reservations.is_empty() {
            self.bytes = self.filled().to_vec();
            self.reservations.clear();
        }
    }

    /// Reserves room in `budget` for `more` bytes after the present ones. Returns false if the budget has no room.
    pub fn try_reserve(&mut self, budget: &Budget, more: usize) -> bool {
        let counted = UNRESERVED_BYTES + self.reservations.iter().map(Reservation::bytes).sum::<usize>();
        let wanted = self.filled + more;
        if wanted <= counted {
            return true;
        }
        let reservation = (wanted <= budget.largest_buffer())
            .then(|| budget.try_reserve_work_below(Priority::Cache, wanted - counted))
            .flatten();
        reservation.map(|reservation| self.reservations.push(reservation)).is_some()
    }

    /// Appends up to `most` bytes from `reader`, and returns their number. The buffer grows only as bytes arrive.
    pub fn append(&mut self, reader: &mut dyn Read, most: u64) -> io::Result<u64> {
        let start = self.filled;
        let end = self.filled.saturating_add(usize::try_from(most).unwrap_or(usize::MAX));
        while self.filled < end {
            if self.filled == self.bytes.len() {
                let step = (self.filled / 8).max(FIRST_SIZE).min(end - self.filled);
                self.bytes.try_reserve(step).or_else(|_| self.bytes.try_reserve_exact(step))?;
                self.bytes.resize(self.filled + step, 0);
            }
            let free = self.filled..end.min(self.bytes.len());
            match reader.read(&mut self.bytes[free]) {
                Ok(0) => break,
                Ok(count) => self.filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok((self.filled - start) as u64)
    }
}
