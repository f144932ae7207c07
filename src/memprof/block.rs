//! The measurements of one allocation context (LLVM's `MemInfoBlock`), and the subsets that files store.

use crate::codec::Cursor;
use crate::diagnostic::Result;

pub(super) const SIZE: usize = 144;

/// Every field, packed little-endian as in a raw profile. One that a file lacks is 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Block([u8; SIZE]);

/// One measurement. Its tag in a schema is its place in [`FIELDS`], from 1.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub name: &'static str,
    tag: u8,
    offset: u8,
    is_wide: bool,
    rule: Rule,
}

/// What becomes of a field when one process dumps a context again.
#[derive(Clone, Copy)]
enum Rule {
    Sum,
    Min,
    Max,
    Newer,
    Older,
}

pub(super) const FIELDS: [Field; 27] = lay_out([
    ("AllocCount", 4, Rule::Sum),
    ("TotalAccessCount", 8, Rule::Sum),
    ("MinAccessCount", 8, Rule::Min),
    ("MaxAccessCount", 8, Rule::Max),
    ("TotalSize", 8, Rule::Sum),
    ("MinSize", 4, Rule::Min),
    ("MaxSize", 4, Rule::Max),
    ("AllocTimestamp", 4, Rule::Newer),
    ("DeallocTimestamp", 4, Rule::Newer),
    ("TotalLifetime", 8, Rule::Sum),
    ("MinLifetime", 4, Rule::Min),
    ("MaxLifetime", 4, Rule::Max),
    ("AllocCpuId", 4, Rule::Newer),
    ("DeallocCpuId", 4, Rule::Newer),
    ("NumMigratedCpu", 4, Rule::Older),
    ("NumLifetimeOverlaps", 4, Rule::Older),
    ("NumSameAllocCpu", 4, Rule::Older),
    ("NumSameDeallocCpu", 4, Rule::Older),
    ("DataTypeId", 8, Rule::Older),
    ("TotalAccessDensity", 8, Rule::Sum),
    ("MinAccessDensity", 4, Rule::Min),
    ("MaxAccessDensity", 4, Rule::Max),
    ("TotalLifetimeAccessDensity", 8, Rule::Sum),
    ("MinLifetimeAccessDensity", 4, Rule::Min),
    ("MaxLifetimeAccessDensity", 4, Rule::Max),
    ("AccessHistogramSize", 4, Rule::Max),
    ("AccessHistogram", 8, Rule::Older),
]);

pub(super) const ALLOC_COUNT: Field = FIELDS[0];
pub(super) const TOTAL_SIZE: Field = FIELDS[4];
const ALLOC_TIMESTAMP: Field = FIELDS[7];
const DEALLOC_TIMESTAMP: Field = FIELDS[8];
pub(super) const TOTAL_LIFETIME: Field = FIELDS[9];
const ALLOC_CPU: Field = FIELDS[12];
const DEALLOC_CPU: Field = FIELDS[13];
const LIFETIME_OVERLAPS: Field = FIELDS[15];
const SAME_ALLOC_CPU: Field = FIELDS[16];
const SAME_DEALLOC_CPU: Field = FIELDS[17];
pub(super) const LIFETIME_DENSITY: Field = FIELDS[22];
pub(super) const HISTOGRAM_SIZE: Field = FIELDS[25];
pub(super) const HISTOGRAM_POINTER: Field = FIELDS[26];

const fn lay_out<const N: usize>(rows: [(&'static str, u8, Rule); N]) -> [Field; N] {
    let mut fields = [Field { name: "", tag: 0, offset: 0, is_wide: false, rule: Rule::Older }; N];
    let mut index = 0;
    let mut offset = 0;
    while index < N {
        let (name, width, rule) = rows[index];
        fields[index] = Field { name, tag: index as u8 + 1, offset, is_wide: width == 8, rule };
        offset += width;
        index += 1;
    }
    assert!(offset as usize == SIZE);
    fields
}

impl Field {
    #[inline]
    fn width(self) -> usize {
        if self.is_wide { 8 } else { 4 }
    }

    pub fn max(self) -> u64 {
        if self.is_wide { u64::MAX } else { u32::MAX.into() }
    }
}

impl Default for Block {
    fn default() -> Self {
        Self([0; SIZE])
    }
}

impl Block {
    /// A block of which only the first fields are known.
    #[inline]
    pub fn from_prefix(bytes: &[u8]) -> Self {
        bytes.try_into().map(Self).unwrap_or_else(|_| {
            let mut block = Self::default();
            block.0[..bytes.len()].copy_from_slice(bytes);
            block
        })
    }

    #[inline]
    pub fn get(&self, field: Field) -> u64 {
        let mut value = [0; 8];
        copy(field, &self.0[field.offset.into()..], &mut value);
        u64::from_le_bytes(value)
    }

    /// Values too large for the field saturate.
    #[inline]
    pub fn set(&mut self, field: Field, value: u64) {
        copy(field, &value.min(field.max()).to_le_bytes(), &mut self.0[field.offset.into()..]);
    }

    /// Makes each field non-zero if it is so in `other`.
    #[inline]
    pub fn include(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours |= theirs);
    }

    /// Whether [`Self::merge`] would take a sum past its largest value.
    pub fn would_overflow(&self, newer: &Self) -> bool {
        let mut sums = FIELDS.into_iter().filter(|field| matches!(field.rule, Rule::Sum));
        sums.any(|field| newer.get(field) > field.max() - self.get(field))
    }

    /// Adds later measurements of the same context, by the rules of the runtime.
    pub fn merge(&mut self, newer: &Self) {
        for (counter, happened) in [
            (LIFETIME_OVERLAPS, newer.get(ALLOC_TIMESTAMP) < self.get(DEALLOC_TIMESTAMP)),
            (SAME_ALLOC_CPU, newer.get(ALLOC_CPU) == self.get(ALLOC_CPU)),
            (SAME_DEALLOC_CPU, newer.get(DEALLOC_CPU) == self.get(DEALLOC_CPU)),
        ] {
            self.set(counter, self.get(counter) + u64::from(happened));
        }
        for field in FIELDS {
            let old = self.get(field);
            let new = newer.get(field);
            let merged = match field.rule {
                Rule::Sum => old.saturating_add(new),
                Rule::Min => old.min(new),
                Rule::Max => old.max(new),
                Rule::Newer => new,
                Rule::Older => old,
            };
            self.set(field, merged);
        }
    }
}

/// Two copies of constant size, which become single moves.
#[inline]
fn copy(field: Field, from: &[u8], to: &mut [u8]) {
    if field.is_wide { to[..8].copy_from_slice(&from[..8]) } else { to[..4].copy_from_slice(&from[..4]) }
}

/// The fields that a file stores, in its order.
pub(super) struct Schema(Vec<Field>);

impl Schema {
    pub fn full() -> Self {
        Self::first(FIELDS.len())
    }

    pub fn first(count: usize) -> Self {
        Self(FIELDS[..count].to_vec())
    }

    /// What compilers need to tell cold allocations from the rest.
    pub fn hotness() -> Self {
        Self(vec![ALLOC_COUNT, TOTAL_SIZE, TOTAL_LIFETIME, LIFETIME_DENSITY])
    }

    pub fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        let mut schema = Self(Vec::new());
        for _ in 0..cursor.u64()? {
            let tag = cursor.u64()?;
            let field = FIELDS.into_iter().find(|&field| u64::from(field.tag) == tag && !schema.contains(field));
            let invalid = || cursor.error(format_args!("memprof schema invalid: tag {tag} is unknown or repeated"));
            schema.0.push(field.ok_or_else(invalid)?);
        }
        Ok(schema)
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.extend((self.0.len() as u64).to_le_bytes());
        out.extend(self.0.iter().flat_map(|field| u64::from(field.tag).to_le_bytes()));
    }

    pub fn contains(&self, field: Field) -> bool {
        self.0.iter().any(|ours| ours.tag == field.tag)
    }

    /// The bytes of a stored block.
    pub fn block_size(&self) -> usize {
        self.0.iter().map(|field| field.width()).sum()
    }

    /// `bytes` has [`Self::block_size`] bytes.
    #[inline]
    pub fn unpack(&self, mut bytes: &[u8]) -> Block {
        let mut block = Block::default();
        for &field in &self.0 {
            copy(field, bytes, &mut block.0[field.offset.into()..]);
            bytes = &bytes[field.width()..];
        }
        block
    }

    /// `out` has [`Self::block_size`] bytes.
    #[inline]
    pub fn pack(&self, block: &Block, mut out: &mut [u8]) {
        for &field in &self.0 {
            copy(field, &block.0[field.offset.into()..], out);
            out = &mut out[field.width()..];
        }
    }
}
