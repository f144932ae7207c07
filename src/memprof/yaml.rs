//! Heap profiles in YAML, as people write them and as `show --memory` prints indexed ones.

use std::fmt;

use hashbrown::HashSet;
use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};

use super::access::{self, DataAccess, Name, Sampled, Subject};
use super::block::{Block, FIELDS, Field};
use super::heap::{Allocation, BlockIndex, Blocks, CallSite, Heap, Record};
use super::stacks::{Frame, Stack, Stacks, guid};
use crate::codec::names;
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::text;

/// The oldest LLVM release that reads YAML.
pub(super) const FIRST_RELEASE: u32 = 20;

#[derive(serde::Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Document {
    #[serde(default)]
    heap_profile_records: Vec<FunctionEntry>,
    data_access_profiles: Option<AccessEntry>,
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct FunctionEntry {
    #[serde(rename = "GUID")]
    guid: Guid,
    #[serde(default)]
    alloc_sites: Vec<AllocationEntry>,
    #[serde(default)]
    call_sites: Vec<CallEntry>,
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct AllocationEntry {
    callstack: Vec<FrameEntry>,
    mem_info_block: BlockEntry,
}

#[derive(Default)]
struct BlockEntry {
    block: Block,
    /// The values that their fields cannot hold.
    too_large: Vec<(Field, u64)>,
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct CallEntry {
    frames: Vec<FrameEntry>,
    #[serde(default)]
    callee_guids: Vec<Guid>,
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct FrameEntry {
    function: Guid,
    line_offset: Number<u32>,
    column: Number<u32>,
    is_inline_frame: Boolean,
}

#[derive(serde::Deserialize, Default)]
#[serde(rename_all = "PascalCase", deny_unknown_fields, default)]
struct AccessEntry {
    sampled_records: Vec<SampledEntry>,
    known_cold_symbols: Vec<Text>,
    known_cold_str_hashes: Vec<Number<u64>>,
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct SampledEntry {
    #[serde(default)]
    symbol: Text,
    #[serde(default)]
    hash: Number<u64>,
    access_count: Number<u64>,
    #[serde(default)]
    locations: Vec<LocationEntry>,
}

#[derive(serde::Deserialize, Default)]
#[serde(rename_all = "PascalCase", deny_unknown_fields, default)]
struct LocationEntry {
    file_name: Text,
    line: Number<u32>,
}

/// A function: its GUID in hexadecimal, or its name.
#[derive(serde::Deserialize)]
#[serde(try_from = "String")]
struct Guid(u64);

/// A symbol or file name that an indexed profile can hold.
#[derive(serde::Deserialize, Default)]
#[serde(try_from = "String")]
struct Text(Vec<u8>);

/// A number, which LLVM also reads in quotes, and in any base that its prefix gives.
#[derive(serde::Deserialize, Default)]
#[serde(try_from = "String", bound = "T: TryFrom<u64>")]
struct Number<T>(T);

/// A truth value, which may be in quotes too.
#[derive(serde::Deserialize)]
#[serde(try_from = "String")]
struct Boolean(bool);

/// The heap of each document, and what was dropped.
pub(super) fn read(bytes: &[u8]) -> Result<(Vec<Heap>, Vec<Warning>)> {
    // Nesting and aliases keep their bounds; what grows only with the file needs none.
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_documents: usize::MAX,
            max_total_scalar_bytes: usize::MAX,
        },
        null_as_string: true,
        with_snippet: false,
    };
    let documents: Vec<Document> =
        serde_saphyr::from_bytes_multiple_with_options(&text::decode(bytes)?, options).map_err(invalid)?;
    let mut warnings = Vec::new();
    let heaps: Vec<_> =
        documents.into_iter().map(|document| document.into_heap(&mut warnings)).collect::<Result<_>>()?;
    if heaps.iter().all(Heap::is_empty) {
        return Err(Error::malformed("The profile is empty."));
    }
    Ok((heaps, warnings))
}

fn invalid(error: serde_saphyr::Error) -> Error {
    let invalid = Error::malformed(format_args!("invalid MemProf YAML: {error}"));
    match error.location() {
        Some(location) => invalid.at_line(location.line() as usize),
        None => invalid,
    }
}

impl Document {
    fn into_heap(self, warnings: &mut Vec<Warning>) -> Result<Heap> {
        let mut heap = Heap::default();
        let mut blocks = Vec::new();
        let mut functions = HashSet::new();
        for FunctionEntry { guid: Guid(function), alloc_sites, call_sites } in self.heap_profile_records {
            for (field, value) in alloc_sites.iter().flat_map(|site| &site.mem_info_block.too_large) {
                let name = field.name;
                let max = field.max();
                let cause =
                    format_args!("{name} of GUID {function:#x} is cut from {value} to {max}, the most it holds");
                warnings.push(Warning::new(WarningKind::DataDropped, cause));
            }
            let allocations = alloc_sites.into_iter().map(|site| Allocation {
                stack: add_stack(&mut heap.stacks, site.callstack),
                block: BlockIndex::push(&mut blocks, site.mem_info_block.block),
            });
            let allocations = allocations.collect();
            let calls = call_sites.into_iter().map(|site| CallSite {
                stack: add_stack(&mut heap.stacks, site.frames),
                callees: site.callee_guids.into_iter().map(|Guid(callee)| callee).collect(),
            });
            let record = Record { function, allocations, calls: calls.collect() };
            if functions.insert(function) {
                heap.records.push(record);
            } else {
                let cause = format_args!("a repeated heap record is dropped: GUID {function:#x} has an earlier one");
                warnings.push(Warning::new(WarningKind::DataDropped, cause));
            }
        }
        heap.blocks = Blocks::new(blocks);
        heap.access = self.data_access_profiles.unwrap_or_default().into_profile()?;
        Ok(heap)
    }
}

fn add_stack(stacks: &mut Stacks, entries: Vec<FrameEntry>) -> Stack {
    stacks.add_frames(entries.into_iter().map(|FrameEntry { function, line_offset, column, is_inline_frame }| Frame {
        is_inline: is_inline_frame.0,
        ..Frame::new(function.0, line_offset.0, column.0)
    }))
}

impl AccessEntry {
    fn into_profile(self) -> Result<DataAccess> {
        let mut profile = DataAccess::default();
        for SampledEntry { symbol, hash: Number(hash), access_count: Number(count), locations } in self.sampled_records
        {
            let subject = if symbol.0.is_empty() { Subject::Literal(hash) } else { Subject::Symbol(symbol.symbol()) };
            let locations = locations.into_iter().map(|place| (place.file_name.0.into(), place.line.0)).collect();
            profile.add(subject, Sampled { count, locations });
        }
        if self.known_cold_symbols.iter().any(|name| name.0.is_empty()) {
            return Err(Error::malformed("invalid MemProf YAML: KnownColdSymbols has an empty symbol name"));
        }
        profile.cold_symbols.extend(self.known_cold_symbols.iter().map(Text::symbol));
        profile.cold_hashes.extend(self.known_cold_str_hashes.into_iter().map(|Number(hash)| hash));
        Ok(profile)
    }
}

impl TryFrom<String> for Guid {
    type Error = &'static str;

    fn try_from(word: String) -> Result<Self, Self::Error> {
        match word.as_bytes() {
            // LLVM prints GUIDs in decimal in places, and those must not pass for names.
            digits if digits.iter().all(u8::is_ascii_digit) => Err("use a hexadecimal GUID or a function instead"),
            number @ [b'0', b'x' | b'X', ..] => text::any_base(number).map(Self).ok_or("invalid hex64 number"),
            name => Ok(Self(guid(name))),
        }
    }
}

impl<T: TryFrom<u64>> TryFrom<String> for Number<T> {
    type Error = String;

    fn try_from(word: String) -> Result<Self, Self::Error> {
        let invalid = || format!("invalid {} '{word}'", std::any::type_name::<T>());
        let number = text::any_base(word.as_bytes()).ok_or_else(invalid)?;
        number.try_into().map(Self).map_err(|_| invalid())
    }
}

impl TryFrom<String> for Boolean {
    type Error = String;

    fn try_from(word: String) -> Result<Self, Self::Error> {
        match &*word.to_ascii_lowercase() {
            "true" | "yes" | "y" | "on" => Ok(Self(true)),
            "false" | "no" | "n" | "off" => Ok(Self(false)),
            _ => Err(format!("invalid boolean '{word}'")),
        }
    }
}

impl Text {
    fn symbol(&self) -> Name {
        access::canonical_symbol(&self.0).into()
    }
}

impl TryFrom<String> for Text {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        if name.as_bytes().contains(&names::SEPARATOR) {
            Err("a name cannot hold byte 1")
        } else {
            Ok(Self(name.into()))
        }
    }
}

impl<'de> Deserialize<'de> for BlockEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for BlockEntry {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the fields of a MemInfoBlock")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(name) = map.next_key::<String>()? {
            let unknown = || de::Error::custom(format_args!("a MemInfoBlock has no field '{name}'"));
            let field = FIELDS.into_iter().find(|field| field.name == name).ok_or_else(unknown)?;
            let Number(value) = map.next_value()?;
            self.block.set(field, value);
            self.too_large.extend((value > field.max()).then_some((field, value)));
        }
        Ok(self)
    }
}
