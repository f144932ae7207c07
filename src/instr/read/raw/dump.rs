//! One dump of the profile runtime: its header, and where its sections and fields lie.
//!
//! Both structures are defined in LLVM's `InstrProfData.inc`, and have the byte order of the profiled machine. A number
//! in brackets is the first version that has the field.
//!
//! ```text
//! header, a u64 each                       data record, each field aligned to its size
//!   magic                                    u64      MD5 of the name
//!   version, with flags in its top half      u64      structural hash
//!   bytes of binary ids [7]                  pointer  counters
//!   number of data records                   pointer  uniform counters [11]
//!   padding before the counters [5]          pointer  bitmap [9]
//!   number of counters                       pointer  function
//!   padding after the counters [5]           pointer  values
//!   bytes of bitmap [9]                      u32      number of counters
//!   padding after the bitmap [9]             u16      number of indirect call sites
//!   number of uniform counters [11]          u16      number of memory operation sites
//!   padding after those [11]                 u16      number of vtable sites [10]
//!   uniform counters delta [11]              u16      wave size [11]
//!   bytes of names                           u32      bytes of bitmap [9]
//!   counters delta                           padding up to a multiple of 8
//!   bitmap delta [9]
//!   names delta
//!   number of vtables [10]
//!   bytes of vtable names [10]
//!   last value kind
//! ```
//!
//! A delta turns the pointers of the records into offsets within its section; see [`Dump::offset`]. Version 6 has the
//! bytes of binary ids at the end of the header.

use std::marker::PhantomData;

use zerocopy::{ByteOrder, FromBytes, U16, U32, U64};

use crate::codec::Cursor;
use crate::diagnostic::{Error, Result};
use crate::instr::binary_ids;
use crate::instr::kind::Kind;
use crate::instr::values::SiteCounts;

pub(super) const VERSIONS: std::ops::RangeInclusive<u32> = 4..=11;

/// The byte order and pointer width of the machine that wrote a profile.
pub(super) trait Machine {
    type Order: ByteOrder;
    const POINTER: usize;
    const MAGIC: u64 = if Self::POINTER == 8 { 0xff6c_7072_6f66_7281 } else { 0xff6c_7072_6f66_5281 };
    const ADDRESS_MASK: u64 = u64::MAX >> (64 - 8 * Self::POINTER);

    fn starts(bytes: &[u8]) -> bool {
        Self::u64(bytes, 0) == Self::MAGIC
    }

    fn is_big_endian() -> bool {
        Self::u32(&1u32.to_be_bytes(), 0) == 1
    }

    #[inline]
    fn u64(bytes: &[u8], at: usize) -> u64 {
        field::<U64<Self::Order>>(bytes, at).get()
    }

    #[inline]
    fn u32(bytes: &[u8], at: usize) -> u32 {
        field::<U32<Self::Order>>(bytes, at).get()
    }

    #[inline]
    fn pointer(bytes: &[u8], at: usize) -> u64 {
        if Self::POINTER == 8 { Self::u64(bytes, at) } else { Self::u32(bytes, at).into() }
    }
}

pub(super) struct MachineOf<O, const POINTER: usize>(PhantomData<O>);

impl<O: ByteOrder, const POINTER: usize> Machine for MachineOf<O, POINTER> {
    type Order = O;
    const POINTER: usize = POINTER;
}

/// A field of a record; one that the record is too short for reads as zero.
#[inline]
fn field<T: FromBytes>(bytes: &[u8], at: usize) -> T {
    bytes.get(at..).and_then(|bytes| T::read_from_prefix(bytes).ok()).map_or_else(T::new_zeroed, |(value, _)| value)
}

/// Byte offsets in a data record. A field that the version lacks lies past the record's end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Fields {
    pub counter_pointer: usize,
    pub uniform_pointer: usize,
    pub bitmap_pointer: usize,
    pub function_pointer: usize,
    pub values_pointer: usize,
    pub counters: usize,
    sites: [usize; 3],
    pub bitmap_bytes: usize,
    pub stride: usize,
}

impl Fields {
    pub const NAME_HASH: usize = 0;
    pub const HASH: usize = 8;
    const ABSENT: usize = 1 << 16;

    #[inline(always)]
    pub fn new(version: u32, pointer: usize) -> Self {
        let mut end = Self::HASH + 8;
        let mut next = |since: u32, size: usize| {
            if version < since {
                return Self::ABSENT;
            }
            end = end.next_multiple_of(size) + size;
            end - size
        };
        let counter_pointer = next(0, pointer);
        let uniform_pointer = next(11, pointer);
        let bitmap_pointer = next(9, pointer);
        let function_pointer = next(0, pointer);
        let values_pointer = next(0, pointer);
        let counters = next(0, 4);
        let calls = next(0, 2);
        let memops = next(0, 2);
        let vtables = next(10, 2);
        let _wave_size = next(11, 2);
        let bitmap_bytes = next(9, 4);
        let sites = [calls, memops, vtables];
        let stride = end.next_multiple_of(8);
        Self {
            counter_pointer,
            uniform_pointer,
            bitmap_pointer,
            function_pointer,
            values_pointer,
            counters,
            sites,
            bitmap_bytes,
            stride,
        }
    }

    #[inline(always)]
    pub fn site_counts<M: Machine>(&self, record: &[u8]) -> SiteCounts {
        self.sites.map(|at| field::<U16<M::Order>>(record, at).get().into())
    }
}

/// The header's words. Those that a version lacks are 0.
#[derive(Default)]
struct DumpHeader {
    binary_ids: u64,
    records: u64,
    before_counters: u64,
    counters: u64,
    after_counters: u64,
    bitmap: u64,
    after_bitmap: u64,
    uniform_counters: u64,
    after_uniform: u64,
    uniform_delta: u64,
    names: u64,
    counters_delta: u64,
    bitmap_delta: u64,
    vtables: u64,
    vtable_names: u64,
}

impl DumpHeader {
    fn read<O: ByteOrder>(cursor: &mut Cursor<'_>, version: u32) -> Result<Self> {
        let mut word = |since: u32| if version >= since { cursor.read().map(U64::<O>::get) } else { Ok(0) };
        let mut header = Self {
            binary_ids: word(7)?,
            records: word(0)?,
            before_counters: word(5)?,
            counters: word(0)?,
            after_counters: word(5)?,
            bitmap: word(9)?,
            after_bitmap: word(9)?,
            uniform_counters: word(11)?,
            after_uniform: word(11)?,
            uniform_delta: word(11)?,
            ..Self::default()
        };
        header.names = word(0)?;
        header.counters_delta = word(0)?;
        header.bitmap_delta = word(9)?;
        let _names_delta = word(0)?;
        header.vtables = word(10)?;
        header.vtable_names = word(10)?;
        let _last_value_kind = word(0)?;
        if version == 6 {
            header.binary_ids = word(6)?;
        }
        Ok(header)
    }
}

/// The sections of one dump, up to its value data.
pub(super) struct Dump<'a> {
    pub version_word: u64,
    pub version: u32,
    pub kind: Kind,
    pub fields: Fields,
    pub binary_ids: Vec<&'a [u8]>,
    pub data: Cursor<'a>,
    pub counters: Cursor<'a>,
    pub bitmap: &'a [u8],
    /// For GPU code: how often each block ran with a full wave.
    pub uniform_counters: &'a [u8],
    pub names: Cursor<'a>,
    pub vtables: &'a [u8],
    pub vtable_names: Cursor<'a>,
    pub counters_delta: u64,
    pub bitmap_delta: u64,
    pub uniform_delta: u64,
    /// Whether a record's pointers count from the record itself.
    pub relative: bool,
}

impl<'a> Dump<'a> {
    /// Reads the dump whose magic number is next.
    pub fn read<M: Machine>(cursor: &mut Cursor<'a>) -> Result<Self> {
        let start = cursor.offset();
        let corrupt =
            |error: Error| error.in_llvm_words("invalid instrumentation profile data (file header is corrupt)");
        let cut = |error: Error| corrupt(error.followed_by("; was the program killed while writing it?"));
        let [_magic, version_word] = cursor.read::<[U64<M::Order>; 2]>().map_err(cut)?.map(U64::get);
        let (version, kind) = Kind::split_version_word(version_word).map_err(|error| error.at_offset(start + 8))?;
        if !VERSIONS.contains(&version) {
            let (oldest, newest) = VERSIONS.into_inner();
            let cause = format!(
                "raw profile version mismatch: the file has version {version}, and {oldest} to {newest} can be read"
            );
            return Err(Error::unsupported(cause).at_offset(start + 8));
        }
        let header = DumpHeader::read::<M::Order>(cursor, version).map_err(cut)?;
        let entries = [header.records, header.counters, header.bitmap, header.uniform_counters];
        if entries.iter().any(|&size| size > u32::MAX.into()) {
            return Err(corrupt(
                Error::malformed("the header is damaged: a section claims over 2^32 entries").at_offset(start),
            ));
        }
        let mut dump = Self::sections::<M>(cursor, &header, version_word, version, kind).map_err(cut)?;
        // Builds between LLVM 13 and 14 wrote version 7 with relative pointers, and nothing in the header says so.
        dump.relative |= version == 7 && dump.fits_better_with_relative_pointers::<M>();
        // The runtime of LLVM 22 writes the function names of GPU code where those of vtables belong.
        if dump.names.is_empty() && dump.vtables.is_empty() && !dump.data.is_empty() {
            std::mem::swap(&mut dump.names, &mut dump.vtable_names);
        }
        Ok(dump)
    }

    fn sections<M: Machine>(
        cursor: &mut Cursor<'a>,
        header: &DumpHeader,
        version_word: u64,
        version: u32,
        kind: Kind,
    ) -> Result<Self> {
        let fields = Fields::new(version, M::POINTER);
        let counter_size = if kind.contains(Kind::BYTE_COVERAGE) { 1 } else { 8 };
        let mut section = |size: u64, padding: u64| {
            let section = cursor.section(size)?;
            cursor.take(padding).map(|_| section)
        };
        let to_word = |size: u64| size.wrapping_neg() % 8;
        Ok(Self {
            version_word,
            version,
            kind,
            fields,
            binary_ids: binary_ids::read::<M::Order>(section(header.binary_ids, 0)?)?,
            data: section(header.records * fields.stride as u64, header.before_counters)?,
            counters: section(header.counters * counter_size, header.after_counters)?,
            bitmap: section(header.bitmap, header.after_bitmap)?.rest(),
            uniform_counters: section(header.uniform_counters * 8, header.after_uniform)?.rest(),
            names: section(header.names, to_word(header.names))?,
            vtables: section(header.vtables.saturating_mul(vtable_stride::<M>() as u64), 0)?.rest(),
            vtable_names: section(header.vtable_names, to_word(header.vtable_names))?,
            counters_delta: header.counters_delta,
            bitmap_delta: header.bitmap_delta,
            uniform_delta: header.uniform_delta,
            relative: version >= 8,
        })
    }

    pub fn records(&self) -> std::slice::ChunksExact<'a, u8> {
        self.data.rest().chunks_exact(self.fields.stride)
    }

    /// Whether the records stayed in the program, and only the counters were written.
    pub fn is_lightweight(&self) -> bool {
        self.data.is_empty() && self.names.is_empty() && !self.counters.is_empty()
    }

    /// The size of the sections that a reader touches.
    pub fn stored_bytes(&self) -> usize {
        self.data.rest().len() + self.counters.rest().len() + self.names.rest().len()
    }

    /// The size of the counters once each is a word.
    pub fn widened_counter_bytes(&self) -> usize {
        self.counters.rest().len() * (8 / self.counter_size() as usize)
    }

    /// Bytes in one counter.
    pub fn counter_size(&self) -> u64 {
        if self.kind.contains(Kind::BYTE_COVERAGE) { 1 } else { 8 }
    }

    /// How many bytes into its section lies what a pointer of record `index` points to. `delta` is that section's.
    #[inline]
    pub fn offset<M: Machine>(&self, pointer: u64, delta: u64, index: usize) -> u64 {
        let base = if self.relative { (index * self.fields.stride) as u64 } else { 0 };
        pointer.wrapping_sub(delta).wrapping_add(base) & M::ADDRESS_MASK
    }

    /// Compilers lay counters out one function after another, so the right reading is the one that tiles the section.
    fn fits_better_with_relative_pointers<M: Machine>(&self) -> bool {
        let tiling = |step: usize| {
            let mut tiling = Tiling::default();
            let mut next_start = None;
            // Backwards, because the wrong reading nearly always puts the last record outside the section.
            for (index, record) in self.records().enumerate().rev() {
                let pointer = M::pointer(record, self.fields.counter_pointer).wrapping_add((index * step) as u64);
                let start = pointer.wrapping_sub(self.counters_delta) & M::ADDRESS_MASK;
                let end = start.checked_add(u64::from(M::u32(record, self.fields.counters)) * self.counter_size());
                let end = end.filter(|&end| end <= self.counters.rest().len() as u64)?;
                tiling.adjoining += usize::from(next_start.replace(start) == Some(end));
                tiling.end = tiling.end.max(end);
            }
            Some(tiling)
        };
        tiling(self.fields.stride).is_some_and(|relative| Some(relative) > tiling(0))
    }
}

/// How well the records of a dump fill its counter section. Greater is better.
#[derive(Default, PartialEq, PartialOrd)]
struct Tiling {
    /// The records whose counters end where those of the next begin.
    adjoining: usize,
    end: u64,
}

pub(super) fn vtable_stride<M: Machine>() -> usize {
    (8 + M::POINTER + 4).next_multiple_of(8)
}
