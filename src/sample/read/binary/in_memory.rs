//! Reading a binary file into memory, on all threads.

use std::io::Read;

use rayon::prelude::*;

use super::file::{BinarySink, inflater, read_into};
use super::records::{BATCH_BYTES, ListedOffset, OffsetTable, RecordBatch, RecordReader};
use super::tables::{FileTables, context_in_name};
use crate::codec::Cursor;
use crate::diagnostic::{Error, Result};
use crate::sample::header::SampleEncoding;
use crate::sample::names::NameSequence;
use crate::sample::read::contents::{ParsedChunk, ParsedSamples, RecordSubject, SampleReadOptions};
use crate::sample::read::room::ParsingRoom;
use crate::sample::read::text::parse_context;
use crate::sample::sections::NameForm;

/// Records grow by at most this much when they are parsed, since a call target can take as little as two bytes.
const RECORD_GROWTH: usize = 13;
/// The same for contexts, of which one can take four bytes.
const CONTEXT_GROWTH: usize = 12;

pub(in crate::sample::read) fn read(
    bytes: &[u8],
    encoding: SampleEncoding,
    options: SampleReadOptions,
    room: &ParsingRoom<'_>,
) -> Result<ParsedSamples<'static>> {
    let mut sink = MemorySink { room, chunk: ParsedChunk::default(), symbols: NameSequence::default() };
    let facts = read_into(bytes, encoding, options, &mut sink)?;
    Ok(ParsedSamples { facts, symbols: sink.symbols, chunks: vec![sink.chunk] })
}

struct MemorySink<'a> {
    room: &'a ParsingRoom<'a>,
    chunk: ParsedChunk<'static>,
    symbols: NameSequence<'static>,
}

impl MemorySink<'_> {
    /// A list with space for up to `count` names from `cursor`.
    fn new_list(&self, cursor: &Cursor<'_>, count: usize, form: NameForm) -> Result<NameSequence<'static>> {
        let text_bytes = if form == NameForm::Text { cursor.rest().len() } else { 0 };
        self.room.hold(text_bytes + count * NameSequence::BYTES_PER_NAME)?;
        NameSequence::with_capacity(count, text_bytes)
    }
}

impl BinarySink for MemorySink<'_> {
    type Inflated = Vec<u8>;

    fn inflate(&self, packed: &[u8], plain_size: u64) -> Result<Vec<u8>> {
        let size = usize::try_from(plain_size).unwrap_or(usize::MAX);
        self.room.hold(size)?;
        // The stated size may be false, so memory is reserved only as the stream delivers data.
        let mut plain = Vec::with_capacity(size.min(packed.len().saturating_mul(32)));
        match inflater(packed, plain_size).read_to_end(&mut plain) {
            Ok(_) => Ok(plain),
            Err(error) if error.kind() == std::io::ErrorKind::OutOfMemory => Err(Error::out_of_memory(error)),
            Err(error) => Err(Error::malformed(error)),
        }
    }

    fn take_names(&mut self, cursor: &mut Cursor<'_>, count: u64, form: NameForm) -> Result<()> {
        let mut names = self.new_list(cursor, count.min(cursor.rest().len() as u64) as usize, form)?;
        for _ in 0..count {
            names.push(form.read(cursor)?)?;
        }
        self.chunk.dictionary.names = names;
        self.chunk.dictionary.is_name_table = true;
        Ok(())
    }

    fn take_symbols(&mut self, cursor: &mut Cursor<'_>, form: NameForm) -> Result<()> {
        // The list must fit before its names are worth counting.
        self.room.hold(cursor.rest().len())?;
        let count = match form {
            NameForm::Text => memchr::memchr_iter(0, cursor.rest()).count(),
            _ => cursor.rest().len() / size_of::<u64>(),
        };
        self.symbols = self.new_list(cursor, count, form)?;
        while !cursor.is_empty() {
            self.symbols.push(form.read(cursor)?)?;
        }
        Ok(())
    }

    fn take_contexts(&mut self, cursor: &mut Cursor<'_>, count: u64, tables: &FileTables) -> Result<()> {
        self.room.hold(cursor.rest().len().saturating_mul(CONTEXT_GROWTH))?;
        let mut frames = Vec::new();
        for _ in 0..count {
            tables.read_context(cursor, &mut frames)?;
            self.chunk.dictionary.push_context(&frames)?;
        }
        Ok(())
    }

    fn has_contexts_in_names(&self) -> Result<bool> {
        Ok(self.chunk.dictionary.names.iter().any(|name| context_in_name(name).is_some()))
    }

    fn parse_contexts_in_names(&mut self) -> Result<Vec<RecordSubject>> {
        let dictionary = &mut self.chunk.dictionary;
        self.room.hold(dictionary.names.held_bytes().saturating_mul(CONTEXT_GROWTH))?;
        let table = dictionary.names.clone();
        let mut subjects = Vec::with_capacity(table.len());
        for id in table.ids() {
            let context = match context_in_name(table.get(id)) {
                Some(frames) => parse_context(frames, dictionary)?,
                None => None,
            };
            subjects.push(context.unwrap_or(RecordSubject::Name(id)));
        }
        Ok(subjects)
    }

    fn take_records(
        &mut self,
        cursor: &mut Cursor<'_>,
        reader: RecordReader<'_>,
        offsets: OffsetTable<'_>,
        mut note: impl FnMut(&RecordBatch),
    ) -> Result<()> {
        self.room
            .hold(cursor.rest().len().saturating_mul(RECORD_GROWTH) + offsets.len() * size_of::<ListedOffset>())?;
        let mut listed = Vec::with_capacity(offsets.len());
        offsets.for_each(cursor, |entry, _| {
            listed.push(entry);
            Ok(())
        })?;
        listed.sort_unstable();

        let records = cursor.section(cursor.rest().len() as u64)?;
        let tasks = split_at_offsets(records, &listed);
        let in_parallel = tasks.into_par_iter().map(|(records, listed)| read_in_order(records, reader, listed));
        let batches = match in_parallel.collect::<Result<Vec<_>>>() {
            Ok(batches) => batches,
            // A wrong offset makes a task start or end inside a record. So after a failure the records are read in one
            // pass, which finds the real fault.
            Err(_) => vec![read_in_order(records, reader, &listed)?],
        };
        for read in batches.into_iter().flatten() {
            note(&read);
            self.chunk.batches.push(read.batch);
        }
        Ok(())
    }
}

/// Divides records into tasks of one batch each, as far as the sorted offsets tell where records start.
fn split_at_offsets<'c, 'l>(
    mut records: Cursor<'c>,
    mut listed: &'l [ListedOffset],
) -> Vec<(Cursor<'c>, &'l [ListedOffset])> {
    let mut tasks = Vec::new();
    loop {
        let start = records.offset() as u64;
        let count = listed.partition_point(|entry| entry.offset < start + BATCH_BYTES as u64);
        let length = listed.get(count).map(|next| next.offset - start);
        match length.filter(|&length| length < records.rest().len() as u64).map(|length| records.section(length)) {
            Some(Ok(task)) => tasks.push((task, listed.split_off(..count).unwrap_or_default())),
            _ => {
                tasks.push((records, listed));
                return tasks;
            }
        }
    }
}

fn read_in_order(
    mut records: Cursor<'_>,
    reader: RecordReader<'_>,
    mut listed: &[ListedOffset],
) -> Result<Vec<RecordBatch>> {
    let mut batches = Vec::new();
    loop {
        let read = reader.read_batch(&mut records, None)?;
        read.check_offsets(
            listed.split_off(..ListedOffset::count_passed(listed, &records)).unwrap_or_default(),
            &records,
        )?;
        batches.push(read);
        if records.is_empty() {
            return Ok(batches);
        }
    }
}
