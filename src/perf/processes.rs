//! Which process had which program at which address, and when.

use std::collections::BTreeMap;
use std::ops::Range;

use hashbrown::HashMap;

use super::context::{GrowingReservation, RecordingContext};
use super::matching::{MappedFile, Matches};
use crate::binary::sampled::CodeOffset;
use crate::diagnostic::Result;
use crate::system::Reservation;

const HUGE_PAGE_SIZE: u64 = 2 << 20;
/// About how much memory a process takes apart from its mappings. Most of it is the first node of its tree.
const BYTES_PER_PROCESS: usize = 1024;

/// When a record happened. Records with no time, or with equal times, are ordered by their position in the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Moment {
    pub time: u64,
    pub position: u64,
}

/// What a recording says of its processes, in the order of the file.
pub(super) struct ProcessLog<'a> {
    pub files: Vec<MappedFile>,
    file_indices: HashMap<MappedFile, usize>,
    changes: Vec<(Moment, u32, ProcessChange)>,
    /// What the lists of files take.
    file_bytes: usize,
    memory: GrowingReservation<'a>,
}

enum ProcessChange {
    Map { addresses: Range<u64>, file_offset: u64, file: usize },
    Fork { parent: u32 },
    Exec,
}

/// How much a recording says about the processes of its samples.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Attribution {
    /// Each sample names its process, and forks are recorded.
    Exact,
    /// Samples may name a thread or nothing, and forks may be missing, as in the text of `perf script`. An address that
    /// a sample's own process has not mapped is then looked up in the mappings of all processes.
    Loose,
}

/// A range of addresses in a process, and what is mapped there.
#[derive(Clone, Copy, Default)]
pub(super) struct Mapping {
    pub start: u64,
    pub end: u64,
    /// The index of the matched program that is there, and its offset at `start`. Other files have none.
    pub code: Option<(usize, CodeOffset)>,
    since: Moment,
    pid: u32,
}

/// The mappings of one process over time.
#[derive(Default)]
struct AddressSpace {
    /// The sorted mappings of each period, with the moment at which it ended. A period ends only when a program is
    /// unmapped or replaced, so there are few.
    periods: Vec<(Moment, Box<[Mapping]>)>,
    /// The mappings of the period that is still open while the log is replayed, by their start.
    open: BTreeMap<u64, Mapping>,
    /// How many mappings the periods hold, with one more for each period.
    closed_mappings: usize,
}

/// The mappings of all processes over time.
#[derive(Default)]
pub(super) struct AddressSpaces {
    by_pid: HashMap<u32, AddressSpace>,
    /// The mappings of all processes in one address space, for [`Attribution::Loose`].
    pooled: AddressSpace,
}

/// The mappings that one sample could see.
#[derive(Clone, Copy)]
pub(super) struct VisibleMappings<'a> {
    own: &'a [Mapping],
    pooled: &'a [Mapping],
    moment: Moment,
}

impl<'a> ProcessLog<'a> {
    pub fn new(context: RecordingContext<'a>) -> Self {
        let memory = GrowingReservation::new(context);
        Self { files: Vec::new(), file_indices: HashMap::new(), changes: Vec::new(), file_bytes: 0, memory }
    }

    /// Charges the log to the memory limit, with `beside` bytes that its owner holds.
    pub fn charge(&mut self, beside: usize) -> Result<()> {
        self.memory.cover(size_of_val(&self.changes[..]) + self.file_bytes + beside)
    }

    /// Notes that a process has mapped a file for execution.
    pub fn map(&mut self, moment: Moment, pid: u32, start: u64, length: u64, file_offset: u64, file: MappedFile) {
        // Some servers remap their hot code onto anonymous huge pages at the same addresses. It is still the program's
        // code.
        let is_moved_code =
            file.is_anonymous() && start.is_multiple_of(HUGE_PAGE_SIZE) && length.is_multiple_of(HUGE_PAGE_SIZE);
        if is_moved_code || length == 0 {
            return;
        }
        let file = *self.file_indices.entry(file).or_insert_with_key(|file| {
            self.file_bytes += 2 * (size_of::<MappedFile>() + file.path.len());
            self.files.push(file.clone());
            self.files.len() - 1
        });
        let addresses = start..start.saturating_add(length);
        self.changes.push((moment, pid, ProcessChange::Map { addresses, file_offset, file }));
    }

    /// Notes a new process, or a new thread if it has the id of its parent.
    pub fn fork(&mut self, moment: Moment, pid: u32, parent: u32) {
        if pid != parent {
            self.changes.push((moment, pid, ProcessChange::Fork { parent }));
        }
    }

    pub fn exec(&mut self, moment: Moment, pid: u32) {
        self.changes.push((moment, pid, ProcessChange::Exec));
    }

    /// Applies the changes in the order in which they happened. The reservation is for the result.
    pub fn replay(mut self, matches: &Matches, attribution: Attribution) -> Result<(AddressSpaces, Reservation)> {
        self.changes.sort_unstable_by_key(|&(moment, ..)| moment);
        let mut spaces = AddressSpaces::default();
        let log_bytes = size_of_val(&self.changes[..]) + self.file_bytes;
        let mut mappings = 0;
        for (since, pid, change) in self.changes {
            let earlier = spaces.mappings_of(pid);
            match change {
                ProcessChange::Exec => spaces.restart(pid, since, BTreeMap::new()),
                ProcessChange::Fork { parent } => {
                    let inherited = spaces.by_pid.get(&parent).map(|parent| parent.open.clone());
                    spaces.restart(pid, since, inherited.unwrap_or_default());
                }
                ProcessChange::Map { addresses, file_offset, file } => {
                    let whole = Mapping { start: addresses.start, end: addresses.end, code: None, since, pid };
                    let mut parts = whole.parts_with_code(file_offset, matches, file);
                    if attribution == Attribution::Loose {
                        // Another process may have another file at the same address while the program is still there.
                        spaces.pooled.map(&whole, &parts, |old| old.pid == pid || !parts.is_empty());
                        if parts.is_empty() {
                            parts.push(whole);
                        }
                    }
                    if !parts.is_empty() || spaces.by_pid.contains_key(&pid) {
                        spaces.by_pid.entry(pid).or_default().map(&whole, &parts, |_| true);
                    }
                }
            }
            mappings = mappings + spaces.mappings_of(pid) - earlier;
            self.memory.cover(log_bytes + mappings * size_of::<Mapping>() + spaces.by_pid.len() * BYTES_PER_PROCESS)?;
        }
        Ok((spaces.close(), self.memory.held))
    }
}

impl Mapping {
    /// The parts of this mapping of `file` that hold the code of a matched program.
    fn parts_with_code(&self, file_offset: u64, matches: &Matches, file: usize) -> Vec<Self> {
        let mut parts = Vec::new();
        let Some(program) = matches.of_file[file] else { return parts };
        let file_end = file_offset.saturating_add(self.end - self.start);
        for segment in &matches.programs[program].code.layout.segments {
            let shared = segment.in_file.start.max(file_offset)..segment.in_file.end.min(file_end);
            if !shared.is_empty() {
                parts.push(Self {
                    start: self.start + (shared.start - file_offset),
                    end: self.start + (shared.end - file_offset),
                    code: Some((program, segment.start + (shared.start - segment.in_file.start) as CodeOffset)),
                    ..*self
                });
            }
        }
        parts
    }

    /// The part from `start` on, which must be inside this mapping.
    fn tail(&self, start: u64) -> Self {
        let code = self.code.map(|(program, offset)| (program, offset + (start - self.start) as CodeOffset));
        Self { start, code, ..*self }
    }
}

impl AddressSpace {
    /// Maps `parts` over the addresses of `whole`, and removes from there the old mappings for which `replaces` is
    /// true.
    fn map(&mut self, whole: &Mapping, parts: &[Mapping], replaces: impl Fn(&Mapping) -> bool) {
        let is_known =
            |part: &Mapping| self.open.get(&part.start).is_some_and(|old| old.end == part.end && old.code == part.code);
        if !parts.is_empty() && parts.iter().all(is_known) {
            return;
        }
        let before_end = self.open.range(..whole.end).rev().map(|(_, old)| *old);
        let replaced: Vec<_> = before_end.take_while(|old| old.end > whole.start).filter(replaces).collect();
        if replaced.iter().any(|old| old.code.is_some()) {
            self.end_period(whole.since);
        }
        for old in replaced {
            self.open.remove(&old.start);
            if old.start < whole.start {
                self.open.insert(old.start, Mapping { end: whole.start, ..old });
            }
            if old.end > whole.end {
                self.open.insert(whole.end, old.tail(whole.end));
            }
        }
        self.open.extend(parts.iter().map(|part| (part.start, *part)));
    }

    fn end_period(&mut self, until: Moment) {
        self.closed_mappings += self.open.len() + 1;
        self.periods.push((until, self.open.values().copied().collect()));
    }

    fn at(&self, moment: Moment) -> &[Mapping] {
        let period = self.periods.partition_point(|&(until, _)| until <= moment);
        self.periods.get(period).map_or(&[], |(_, mappings)| mappings)
    }
}

impl AddressSpaces {
    /// Address spaces in which every process has the one matched program at the addresses that it was linked for.
    pub fn as_linked(matches: &Matches) -> Self {
        let Some(matched) = matches.programs.first() else { return Self::default() };
        let layout = &matched.code.layout;
        let end = layout.base.saturating_add(layout.size.into());
        let mut spaces = Self::default();
        let mapping = Mapping { start: layout.base, end, code: Some((0, 0)), ..Mapping::default() };
        spaces.pooled.open.insert(mapping.start, mapping);
        spaces.close()
    }

    /// Gives a process new mappings, as a fork or an exec does.
    fn restart(&mut self, pid: u32, moment: Moment, mappings: BTreeMap<u64, Mapping>) {
        if !mappings.is_empty() || self.by_pid.contains_key(&pid) {
            let space = self.by_pid.entry(pid).or_default();
            space.end_period(moment);
            space.open = mappings;
        }
    }

    /// How many mappings are held in the spaces that a change of this process can touch.
    fn mappings_of(&self, pid: u32) -> usize {
        let spaces = self.by_pid.get(&pid).into_iter().chain([&self.pooled]);
        spaces.map(|space| space.closed_mappings + space.open.len()).sum()
    }

    fn close(mut self) -> Self {
        for space in self.by_pid.values_mut().chain([&mut self.pooled]) {
            space.end_period(Moment { time: u64::MAX, position: u64::MAX });
            space.open.clear();
        }
        self
    }

    pub fn visible(&self, pid: Option<u32>, moment: Moment) -> VisibleMappings<'_> {
        let own = pid.and_then(|pid| self.by_pid.get(&pid));
        VisibleMappings { own: own.map_or(&[], |space| space.at(moment)), pooled: self.pooled.at(moment), moment }
    }
}

impl<'a> VisibleMappings<'a> {
    pub fn containing(&self, address: u64) -> Option<&'a Mapping> {
        let find = |mappings: &'a [Mapping]| {
            let later = mappings.partition_point(|mapping| mapping.start <= address);
            mappings[..later].last().filter(|mapping| address < mapping.end && mapping.since <= self.moment)
        };
        find(self.own).or_else(|| find(self.pooled))
    }
}
