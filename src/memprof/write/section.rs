//! Sizing a whole section, and filling it.

use super::access::{self, push_words};
use super::hotness::RandomHotness;
use super::id_tables::{ContentIds, IdTables};
use super::options::{SectionEncoding, WriteOptions};
use super::radix::RadixArrays;
use super::records::{RecordChains, RecordEncoder, RecordLayout, StackNames};
use super::survey::SiteSurvey;
use super::windows::copy_to_front;
use crate::diagnostic::{Result, Warning};
use crate::memprof::data::HeapData;
use crate::memprof::summary::HeapSummary;
use crate::memprof::version::Version;
use crate::system::{Region, Reservation};

/// The most that the lists of the writer take for each frame, node and record, in any version.
const FRAME_BYTES: usize = 40;
const NODE_BYTES: usize = 44;
const RECORD_BYTES: usize = 40;

/// A section in which everything has its offset.
pub(crate) struct HeapSection<'a> {
    encoder: RecordEncoder<'a>,
    /// All that comes before the arrays and the tables.
    header: Vec<u8>,
    records: RecordLayout,
    /// The tables of frames and stacks, in versions 0 to 2.
    id_tables: Option<IdTables>,
    accesses: Vec<u8>,
    end: u64,
    _memory: Reservation,
}

impl<'a> HeapSection<'a> {
    /// Sizes the section that starts at `offset` of an indexed profile for LLVM `release`.
    pub fn new(data: &'a HeapData, offset: u64, options: &WriteOptions, release: u32) -> Result<Self> {
        let encoding = SectionEncoding::choose(data, options, release)?;
        let version = encoding.version;
        let memory = data.cells.budget().reserve("writing this heap profile", workspace(data, options))?;
        let survey = SiteSurvey::of(data)?;
        let names = if version >= Version::V3 {
            StackNames::Positions(RadixArrays::new(&data.stacks, &survey.used_stacks(data)))
        } else {
            StackNames::Ids(ContentIds::new(data, &survey, version))
        };
        let hotness = options.random_hotness.map(|seed| RandomHotness::new(seed, survey.sites));
        let encoder = RecordEncoder { data, encoding, survey, names, hotness };

        let mut description = Vec::new();
        if version >= Version::V4 {
            description.extend((HeapSummary::FIELDS as u32).to_le_bytes());
            push_words(&mut description, encoder.summary(options.thresholds)?.to_words());
        }
        encoder.encoding.schema.write(&mut description);
        let mut header = Vec::new();
        if version > Version::V0 {
            push_words(&mut header, [version as u64]);
        }
        let header_end = offset + (header.len() + 8 * version.header_offsets() + description.len()) as u64;

        let records;
        let mut id_tables = None;
        let mut accesses = Vec::new();
        match &encoder.names {
            StackNames::Positions(arrays) => {
                let stacks_offset = header_end + arrays.frames_size();
                records = encoder.place(stacks_offset + arrays.stacks_size())?;
                push_words(&mut header, [stacks_offset]);
                push_words(&mut header, records.table.offsets());
            }
            StackNames::Ids(ids) => {
                records = encoder.place(header_end)?;
                let tables = id_tables.insert(ids.place(&data.stacks, version, records.table.end())?);
                let [_, record_buckets] = records.table.offsets();
                push_words(&mut header, [record_buckets]);
                push_words(&mut header, tables.offsets());
            }
        }
        let tables_end = id_tables.as_ref().map_or(records.table.end(), IdTables::end);
        if version >= Version::V4 && data.records.accesses.is_empty() {
            push_words(&mut header, [0]);
        } else if version >= Version::V4 {
            push_words(&mut header, [tables_end]);
            accesses = access::encode(&data.records.accesses)?;
        }
        header.extend(description);
        let end = tables_end + accesses.len() as u64;
        Ok(Self { encoder, header, records, id_tables, accesses, end, _memory: memory })
    }

    /// The offset in the file at which it ends.
    pub fn end(&self) -> u64 {
        self.end
    }

    /// The warnings about data that this version cannot hold.
    pub fn warnings(&self) -> Vec<Warning> {
        self.encoder.encoding.losses(self.encoder.data)
    }

    /// `region` is the place of the section in the output.
    pub fn fill(&self, mut region: Region<'_>) -> Result<()> {
        let tree = &self.encoder.data.stacks;
        let resources = self.encoder.data.cells.resources();
        copy_to_front(&mut region, &self.header)?;
        if let StackNames::Positions(arrays) = &self.encoder.names {
            arrays.fill(tree, &mut region, resources)?;
        }
        self.records.table.fill(&RecordChains(&self.encoder, &self.records), &mut region, resources)?;
        if let (StackNames::Ids(ids), Some(tables)) = (&self.encoder.names, &self.id_tables) {
            tables.fill(ids, tree, &mut region, resources)?;
        }
        region.copy_from(&self.accesses)
    }
}

fn workspace(data: &HeapData, options: &WriteOptions) -> usize {
    let hotness_bytes = if options.random_hotness.is_some() { data.cells.records() / 8 } else { 0 };
    data.stacks.frames.len() * FRAME_BYTES
        + data.stacks.nodes.len() * NODE_BYTES
        + data.records.list.len() * RECORD_BYTES
        + data.records.accesses.bytes()
        + hotness_bytes
}
