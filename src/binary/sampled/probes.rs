//! The pseudo-probes of a sampled program, by the instruction that each belongs to.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;
use object::Endianness;

use super::functions::CodeSymbol;
use super::layout::{CodeLayout, CodeOffset};
use super::{InlineFrame, SourcePoint};
use crate::binary::pseudo_probes::{self, BodyHeader, EncodedProbe, ProbeAddress};
use crate::codec::{Cursor, name_hash};
use crate::diagnostic::Result;

#[derive(Default)]
pub(crate) struct ProbeTable {
    pub frames: Vec<InlineFrame>,
    /// The probes, sorted by offset, and then in the order of the file.
    probes: Vec<PlacedProbe>,
}

pub(crate) struct PlacedProbe {
    pub instruction: CodeOffset,
    pub point: SourcePoint,
    pub is_call: bool,
    /// Whether the probe lies in the code of another function. The compiler has then lost the inlined calls that led
    /// there.
    pub is_stray: bool,
}

impl ProbeTable {
    /// Takes the contents of the two sections, and the sorted symbols.
    pub(super) fn decode(
        descriptors: &[u8],
        probes: &[u8],
        symbols: &[CodeSymbol<'_>],
        layout: &CodeLayout,
    ) -> Result<Self> {
        let mut decoder = ProbeDecoder {
            functions: HashMap::new(),
            symbols: HashMap::new(),
            layout,
            address: None,
            is_stray: false,
            has_absolute_addresses: false,
            table: Self::default(),
        };
        for descriptor in pseudo_probes::descriptors(descriptors, Endianness::Little)? {
            decoder.functions.entry(descriptor.guid).or_insert((descriptor.name.into(), descriptor.checksum));
        }
        for symbol in symbols {
            decoder.symbols.entry(name_hash(symbol.name)).or_default().push_back(symbol);
        }
        let mut cursor = Cursor::new(probes);
        while !cursor.is_empty() {
            decoder.read_function(&mut cursor)?;
        }
        decoder.table.probes.sort_by_key(|probe| probe.instruction);
        Ok(decoder.table)
    }

    /// The probes of the instructions in `range`.
    pub fn within(&self, range: Range<CodeOffset>) -> &[PlacedProbe] {
        let rest = &self.probes[self.probes.partition_point(|probe| probe.instruction < range.start)..];
        &rest[..rest.partition_point(|probe| probe.instruction < range.end)]
    }

    /// The name of the function that holds a probe, whatever was inlined into it.
    pub fn function_of(&self, probe: &PlacedProbe) -> &Arc<[u8]> {
        let mut frame = &self.frames[probe.point.frame as usize];
        while let Some(call) = frame.call {
            frame = &self.frames[call.frame as usize];
        }
        &frame.name
    }
}

struct ProbeDecoder<'a> {
    /// The name and the checksum of each GUID.
    functions: HashMap<u64, (Arc<[u8]>, u64)>,
    /// The symbols that have each GUID. Static functions may share one.
    symbols: HashMap<u64, VecDeque<&'a CodeSymbol<'a>>>,
    layout: &'a CodeLayout,
    /// The address that the next distance counts from. It is unknown if the function's symbol is gone.
    address: Option<u64>,
    /// Whether the symbol that `address` came from is of another function than the probes.
    is_stray: bool,
    /// In the encoding of LLVM 15 and earlier, distances run on from one function to the next.
    has_absolute_addresses: bool,
    table: ProbeTable,
}

impl ProbeDecoder<'_> {
    fn read_function(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        // The frames that are being read, each with the number of its inlinees that are still to come.
        let mut open = vec![self.read_body(cursor, None)?];
        while let Some((frame, inlinees)) = open.last_mut() {
            if *inlinees == 0 {
                open.pop();
                continue;
            }
            *inlinees -= 1;
            let call = SourcePoint { frame: *frame, offset: pseudo_probes::read_number(cursor)?, discriminator: 0 };
            open.push(self.read_body(cursor, Some(call))?);
        }
        Ok(())
    }

    /// Reads the probes of a function or an inlinee, and gives its frame and the number of its inlinees.
    fn read_body(&mut self, cursor: &mut Cursor<'_>, call: Option<SourcePoint>) -> Result<(u32, u64)> {
        let header = BodyHeader::read(cursor)?;
        let Some((name, checksum)) = self.functions.get(&header.guid).cloned() else {
            return Err(cursor.error(format_args!("the function with the GUID {} has no descriptor", header.guid)));
        };
        let frame = self.table.frames.len() as u32;
        self.table.frames.push(InlineFrame { name: name.clone(), checksum, call });
        let starts_with_sentinel =
            header.probes != 0 && matches!(EncodedProbe::read(&mut cursor.clone())?.address, ProbeAddress::Sentinel(_));
        if call.is_none() && !self.has_absolute_addresses && !starts_with_sentinel {
            self.start_at_symbol(header.guid, &name);
        }
        for _ in 0..header.probes {
            let probe = EncodedProbe::read(cursor)?;
            match probe.address {
                ProbeAddress::Sentinel(guid) => {
                    self.start_at_symbol(guid, &name);
                    continue;
                }
                ProbeAddress::Relative(distance) => {
                    self.address = self.address.map(|address| address.wrapping_add_signed(distance));
                }
                ProbeAddress::Absolute(address) => {
                    self.address = Some(address);
                    self.has_absolute_addresses = true;
                }
            }
            if let Some(instruction) = self.address.and_then(|address| self.layout.offset_of(address)) {
                let point = SourcePoint { frame, offset: probe.number, discriminator: probe.discriminator };
                self.table.probes.push(PlacedProbe {
                    instruction,
                    point,
                    is_call: probe.is_call,
                    is_stray: self.is_stray,
                });
            }
        }
        Ok((frame, header.inlinees))
    }

    /// Makes the next probes, which are of `function`, count from the symbol with this GUID.
    fn start_at_symbol(&mut self, guid: u64, function: &[u8]) {
        // Symbols of one name are used in turn, since the linker keeps code and probes in the same order.
        let symbol = match self.symbols.get_mut(&guid) {
            Some(namesakes) if namesakes.len() > 1 => namesakes.pop_front(),
            Some(only) => only.front().copied(),
            None => None,
        };
        self.address = symbol.map(|symbol| self.layout.base + u64::from(symbol.start));
        self.is_stray = symbol.is_some_and(|symbol| symbol.name != function && symbol.function_name() != function);
    }
}
