//! The names of one translation unit, which is one chunk of a dump's names.

use std::sync::Arc;

use rayon::prelude::*;

use crate::codec::grouping::ranges;
use crate::codec::name_hashes;
use crate::codec::names::{self, Chunk};
use crate::diagnostic::{Error, Result};

/// This many names are worth a parallel task of their own.
pub(super) const NAMES_PER_TASK: usize = 8192;

/// What the caller remembers of the units in earlier inputs. Different programs that link one library share its units.
pub(in crate::instr) trait UnitRecall: Sync {
    /// Whether it is worth asking for the units of a name section of this size.
    fn remembers_units_of(&self, section_size: usize) -> bool;

    /// The unit that was read from the same bytes before, or else [`NameUnit::read`].
    fn unit(&self, chunk: &Chunk<'_>) -> Result<Arc<NameUnit>>;
}

#[derive(Default)]
pub(in crate::instr) struct NameUnit {
    /// The names, one separator apart.
    joined: Vec<u8>,
    /// Where each name starts, and where one more would.
    starts: Vec<u32>,
    pub hashes: Vec<u64>,
}

impl NameUnit {
    pub fn read(chunk: &Chunk<'_>) -> Result<Self> {
        let joined = chunk.joined()?.into_owned();
        if joined.len() >= u32::MAX as usize {
            return Err(Error::limit("a chunk of names is past the limit of 4 GiB").at_offset(chunk.offset));
        }
        let names = chunk.split(&joined)?;
        let hashes = match names.len() {
            ..=NAMES_PER_TASK => name_hashes(&names),
            _ => names.par_chunks(NAMES_PER_TASK).map(name_hashes).collect::<Vec<_>>().concat(),
        };
        Ok(Self { starts: starts(&names), hashes, joined })
    }

    /// A unit of names that are known by position.
    pub fn of(names: &[&[u8]]) -> Self {
        Self { joined: names.join(&names::SEPARATOR), starts: starts(names), ..Self::default() }
    }

    #[inline]
    pub fn name(&self, index: usize) -> &[u8] {
        &self.joined[self.starts[index] as usize..self.starts[index + 1] as usize - 1]
    }

    /// The size of the names.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.joined.len() + size_of_val(&*self.starts) + size_of_val(&*self.hashes)
    }
}

fn starts(names: &[&[u8]]) -> Vec<u32> {
    ranges(0, names.iter().map(|name| name.len() + 1).chain([0])).map(|range| range.start as u32).collect()
}
