//! The sections that `-fpseudo-probe-for-profiling` adds, as LLVM's `MCPseudoProbeDecoder` reads them.
//!
//! A pseudo-probe marks a basic block or a call of the source, and keeps its number whatever the optimiser does.
//!
//! ```text
//! .pseudo_probe_desc   for each function: u64 GUID, u64 checksum, uleb length, name
//!
//! .pseudo_probe        one body for each stretch of code that has a symbol
//!   body               u64 GUID, uleb probes, uleb inlinees, the probes, the inlinees
//!   probe              uleb number
//!                      u8    bits 0-3 kind, bit 5 sentinel, bit 6 has a discriminator, bit 7 relative
//!                      sleb  distance from the last probe if relative, or else
//!                      u64   the GUID of a symbol if it is a sentinel, or else an address (up to LLVM 15)
//!                      uleb  discriminator, if it has one
//!   inlinee            uleb number of the call's probe, body
//! ```
//!
//! The first distance of a body counts from the symbol that has its GUID. Where the symbol has another name, as the
//! cold part of a function does, a sentinel comes first and names it.

use object::{Endian, Endianness};

use crate::codec::Cursor;
use crate::diagnostic::Result;

pub(super) const DESCRIPTORS_SECTION: &str = ".pseudo_probe_desc";
pub(super) const PROBES_SECTION: &str = ".pseudo_probe";

const KIND: u8 = 0x0f;
const BLOCK_KIND: u8 = 0;
const IS_SENTINEL: u8 = 0x20;
const HAS_DISCRIMINATOR: u8 = 0x40;
const IS_RELATIVE: u8 = 0x80;

/// A function that has probes.
pub(super) struct ProbeDescriptor<'a> {
    pub guid: u64,
    /// The checksum of its control flow.
    pub checksum: u64,
    pub name: &'a [u8],
}

/// The start of the probes of a function or an inlinee.
pub(super) struct BodyHeader {
    pub guid: u64,
    pub probes: u64,
    pub inlinees: u64,
}

/// A probe as it is stored.
pub(super) struct EncodedProbe {
    pub number: u32,
    pub discriminator: u32,
    pub is_call: bool,
    pub address: ProbeAddress,
}

pub(super) enum ProbeAddress {
    /// The distance from the last probe.
    Relative(i64),
    Absolute(u64),
    /// The probe is no real one. It says that those after it count from the symbol with this GUID.
    Sentinel(u64),
}

pub(super) fn descriptors(section: &[u8], order: Endianness) -> Result<Vec<ProbeDescriptor<'_>>> {
    let mut cursor = Cursor::new(section);
    let mut descriptors = Vec::new();
    while !cursor.is_empty() {
        let guid = order.read_u64(cursor.read()?);
        let checksum = order.read_u64(cursor.read()?);
        let length = cursor.uleb()?;
        descriptors.push(ProbeDescriptor { guid, checksum, name: cursor.take(length)? });
    }
    Ok(descriptors)
}

impl BodyHeader {
    pub fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        Ok(Self { guid: cursor.u64()?, probes: cursor.uleb()?, inlinees: cursor.uleb()? })
    }
}

impl EncodedProbe {
    pub fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        let number = read_number(cursor)?;
        let flags = cursor.u8()?;
        let address = if flags & IS_RELATIVE != 0 {
            ProbeAddress::Relative(read_distance(cursor)?)
        } else if flags & IS_SENTINEL != 0 {
            ProbeAddress::Sentinel(cursor.u64()?)
        } else {
            ProbeAddress::Absolute(cursor.u64()?)
        };
        let discriminator = if flags & HAS_DISCRIMINATOR != 0 { read_number(cursor)? } else { 0 };
        Ok(Self { number, discriminator, is_call: flags & KIND != BLOCK_KIND, address })
    }
}

pub(super) fn read_number(cursor: &mut Cursor<'_>) -> Result<u32> {
    u32::try_from(cursor.uleb()?).map_err(|_| cursor.error("a number has over 32 bits"))
}

/// Reads a signed LEB128, which is an unsigned one whose highest bit is the sign.
fn read_distance(cursor: &mut Cursor<'_>) -> Result<i64> {
    let start = cursor.offset();
    let value = cursor.uleb()? as i64;
    let unused_bits = 64usize.saturating_sub(7 * (cursor.offset() - start));
    Ok(value << unused_bits >> unused_bits)
}
