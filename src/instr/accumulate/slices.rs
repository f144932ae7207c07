//! Adding up large indexed inputs one slice of buckets at a time, in cache, with no table of the whole.
//!
//! A merge notes such a file when it meets it, and reads it only here, at the end. Each slice is checked as it is added.
//! That cannot be undone, so if anything is amiss the whole merge starts again and reads every input by itself.

use std::fs::File;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use super::table::{Shard, Table, with_fractions};
use crate::codec::name_hashes;
use crate::diagnostic::{Error, Result};
use crate::instr::indexed::{Header, StretchBuffers, TableOnDisk};
use crate::instr::origin::Source;
use crate::instr::record::RecordRef;
use crate::instr::store::CELLS;
use crate::profile::{Input, Weight};
use crate::system::{Memory, Share, lock, share_out};

/// A smaller file is added faster than it is opened again.
const SMALLEST_FILE: usize = 128 << 10;
/// So many files are added up before their sum goes to the store. Those of about two groups are open at a time.
const GROUP_FILES: usize = 32;

/// A file whose records are yet to be read.
pub(super) struct Deferred {
    path: PathBuf,
    stamp: Stamp,
    table: TableOnDisk,
    /// The total that its summary states.
    pub total: u128,
    /// Whether someone has relied on that total, which must then prove true.
    pub checks_total: bool,
}

#[derive(PartialEq)]
struct Stamp {
    size: u64,
    modified: Option<SystemTime>,
}

/// A deferred file with its place in the merge.
pub(super) struct Sliced {
    pub file: Deferred,
    pub name: String,
    pub order: u64,
    pub weight: Weight,
}

/// A file that is being read. It is opened for its first slice and closed after its last.
struct Reading<'a> {
    input: &'a Sliced,
    state: Mutex<(Option<Arc<File>>, usize)>,
    names: AtomicU64,
    total: Mutex<u128>,
}

impl Stamp {
    fn of(metadata: &std::fs::Metadata) -> Self {
        Self { size: metadata.len(), modified: metadata.modified().ok() }
    }
}

impl Deferred {
    /// Nothing if the input is better read at once.
    pub fn new(input: &Input<'_>) -> Option<(Self, Header)> {
        let path = input.path.filter(|_| input.bytes.len() >= SMALLEST_FILE)?;
        let header = Header::read(input.bytes).ok().filter(|header| header.names != 0)?;
        let table = TableOnDisk::new(&header, input.bytes).ok().filter(|table| table.stretches() != 0)?;
        let stamp = Some(Stamp::of(&path.metadata().ok()?)).filter(|stamp| stamp.size == input.bytes.len() as u64)?;
        let total = header.summary.iter().chain(&header.context_summary).map(|summary| u128::from(summary.total)).sum();
        Some((Self { path: path.to_owned(), stamp, table, total, checks_total: false }, header))
    }

    fn slices(&self) -> usize {
        self.table.stretches().min(CELLS)
    }
}

/// Adds `inputs` to the store of `table`. An error does not mean that an input is bad, only that this way failed.
pub(super) fn add(mut inputs: Vec<Sliced>, table: &Table, memory: &Memory) -> Result<()> {
    inputs.sort_unstable_by_key(|input| (input.file.slices(), input.order));
    inputs.iter().for_each(|input| table.notes.lock().name_input(input.source()));
    let files: Vec<_> = inputs.iter().map(Reading::new).collect();
    let alike = files.chunk_by(|a, b| a.input.file.slices() == b.input.file.slices());
    let groups: Vec<_> = alike.flat_map(|alike| alike.chunks(GROUP_FILES)).collect();
    let tasks: Vec<_> =
        crate::codec::grouping::ranges(0, groups.iter().map(|group| group[0].input.file.slices())).collect();

    // At worst the files of a group have no name in common.
    let slice_bytes = |group: &&[Reading<'_>]| {
        group.iter().map(|file| file.input.file.stamp.size as usize / file.input.file.slices()).sum::<usize>()
    };
    let workspace = 3 * groups.iter().map(slice_bytes).max().unwrap_or(0);
    let workers = (memory.share(Share::WORKSPACE) / workspace.max(1)).max(1);
    let most_bytes = memory.share(Share::WORKSPACE) / workers.min(rayon::current_num_threads());
    let add_slice = |(shard, buffers): &mut (Shard, StretchBuffers), task: usize| {
        let group = tasks.partition_point(|tasks| tasks.end <= task);
        for file in groups[group] {
            file.add_slice(task - tasks[group].start, shard, buffers, most_bytes, table)?;
            if shard.bytes() > most_bytes / 2 {
                check_names(shard).and_then(|()| table.spill(shard))?;
            }
        }
        check_names(shard).and_then(|()| table.spill(shard))
    };
    share_out(tasks.last().map_or(0, |last| last.end), workers, Default::default, add_slice)?;
    files.iter().try_for_each(Reading::check_whole)
}

#[inline(never)]
fn add_record(record: RecordRef<'_>, source: Source<'_>, shard: &mut Shard, table: &Table) {
    with_fractions(&[record], source.weight, |scaled| {
        if shard.add(&scaled[0], &source.arrival(&scaled[0], 0)).overflowed {
            table.notes.lock().note_overflow(record.name, source.origin);
        }
    });
}

/// A name is hashed once, however many inputs have it. With a damaged hash it has made a node of its own.
fn check_names(shard: &Shard) -> Result<()> {
    let (names, stored): (Vec<_>, Vec<_>) = shard.first_records().map(|record| (record.name, record.name_hash)).unzip();
    if name_hashes(&names) == stored { Ok(()) } else { Err(Error::malformed("a name does not have its stored hash")) }
}

impl Sliced {
    fn source(&self) -> Source<'_> {
        Source::new(&self.name, self.order, self.weight)
    }
}

impl<'a> Reading<'a> {
    fn new(input: &'a Sliced) -> Self {
        Self { input, state: Mutex::new((None, input.file.slices())), names: 0.into(), total: 0.into() }
    }

    fn add_slice(
        &self,
        slice: usize,
        shard: &mut Shard,
        buffers: &mut StretchBuffers,
        most_bytes: usize,
        table: &Table,
    ) -> Result<()> {
        let deferred = &self.input.file;
        let source = self.input.source();
        let file = self.open()?;
        // Only the order among the records of one name matters, and those lie in one stretch.
        let mut index = 0;
        let mut total = 0;
        let is_unweighted = source.weight == Weight::ONE;
        for stretch in (slice..deferred.table.stretches()).step_by(deferred.slices()) {
            let names = deferred.table.read_stretch(
                &file,
                stretch,
                buffers,
                most_bytes,
                #[inline(always)]
                |record| {
                    total += if deferred.checks_total { record.total() } else { 0 };
                    if !(is_unweighted
                        && record.extras.is_none()
                        && shard.add_bare(&record, source.origin.after(index)))
                    {
                        add_record(record, source.after(index), shard, table);
                    }
                    index += 1;
                },
            )?;
            self.names.fetch_add(names, Relaxed);
        }
        *lock(&self.total) += total;
        Ok(())
    }

    /// The file, for one of its slices.
    fn open(&self) -> Result<Arc<File>> {
        let (open, slices_left) = &mut *lock(&self.state);
        let file = open.take().map_or_else(|| File::open(&self.input.file.path).map(Arc::new), Ok)?;
        *slices_left -= 1;
        *open = (*slices_left != 0).then(|| Arc::clone(&file));
        Ok(file)
    }

    fn check_whole(&self) -> Result<()> {
        let Deferred { path, stamp, table, total, checks_total } = &self.input.file;
        let is_as_stated = self.names.load(Relaxed) == table.names && (!checks_total || *lock(&self.total) == *total);
        if is_as_stated && Stamp::of(&path.metadata()?) == *stamp {
            Ok(())
        } else {
            Err(Error::malformed("the file is not as its header says, or has changed").in_file(&self.input.name))
        }
    }
}
