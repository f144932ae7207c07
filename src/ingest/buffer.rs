//! A reused buffer for what comes out of streams.

use std::io::{self, Read};

const FIRST_SIZE: usize = 64 << 10;

/// Unlike a `Vec`, it zeroes each byte only once, and running out of memory is an error.
#[derive(Default)]
pub(super) struct Buffer {
    bytes: Vec<u8>,
    filled: usize,
}

impl Buffer {
    pub fn filled(&self) -> &[u8] {
        &self.bytes[..self.filled]
    }

    pub fn len(&self) -> usize {
        self.filled
    }

    pub fn truncate(&mut self, length: usize) {
        self.filled = length;
    }

    /// Empties it, and frees it if it has grown past `keep` bytes.
    pub fn reset(&mut self, keep: usize) {
        self.filled = 0;
        if self.bytes.len() > keep {
            self.bytes = Vec::new();
        }
    }

    /// Appends up to `most` bytes, and says how many. It grows only for bytes that really come.
    pub fn append(&mut self, reader: &mut dyn Read, most: u64) -> io::Result<u64> {
        let start = self.filled;
        let end = self.filled.saturating_add(usize::try_from(most).unwrap_or(usize::MAX));
        while self.filled < end {
            if self.filled == self.bytes.len() {
                let step = (self.filled / 8).max(FIRST_SIZE);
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
