//! Which program each address of a profiled process belongs to, wherever that process had loaded it.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;
use zerocopy::little_endian::U64;

use crate::binary::{Binaries, Profiled};
use crate::diagnostic::{Error, ErrorKind, Fault, Remedy, Result};
use crate::memprof::read::raw::{RawSegment, build_ids_of};

/// No program has so much code. The bound keeps a damaged segment from covering the places of other programs.
const LARGEST_SEGMENT: u64 = 1 << 40;

/// A place in some program that is the same in every process: its address as linked, plus a hash of the build id.
pub(super) type CodePlace = u64;

pub(super) struct ProcessMap {
    /// The modules of the process that were named or found.
    pub programs: Vec<Arc<Profiled>>,
    segments: Vec<LoadedSegment>,
}

/// One code segment of one of the programs.
struct LoadedSegment {
    program: usize,
    loaded_at: u64,
    linked_at: u64,
    first_place: CodePlace,
    size: u64,
}

impl LoadedSegment {
    /// A return address lies after its call, so the end of the segment is included and the start is not.
    #[inline]
    fn holds(&self, offset: u64) -> bool {
        offset.wrapping_sub(1) < self.size
    }
}

impl ProcessMap {
    /// Pairs the segments of a process with those of the programs, by build id and then in order.
    pub fn new(process: &[RawSegment], binaries: &Binaries) -> Result<Self> {
        let build_ids = build_ids_of(process);
        let programs = binaries.programs_of_process(&build_ids)?;
        let mut segments = Vec::new();
        for (index, program) in programs.iter().enumerate() {
            let loaded: Vec<_> = process.iter().filter(|segment| segment.build_id() == program.build_id).collect();
            if loaded.len() != program.code.len() {
                let path = program.path.display();
                let linked = program.code.len();
                let loaded = loaded.len();
                return Err(Error::malformed(format_args!("{path} has {linked} executable segments, not {loaded}")));
            }
            segments.extend(loaded.into_iter().zip(&program.code).map(|(segment, &linked_at)| LoadedSegment {
                program: index,
                loaded_at: segment.start.get(),
                linked_at,
                first_place: xxh3_64(&program.build_id).wrapping_add(linked_at),
                size: (segment.end.get() - segment.start.get()).min(LARGEST_SEGMENT),
            }));
        }
        if segments.is_empty() { Err(needs_program(&build_ids, binaries)) } else { Ok(Self { programs, segments }) }
    }

    /// The places of a stack's addresses, without those in other modules.
    #[inline]
    pub fn places<'a>(&self, addresses: &[U64], places: &'a mut Vec<CodePlace>) -> &'a [CodePlace] {
        places.clear();
        for address in addresses {
            for segment in &self.segments {
                let offset = address.get().wrapping_sub(segment.loaded_at);
                if segment.holds(offset) {
                    places.push(segment.first_place.wrapping_add(offset));
                    break;
                }
            }
        }
        places
    }

    /// The index of the program that has a place, and the address there as it was linked.
    pub fn locate(&self, place: CodePlace) -> Option<(usize, u64)> {
        self.segments.iter().find_map(|segment| {
            let offset = place.wrapping_sub(segment.first_place);
            segment.holds(offset).then(|| (segment.program, segment.linked_at.wrapping_add(offset)))
        })
    }
}

/// The profile is sound, and could be merged once its program is there.
fn needs_program(build_ids: &[&[u8]], binaries: &Binaries) -> Error {
    let ids: Vec<_> = build_ids.iter().map(|id| format!("BuildId: {}", hex::encode(id))).collect();
    let expected = format!("expected binary with one of the following build ids: {}", ids.join(", "));
    let cause = match binaries.profiled() {
        [] => "Path to profiled binary is empty",
        named if named.iter().any(|program| program.build_id.is_empty()) => {
            "No build id found in binary; link it with -Wl,--build-id"
        }
        _ => "No matching executable segments found in binary",
    };
    let error = Error::new(ErrorKind::Incompatible, format_args!("{cause}, {expected}"));
    let remedy = if binaries.profiled().is_empty() { Remedy::NameProfiledBinary } else { Remedy::AddProfiledBinary };
    error.with_fault(Fault::Unavailable).with_remedy(remedy)
}
