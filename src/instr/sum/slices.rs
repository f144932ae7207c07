//! Adding up large indexed inputs one slice of buckets at a time, in cache, with no table of the whole.
//!
//! A merge sets such a file aside when it meets it, and reads it only here, at the end, in a group with others. Each
//! slice is checked as it is added, which cannot be undone. So the sum of a group stays apart from the result until
//! all its files have passed. If one has not, that group alone is added again without it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use super::accumulator::{InstrSum, weight_for};
use super::checked::{CheckedCounts, CheckedInstr};
use super::table::{InputNotes, TableShard, pack_shard, with_fractions};
use crate::codec::name_hashes;
use crate::diagnostic::{Error, Result};
use crate::instr::header::IndexedHeader;
use crate::instr::kind::Kind;
use crate::instr::origin::RecordSource;
use crate::instr::read::contents::Contents;
use crate::instr::read::indexed::stretches::{StretchBuffers, TableOnDisk};
use crate::instr::record::RecordRef;
use crate::profile::store::{CELLS, Store};
use crate::profile::{FileFormat, Input, Weight};
use crate::system::{Loader, SharedMutex, lock, open};

/// The smallest file that is added by slices. A smaller one is added at once in less time than it takes to reopen it.
const SMALLEST_FILE: usize = 128 << 10;
/// So many files are open at a time, and are added up before their sum goes to the store.
const GROUP_FILES: usize = 32;
/// What a thread holds for its buffers, however small the slices are.
const FIXED_WORKSPACE: usize = 256 << 10;

/// An indexed file whose records are yet to be read.
pub(crate) struct SlicedFile {
    path: PathBuf,
    name: String,
    order: u64,
    stamp: FileStamp,
    table: TableOnDisk,
    /// All that it holds apart from its records.
    contents: Contents<'static>,
    /// The total that its summary states.
    total: u128,
    /// The weight that its counts are added with.
    pub weight: Weight,
    /// Whether the caller uses the stated total, which must then be checked against the records.
    pub checks_total: bool,
    /// Whether its records have been added. If not, it is damaged or unusual, and must be read by itself.
    pub is_added: bool,
}

#[derive(PartialEq)]
struct FileStamp {
    size: u64,
    modified: Option<SystemTime>,
}

/// A file of the group that is being added.
struct OpenSlicedFile<'a> {
    input: &'a SlicedFile,
    file: File,
    names: AtomicU64,
    total: Mutex<u128>,
    has_failed: AtomicBool,
}

/// The sum of a group of files. It is kept apart from the result until all of them have proved sound.
struct GroupSum {
    store: Store,
    notes: SharedMutex<InputNotes>,
    /// See [`RecordSource::scales_markers`].
    scales_markers: bool,
}

impl FileStamp {
    fn of(metadata: &std::fs::Metadata) -> Self {
        Self { size: metadata.len(), modified: metadata.modified().ok() }
    }
}

impl SlicedFile {
    /// Reads all of a file but its records. It fails for any file that is better read in the usual way.
    pub fn open(path: &Path, name: &str, order: u64) -> Result<Self> {
        let (file, metadata) = open(path)?;
        Loader::default().with_open(&file, &metadata, name, |bytes| {
            let header = IndexedHeader::read(bytes)?;
            let table = TableOnDisk::new(&header, bytes)?;
            if !has_only_records(&header) || table.stretches() == 0 {
                return Err(Error::unsupported("the file cannot be added by slices"));
            }
            Ok(Self {
                path: path.to_owned(),
                name: name.to_owned(),
                order,
                stamp: FileStamp::of(&metadata),
                table,
                contents: header.sections(bytes)?,
                total: header
                    .summary
                    .iter()
                    .chain(&header.context_summary)
                    .map(|summary| u128::from(summary.total))
                    .sum(),
                weight: Weight::ONE,
                checks_total: false,
                is_added: false,
            })
        })
    }

    pub fn total(&self) -> u128 {
        self.total
    }

    /// What is left to admit and add once its records are in.
    pub fn into_rest(self) -> CheckedInstr<'static> {
        let counts = CheckedCounts {
            contents: self.contents,
            file: &[],
            sliced_total: Some(self.total),
            _reservations: Vec::new(),
        };
        CheckedInstr { counts: Some(counts), heap: None }
    }

    fn slices(&self) -> usize {
        self.table.stretches().min(CELLS)
    }

    fn source(&self) -> RecordSource<'_> {
        RecordSource::new(&self.name, self.order, weight_for(self.contents.kind, self.weight))
    }
}

/// Traces and heap data depend on input order, so a file that has them cannot wait for the end.
fn has_only_records(header: &IndexedHeader) -> bool {
    header.names != 0 && !header.kind.contains(Kind::TEMPORAL) && !header.kind.contains(Kind::MEMPROF)
}

impl InstrSum {
    /// Whether `input` is a large indexed file that should be left for [`Self::add_slices`].
    pub fn is_better_sliced(&self, input: &Input<'_>) -> bool {
        let is_plain = self.traced.is_none() && self.sums.table.remapping.is_none();
        let is_large = input.format == FileFormat::IndexedInstr && input.bytes.len() >= SMALLEST_FILE;
        is_plain && is_large && IndexedHeader::read(input.bytes).is_ok_and(|header| has_only_records(&header))
    }

    /// Adds the records of those `files` that prove sound, and marks them. It fails only if the system does.
    pub fn add_slices(&self, files: &mut [&mut SlicedFile]) -> Result<()> {
        files.sort_by_key(|file| (file.slices(), file.order));
        for alike in files.chunk_by_mut(|a, b| a.slices() == b.slices()) {
            for group in alike.chunks_mut(GROUP_FILES) {
                group.iter_mut().for_each(|file| file.is_added = true);
                while !self.try_group(group)? {}
            }
        }
        Ok(())
    }

    /// Tries to add the files that are marked `is_added`. If some prove unsound, it unmarks them, adds nothing and
    /// returns false.
    fn try_group(&self, group: &mut [&mut SlicedFile]) -> Result<bool> {
        let mut opened = Vec::new();
        for file in group.iter_mut().filter(|file| file.is_added) {
            match File::open(&file.path) {
                Ok(handle) => opened.push(OpenSlicedFile::new(file, handle)),
                Err(_) => file.is_added = false,
            }
        }
        let table = &self.sums.table;
        let sum = GroupSum {
            store: Store::new(Arc::clone(&table.store.backing)),
            notes: SharedMutex::default(),
            scales_markers: !self.rules.exact,
        };
        self.add_group(&opened, &sum)?;
        let failed: Vec<_> = opened.iter().filter(|file| !file.has_passed()).map(|file| file.input.order).collect();
        if failed.is_empty() {
            table.notes.lock().absorb(sum.notes.into_inner(), 0);
            table.adopt(sum.store.into_cells()?)?;
        }
        group.iter_mut().filter(|file| failed.contains(&file.order)).for_each(|file| file.is_added = false);
        Ok(failed.is_empty())
    }

    fn add_group(&self, files: &[OpenSlicedFile<'_>], sum: &GroupSum) -> Result<()> {
        let Some(slices) = files.first().map(|first| first.input.slices()) else { return Ok(()) };
        files.iter().for_each(|file| sum.notes.lock().name_input(file.input.source()));
        // At worst the files have no name in common. A shard that passes half of the workspace is emptied early.
        let slice_bytes = files.iter().map(|file| file.input.stamp.size as usize / slices).sum::<usize>();
        let budget = &self.resources().budget;
        let workspace = FIXED_WORKSPACE + (3 * slice_bytes).min(budget.largest_buffer());
        let (workers, _workspace) = budget.reserve_workers("adding up indexed profiles", workspace, slices)?;
        let spill = |shard: &mut TableShard| {
            fail_files_with_damaged_names(shard, files);
            pack_shard(shard, |packer| sum.store.put(packer).map(drop))
        };
        let add_slice = |(shard, buffers): &mut (TableShard, StretchBuffers), slice| {
            for file in files.iter().filter(|file| !file.has_failed.load(Relaxed)) {
                if file.add_slice(slice, shard, buffers, workspace, sum).is_err() {
                    file.has_failed.store(true, Relaxed);
                }
                if shard.bytes() > workspace / 2 {
                    spill(shard)?;
                }
            }
            spill(shard)
        };
        self.resources().pass(0..slices, workers, Default::default, add_slice).map(drop)
    }
}

/// Marks the files that have a name which does not match its hash. Such a name has a node of its own in the shard, so
/// each node is hashed once, however many files have it.
fn fail_files_with_damaged_names(shard: &TableShard, files: &[OpenSlicedFile<'_>]) {
    let names: Vec<_> = shard.first_nodes().map(|spot| shard.record(spot).name).collect();
    for (spot, hash) in shard.first_nodes().zip(name_hashes(&names)) {
        let head = shard.head(spot);
        if head.name_hash != hash {
            let owners = files.iter().filter(|file| file.input.order == head.origin().input);
            owners.for_each(|file| file.has_failed.store(true, Relaxed));
        }
    }
}

#[inline(never)]
fn add_record(record: RecordRef<'_>, source: RecordSource<'_>, shard: &mut TableShard, sum: &GroupSum) {
    with_fractions(&[record], source.weight, |scaled| {
        if shard.add(&scaled[0], &source.arrival(&scaled[0], 0)).overflowed {
            sum.notes.lock().note_overflow(&record, source.origin);
        }
    });
}

impl<'a> OpenSlicedFile<'a> {
    fn new(input: &'a SlicedFile, file: File) -> Self {
        Self { input, file, names: 0.into(), total: 0.into(), has_failed: false.into() }
    }

    fn add_slice(
        &self,
        slice: usize,
        shard: &mut TableShard,
        buffers: &mut StretchBuffers,
        most_bytes: usize,
        sum: &GroupSum,
    ) -> Result<()> {
        let SlicedFile { table, checks_total, .. } = *self.input;
        let source = RecordSource { scales_markers: sum.scales_markers, ..self.input.source() };
        let is_unweighted = source.weight == Weight::ONE;
        // Only the order among the records of one name matters, and those lie in one stretch.
        let mut index = 0;
        let mut total = 0;
        for stretch in (slice..table.stretches()).step_by(self.input.slices()) {
            let names = table.read_stretch(
                &self.file,
                stretch,
                buffers,
                most_bytes,
                #[inline(always)]
                |record| {
                    if checks_total {
                        total += record.total();
                    }
                    let is_bare = is_unweighted && record.extras.is_none();
                    if !(is_bare && shard.add_bare(&record, source.origin.after(index))) {
                        add_record(record, source.after(index), shard, sum);
                    }
                    index += 1;
                },
            )?;
            self.names.fetch_add(names, Relaxed);
        }
        *lock(&self.total) += total;
        Ok(())
    }

    /// Whether every slice was sound, the whole is as its header says, and the file has not changed.
    fn has_passed(&self) -> bool {
        let SlicedFile { stamp, table, total, checks_total, .. } = self.input;
        !self.has_failed.load(Relaxed)
            && self.names.load(Relaxed) == table.names
            && (!checks_total || *lock(&self.total) == *total)
            && self.file.metadata().is_ok_and(|now| FileStamp::of(&now) == *stamp)
    }
}
