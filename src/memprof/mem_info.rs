//! The measurements of one allocation context (LLVM's `MemInfoBlock`), and the subsets of them that files store.

use zerocopy::{FromBytes, Immutable, KnownLayout};

use self::FieldRule::{Events, First, Last, Maximum, Minimum, Total};
use crate::codec::Cursor;
use crate::diagnostic::Result;

/// Every field, packed little-endian as in a raw profile. A field that a file lacks is 0.
#[derive(Clone, Copy, PartialEq, Eq, FromBytes, Immutable, KnownLayout)]
#[repr(transparent)]
pub(crate) struct MemInfo([u8; Self::SIZE]);

/// One measurement. Its tag in a schema is its place in [`FIELDS`], counted from 1.
#[derive(Clone, Copy)]
pub(crate) struct MemInfoField {
    pub name: &'static str,
    tag: u8,
    offset: u8,
    is_wide: bool,
    rule: FieldRule,
}

/// What becomes of a field when the measurements of one context are added up.
#[derive(Clone, Copy)]
pub(super) enum FieldRule {
    Total,
    Minimum,
    Maximum,
    /// It counts how often an allocation was related in some way to the one before it.
    Events,
    First,
    Last,
}

pub(crate) const FIELDS: [MemInfoField; 27] = lay_out([
    ("AllocCount", 4, Total),
    ("TotalAccessCount", 8, Total),
    ("MinAccessCount", 8, Minimum),
    ("MaxAccessCount", 8, Maximum),
    ("TotalSize", 8, Total),
    ("MinSize", 4, Minimum),
    ("MaxSize", 4, Maximum),
    ("AllocTimestamp", 4, Last),
    ("DeallocTimestamp", 4, Last),
    ("TotalLifetime", 8, Total),
    ("MinLifetime", 4, Minimum),
    ("MaxLifetime", 4, Maximum),
    ("AllocCpuId", 4, Last),
    ("DeallocCpuId", 4, Last),
    ("NumMigratedCpu", 4, Events),
    ("NumLifetimeOverlaps", 4, Events),
    ("NumSameAllocCpu", 4, Events),
    ("NumSameDeallocCpu", 4, Events),
    ("DataTypeId", 8, First),
    ("TotalAccessDensity", 8, Total),
    ("MinAccessDensity", 4, Minimum),
    ("MaxAccessDensity", 4, Maximum),
    ("TotalLifetimeAccessDensity", 8, Total),
    ("MinLifetimeAccessDensity", 4, Minimum),
    ("MaxLifetimeAccessDensity", 4, Maximum),
    ("AccessHistogramSize", 4, Maximum),
    ("AccessHistogram", 8, First),
]);

pub(crate) const ALLOC_COUNT: MemInfoField = FIELDS[0];
pub(crate) const TOTAL_SIZE: MemInfoField = FIELDS[4];
pub(super) const ALLOC_TIMESTAMP: MemInfoField = FIELDS[7];
pub(super) const DEALLOC_TIMESTAMP: MemInfoField = FIELDS[8];
pub(super) const TOTAL_LIFETIME: MemInfoField = FIELDS[9];
pub(super) const ALLOC_CPU: MemInfoField = FIELDS[12];
pub(super) const DEALLOC_CPU: MemInfoField = FIELDS[13];
pub(super) const MIGRATIONS: MemInfoField = FIELDS[14];
pub(super) const LIFETIME_OVERLAPS: MemInfoField = FIELDS[15];
pub(super) const SAME_ALLOC_CPU: MemInfoField = FIELDS[16];
pub(super) const SAME_DEALLOC_CPU: MemInfoField = FIELDS[17];
pub(super) const ACCESS_DENSITY: MemInfoField = FIELDS[19];
pub(super) const LIFETIME_DENSITY: MemInfoField = FIELDS[22];
pub(super) const HISTOGRAM_SIZE: MemInfoField = FIELDS[25];
pub(super) const HISTOGRAM_POINTER: MemInfoField = FIELDS[26];

/// The fields by which compilers tell cold allocations from the rest.
pub(super) const HOTNESS_FIELDS: [MemInfoField; 4] = [ALLOC_COUNT, TOTAL_SIZE, TOTAL_LIFETIME, LIFETIME_DENSITY];

/// Gives each field, of which a row has the name, the width and the rule, its tag and its offset.
const fn lay_out<const N: usize>(rows: [(&'static str, u8, FieldRule); N]) -> [MemInfoField; N] {
    let mut fields = [MemInfoField { name: "", tag: 0, offset: 0, is_wide: false, rule: First }; N];
    let mut index = 0;
    let mut offset = 0;
    while index < N {
        let (name, width, rule) = rows[index];
        fields[index] = MemInfoField { name, tag: index as u8 + 1, offset, is_wide: width == 8, rule };
        offset += width;
        index += 1;
    }
    assert!(offset as usize == MemInfo::SIZE);
    fields
}

/// The `N` fields that have a rule.
pub(super) const fn fields_with<const N: usize>(rule: FieldRule) -> [MemInfoField; N] {
    let mut fields = [ALLOC_COUNT; N];
    let mut found = 0;
    let mut index = 0;
    while index < FIELDS.len() {
        if FIELDS[index].rule as u8 == rule as u8 {
            fields[found] = FIELDS[index];
            found += 1;
        }
        index += 1;
    }
    assert!(found == N);
    fields
}

/// Runs a block with the place and the field of each item of a constant list.
///
/// Every field is then a constant, and its offset and width become part of the instructions. The compiler does not unroll
/// a plain loop so, and packing or adding a site took five times as long with one.
macro_rules! for_each_field {
    ($place:pat, $field:ident in $fields:ident, $body:block) => {
        for_each_field!($place, $field in $fields, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26)
    };
    ($place:pat, $field:ident in $fields:ident, $body:block, $($index:literal)*) => {{
        $(if let Some(($place, $field)) = const { $crate::memprof::mem_info::field_at(&$fields, $index) } $body)*
    }};
}
pub(super) use for_each_field;

pub(super) const fn field_at(fields: &[MemInfoField], place: usize) -> Option<(usize, MemInfoField)> {
    if place < fields.len() { Some((place, fields[place])) } else { None }
}

impl MemInfoField {
    pub(super) fn named(name: &str) -> Option<Self> {
        FIELDS.iter().find(|field| field.name == name).copied()
    }

    /// The same as `==`, for constants.
    pub(super) const fn is(self, other: Self) -> bool {
        self.tag == other.tag
    }

    #[inline(always)]
    fn width(self) -> usize {
        if self.is_wide { 8 } else { 4 }
    }

    #[inline]
    pub(super) fn max(self) -> u64 {
        if self.is_wide { u64::MAX } else { u32::MAX.into() }
    }

    /// Copies a value of this field. Each branch has a constant size, and so is a single move.
    #[inline(always)]
    fn copy(self, from: &[u8], to: &mut [u8]) {
        if self.is_wide { to[..8].copy_from_slice(&from[..8]) } else { to[..4].copy_from_slice(&from[..4]) }
    }
}

impl PartialEq for MemInfoField {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.is(*other)
    }
}

impl Default for MemInfo {
    #[inline]
    fn default() -> Self {
        Self([0; Self::SIZE])
    }
}

impl MemInfo {
    pub(super) const SIZE: usize = 144;

    #[inline(always)]
    pub fn get(&self, field: MemInfoField) -> u64 {
        let mut value = [0; 8];
        field.copy(&self.0[field.offset.into()..], &mut value);
        u64::from_le_bytes(value)
    }

    /// A value that is too large for the field becomes the largest that fits.
    #[inline(always)]
    pub(super) fn set(&mut self, field: MemInfoField, value: u64) {
        field.copy(&value.min(field.max()).to_le_bytes(), &mut self.0[field.offset.into()..]);
    }

    /// Makes each field non-zero if it is so in `other`.
    #[inline]
    pub(super) fn include(&mut self, other: &Self) {
        for (ours, theirs) in self.0.iter_mut().zip(&other.0) {
            *ours |= theirs;
        }
    }

    /// Takes the value of a field from the front of `bytes`.
    #[inline(always)]
    pub(super) fn read_field(&mut self, field: MemInfoField, bytes: &mut &[u8]) {
        field.copy(bytes, &mut self.0[field.offset.into()..]);
        *bytes = &bytes[field.width()..];
    }

    /// Puts the value of a field at the front of `out`, and moves past it.
    #[inline(always)]
    pub(super) fn write_field(&self, field: MemInfoField, out: &mut &mut [u8]) {
        field.copy(&self.0[field.offset.into()..], out);
        *out = &mut std::mem::take(out)[field.width()..];
    }
}

/// The fields that a file stores, in its order. In the file it is a count and then their tags, all 64 bits wide.
pub(crate) struct MemInfoSchema {
    fields: Vec<MemInfoField>,
    size: usize,
    /// Whether the fields are the first of [`FIELDS`], so that one copy moves them all.
    is_prefix: bool,
}

impl MemInfoSchema {
    pub(super) fn new(fields: &[MemInfoField]) -> Self {
        let size = fields.iter().map(|field| field.width()).sum();
        Self { fields: fields.to_vec(), size, is_prefix: FIELDS.starts_with(fields) }
    }

    pub(super) fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        let mut fields = Vec::new();
        for _ in 0..cursor.u64()? {
            let tag = cursor.u64()?;
            match FIELDS.into_iter().find(|field| u64::from(field.tag) == tag) {
                Some(field) if !fields.contains(&field) => fields.push(field),
                _ => return Err(cursor.error(format_args!("memprof schema invalid: tag {tag} is unknown or repeated"))),
            }
        }
        Ok(Self::new(&fields))
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.extend((self.fields.len() as u64).to_le_bytes());
        for field in &self.fields {
            out.extend(u64::from(field.tag).to_le_bytes());
        }
    }

    pub fn fields(&self) -> &[MemInfoField] {
        &self.fields
    }

    /// The bytes that the measurements of one site take in a file.
    pub(super) fn size(&self) -> usize {
        self.size
    }

    /// The measurements in `bytes`, of which there are [`Self::size`]. `buffer` must be 0 in all other fields.
    #[inline]
    pub(super) fn unpack<'a>(&self, mut bytes: &'a [u8], buffer: &'a mut MemInfo) -> &'a MemInfo {
        if !self.is_prefix {
            self.fields.iter().for_each(|&field| buffer.read_field(field, &mut bytes));
        } else if let Ok(whole) = MemInfo::ref_from_bytes(bytes) {
            return whole;
        } else {
            buffer.0[..bytes.len()].copy_from_slice(bytes);
        }
        buffer
    }

    /// `out` has [`Self::size`] bytes.
    #[inline]
    pub(super) fn pack(&self, info: &MemInfo, mut out: &mut [u8]) {
        if self.is_prefix {
            out.copy_from_slice(&info.0[..self.size]);
        } else {
            self.fields.iter().for_each(|&field| info.write_field(field, &mut out));
        }
    }
}
