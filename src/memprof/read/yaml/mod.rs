//! Heap profiles in YAML, as people write them and as `show --memory` prints indexed ones.
//!
//! It is the format of LLVM's `YAMLMemProfReader`. Each site goes to the sink as soon as it has been parsed, so the
//! lists that can be long are read by hand, and serde derives only what is in [`entries`].

mod documents;
mod entries;

use std::fmt;

use hashbrown::HashSet;
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{with_deserializer_from_reader_with_options, with_deserializer_from_slice_with_options};

use self::documents::YamlDocuments;
use self::entries::{AllocationEntry, CallSiteEntry, FrameEntry, GuidWord, NameWord, NumberWord, SampledEntry};
use crate::diagnostic::{Error, Result, Warning, WarningKind, Warnings};
use crate::memprof::access::{AccessFact, AccessSubject};
use crate::memprof::records::{HeapCall, RecordOrder};
use crate::memprof::sink::HeapSink;
use crate::memprof::stacks::Frame;
use crate::text;

/// What a GUID takes in a set that may be growing.
const GUID_BYTES: usize = 32;

/// What becomes of a record whose function has an earlier one in the same document.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RepeatedRecords {
    United,
    /// The later record is dropped, as in LLVM.
    Dropped,
}

#[derive(serde::Deserialize)]
#[serde(field_identifier)]
enum DocumentKey {
    HeapProfileRecords,
    DataAccessProfiles,
}

#[derive(serde::Deserialize)]
#[serde(field_identifier)]
enum HeapRecordKey {
    #[serde(rename = "GUID")]
    Guid,
    AllocSites,
    CallSites,
}

#[derive(serde::Deserialize)]
#[serde(field_identifier)]
enum AccessKey {
    SampledRecords,
    KnownColdSymbols,
    KnownColdStrHashes,
}

#[allow(clippy::large_enum_variant, reason = "most are the large kind, and are used at once")]
enum SiteEntry {
    Allocation(AllocationEntry),
    Call(CallSiteEntry),
}

struct YamlReader<'a> {
    sink: &'a mut dyn HeapSink,
    repeated: RepeatedRecords,
    /// The functions of this document, if repeated ones are dropped.
    functions: HashSet<u64>,
    /// The function of the record that is being read, once its key has come.
    function: Option<u64>,
    is_dropped: bool,
    /// The sites that came before that key, as they do where keys are sorted.
    early_sites: Vec<SiteEntry>,
    early_bytes: usize,
    most_early_bytes: usize,
    has_data: bool,
    warnings: Warnings,
    /// An error from outside the parser. It is kept here because the parser's own errors can carry only text.
    failure: Option<Error>,
}

/// Reads every document, and returns what was dropped.
///
/// A text of more than `most_resident` bytes is streamed, so that it is never in memory whole. That is a third slower.
pub(crate) fn read_yaml(
    bytes: &[u8],
    repeated: RepeatedRecords,
    most_resident: usize,
    sink: &mut dyn HeapSink,
) -> Result<Vec<Warning>> {
    if text::needs_decoding(bytes) {
        sink.hold(2 * bytes.len())?;
    }
    let text = text::decode(bytes)?;
    let mut documents = YamlDocuments::new(&text);
    let mut reader = YamlReader {
        sink,
        repeated,
        functions: HashSet::new(),
        function: None,
        is_dropped: false,
        early_sites: Vec::new(),
        early_bytes: 0,
        most_early_bytes: 0,
        has_data: false,
        warnings: Warnings::default(),
        failure: None,
    };
    while let Some(earlier_lines) = documents.next_document() {
        // The parser's limits on nesting and aliases stay. Those on sizes are lifted, since sizes grow only with the
        // file.
        let options = serde_saphyr::options! {
            budget: serde_saphyr::budget! {
                max_reader_input_bytes: None,
                max_events: usize::MAX,
                max_nodes: usize::MAX,
                max_total_scalar_bytes: usize::MAX,
            },
            null_as_string: true,
            with_snippet: false,
        };
        let document = YamlMap(&mut reader, MapKind::Document);
        let parsed = if text.len() > most_resident {
            with_deserializer_from_reader_with_options(&mut documents, options, |parser| document.deserialize(parser))
        } else {
            let text = documents.rest_of_document();
            with_deserializer_from_slice_with_options(text, options, |parser| document.deserialize(parser))
        };
        if let Err(error) = parsed {
            return Err(reader.failure.unwrap_or_else(|| invalid(&error, earlier_lines)));
        }
        reader.functions.clear();
        reader.sink.end_profile(RecordOrder::Inserted)?;
    }
    if !reader.has_data {
        return Err(Error::malformed("The profile is empty."));
    }
    Ok(reader.warnings.into_vec())
}

fn invalid(error: &serde_saphyr::Error, earlier_lines: usize) -> Error {
    let cause = format!("invalid MemProf YAML: {error}");
    let Some(location) = error.location() else { return Error::malformed(cause) };
    // The parser counts lines from the start of the document.
    let line = earlier_lines + location.line() as usize;
    Error::malformed(cause.replace(&format!("line {},", location.line()), &format!("line {line},"))).at_line(line)
}

impl YamlReader<'_> {
    /// Runs a step that is not parsing. If it fails, the parser gets an error that only makes it stop.
    fn run<E: de::Error>(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Result<(), E> {
        self.has_data = true;
        step(self).map_err(|error| {
            self.failure = Some(error);
            E::custom("stopped")
        })
    }

    fn read_document<'de, A: MapAccess<'de>>(&mut self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key()? {
            match key {
                DocumentKey::HeapProfileRecords => map.next_value_seed(RecordList(self))?,
                DocumentKey::DataAccessProfiles => map.next_value_seed(YamlMap(self, MapKind::Accesses))?,
            }
        }
        Ok(())
    }

    fn read_record<'de, A: MapAccess<'de>>(&mut self, mut map: A) -> Result<(), A::Error> {
        self.function = None;
        while let Some(key) = map.next_key()? {
            match key {
                HeapRecordKey::Guid => {
                    let GuidWord(function) = map.next_value()?;
                    self.run(|reader| reader.start_record(function))?;
                }
                HeapRecordKey::AllocSites => {
                    self.read_list(&mut map, |reader, site| reader.add(SiteEntry::Allocation(site)))?;
                }
                HeapRecordKey::CallSites => {
                    self.read_list(&mut map, |reader, site| reader.add(SiteEntry::Call(site)))?
                }
            }
        }
        if self.function.is_some() { Ok(()) } else { Err(de::Error::missing_field("GUID")) }
    }

    fn read_accesses<'de, A: MapAccess<'de>>(&mut self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key()? {
            match key {
                AccessKey::SampledRecords => {
                    self.read_list(&mut map, |reader, entry: SampledEntry| reader.sink.access(entry.into()))
                }
                AccessKey::KnownColdSymbols => self.read_list(&mut map, |reader, name: NameWord| {
                    if name.0.is_empty() {
                        return Err(Error::malformed(
                            "invalid MemProf YAML: KnownColdSymbols has an empty symbol name",
                        ));
                    }
                    reader.sink.access(AccessFact::Cold(name.symbol()))
                }),
                AccessKey::KnownColdStrHashes => self.read_list(&mut map, |reader, NumberWord(hash)| {
                    reader.sink.access(AccessFact::Cold(AccessSubject::Literal(hash)))
                }),
            }?;
        }
        Ok(())
    }

    /// Calls `add` with each item of the list that is the next value of `map`.
    fn read_list<'de, A: MapAccess<'de>, T: Deserialize<'de>>(
        &mut self,
        map: &mut A,
        add: fn(&mut Self, T) -> Result<()>,
    ) -> Result<(), A::Error> {
        map.next_value_seed(EntryList { reader: self, add })
    }

    fn start_record(&mut self, function: u64) -> Result<()> {
        self.function = Some(function);
        if self.repeated == RepeatedRecords::Dropped {
            self.sink.hold(GUID_BYTES)?;
            self.is_dropped = !self.functions.insert(function);
        }
        if self.is_dropped {
            let cause = format_args!("a repeated heap record is dropped: GUID {function:#x} has an earlier one");
            self.warnings.push(Warning::new(WarningKind::DataDropped, cause));
        } else {
            self.sink.record(function)?;
        }
        self.early_bytes = 0;
        std::mem::take(&mut self.early_sites).into_iter().try_for_each(|site| self.add(site))
    }

    fn add(&mut self, site: SiteEntry) -> Result<()> {
        let Some(function) = self.function else { return self.keep_early(site) };
        if self.is_dropped {
            return Ok(());
        }
        let frames = |entries: Vec<FrameEntry>| Vec::from_iter(entries.into_iter().map(Frame::from));
        match site {
            SiteEntry::Allocation(AllocationEntry { callstack, mem_info_block }) => {
                for (field, value) in mem_info_block.too_large {
                    let name = field.name;
                    let max = field.max();
                    let cause =
                        format_args!("{name} of GUID {function:#x} is cut from {value} to {max}, the most it holds");
                    self.warnings.push(Warning::new(WarningKind::DataDropped, cause));
                }
                let stack = self.sink.stack(&frames(callstack))?;
                self.sink.site(stack, &mem_info_block.info)
            }
            SiteEntry::Call(call) => {
                let stack = self.sink.stack(&frames(call.frames))?;
                let callees = call.callee_guids.into_iter().map(|GuidWord(callee)| callee).collect();
                self.sink.call(HeapCall { stack, callees })
            }
        }
    }

    fn keep_early(&mut self, site: SiteEntry) -> Result<()> {
        let frames = match &site {
            SiteEntry::Allocation(site) => &site.callstack,
            SiteEntry::Call(call) => &call.frames,
        };
        self.early_bytes += size_of::<SiteEntry>() + frames.capacity() * size_of::<FrameEntry>();
        self.sink.hold(self.early_bytes.saturating_sub(self.most_early_bytes))?;
        self.most_early_bytes = self.most_early_bytes.max(self.early_bytes);
        self.early_sites.push(site);
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum MapKind {
    Document,
    Record,
    Accesses,
}

/// Reads one of the mappings that hold long lists.
struct YamlMap<'r, 'a>(&'r mut YamlReader<'a>, MapKind);

/// Reads the list of records.
struct RecordList<'r, 'a>(&'r mut YamlReader<'a>);

/// Reads a list whose items are parsed whole.
struct EntryList<'r, 'a, T> {
    reader: &'r mut YamlReader<'a>,
    add: fn(&mut YamlReader<'a>, T) -> Result<()>,
}

impl<'de> DeserializeSeed<'de> for YamlMap<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        match self.1 {
            MapKind::Record => parser.deserialize_map(self),
            MapKind::Document | MapKind::Accesses => parser.deserialize_option(self),
        }
    }
}

impl<'de> Visitor<'de> for YamlMap<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a mapping")
    }

    fn visit_none<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_some<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_map(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<(), A::Error> {
        let Self(reader, kind) = self;
        match kind {
            MapKind::Document => reader.read_document(map),
            MapKind::Record => reader.read_record(map),
            MapKind::Accesses => reader.read_accesses(map),
        }
    }
}

impl<'de> DeserializeSeed<'de> for RecordList<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for RecordList<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of records")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while list.next_element_seed(YamlMap(self.0, MapKind::Record))?.is_some() {}
        Ok(())
    }
}

impl<'de, T: Deserialize<'de>> DeserializeSeed<'de> for EntryList<'_, '_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_seq(self)
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for EntryList<'_, '_, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while let Some(item) = list.next_element()? {
            self.reader.run(|reader| (self.add)(reader, item))?;
        }
        Ok(())
    }
}
