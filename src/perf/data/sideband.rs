//! The side-band records of `perf.data`, which is perf's term for those that are not samples: mappings, forks, execs
//! and build ids.
//!
//! ```text
//! MMAP       u32 pid, u32 tid, u64 address, u64 length, u64 file offset, path
//! MMAP2      the same, with 24 bytes of inode or build id, u32 protection and u32 flags before the path
//!            the build id is u8 size, 3 unused bytes, 20 bytes
//! COMM       u32 pid, u32 tid, name
//! FORK       u32 pid, u32 parent's pid, u32 tid, u32 parent's tid, u64 time
//! build id   u32 pid, 20 bytes, u8 size, 3 unused bytes, path
//! ```

use hashbrown::HashMap;

use super::events::EventTable;
use super::records::{self, Record};
use crate::codec::Cursor;
use crate::diagnostic::Result;
use crate::perf::context::RecordingContext;
use crate::perf::matching::MappedFile;
use crate::perf::processes::ProcessLog;

// Bits of a record's flags, whose meaning depends on its kind.
const MMAP_IS_DATA: u16 = 1 << 13;
const MMAP_HAS_BUILD_ID: u16 = 1 << 14;
const COMM_IS_EXEC: u16 = 1 << 13;
/// perf synthesised this fork for a process that was already running, and lists that process's mappings itself.
const FORK_IS_SYNTHETIC: u16 = 1 << 13;
const BUILD_ID_HAS_SIZE: u16 = 1 << 15;

/// The pid of the kernel's own mappings.
const KERNEL: u32 = u32::MAX;
const BUILD_ID_SIZE: usize = 20;

pub(super) struct Sideband<'a> {
    events: EventTable,
    log: ProcessLog<'a>,
    /// The distinct build ids of each path. Two are enough to know that it is ambiguous.
    build_ids: HashMap<Vec<u8>, Vec<Vec<u8>>>,
    /// About what `build_ids` and `events` take.
    table_bytes: usize,
    pub has_samples: bool,
    /// Whether there is data from Intel PT, CoreSight or the like.
    pub has_trace: bool,
}

impl<'a> Sideband<'a> {
    pub fn new(events: EventTable, context: RecordingContext<'a>) -> Self {
        let log = ProcessLog::new(context);
        Self { events, log, build_ids: HashMap::new(), table_bytes: 0, has_samples: false, has_trace: false }
    }

    /// Charges what has been read to the memory limit, with `beside` bytes that the caller holds.
    pub fn charge(&mut self, beside: usize) -> Result<()> {
        self.log.charge(self.table_bytes + beside)
    }

    #[inline]
    pub fn read(&mut self, record: &Record<'_>) -> Result<()> {
        if record.kind == records::SAMPLE {
            self.has_samples = true;
            return Ok(());
        }
        self.read_other(record)?;
        // Memory is charged after each record, because a few compressed bytes can inflate to any number of them.
        self.charge(0)
    }

    fn read_other(&mut self, record: &Record<'_>) -> Result<()> {
        let mut body = record.body;
        match record.kind {
            records::HEADER_ATTR => {
                let size = Cursor::at(body.rest(), 4).and_then(|mut size| size.u32()).unwrap_or(u32::MAX);
                self.table_bytes += 2 * body.rest().len();
                self.events.add(body.section(size.into())?, body)?;
            }
            records::AUXTRACE => self.has_trace = true,
            _ if record.is_of_guest() => {}
            records::HEADER_BUILD_ID => self.read_build_id(record)?,
            records::MMAP | records::MMAP2 if record.flags & MMAP_IS_DATA == 0 => self.read_mapping(record)?,
            records::COMM if record.flags & COMM_IS_EXEC != 0 => {
                self.log.exec(self.events.moment_of(record)?, body.u32()?)
            }
            records::FORK if record.flags & FORK_IS_SYNTHETIC == 0 => {
                let pid = body.u32()?;
                let parent = body.u32()?;
                self.log.fork(self.events.moment_of(record)?, pid, parent);
            }
            _ => {}
        }
        Ok(())
    }

    fn read_mapping(&mut self, record: &Record<'_>) -> Result<()> {
        let mut body = record.body;
        let pid = body.u32()?;
        let _tid = body.u32()?;
        let start = body.u64()?;
        let length = body.u64()?;
        let file_offset = body.u64()?;
        let mut build_id = None;
        if record.kind == records::MMAP2 {
            let [size, _, _, _, padded @ ..]: [u8; 4 + BUILD_ID_SIZE] = body.read()?;
            if record.flags & MMAP_HAS_BUILD_ID != 0 {
                build_id = unpadded(&padded, size.into());
            }
            let _protection_and_flags = body.u64()?;
        }
        let file = MappedFile::new(body.c_string()?, build_id);
        if pid != KERNEL {
            self.log.map(self.events.moment_of(record)?, pid, start, length, file_offset, file);
        }
        Ok(())
    }

    /// Reads the table that `perf record` appends, of the files in which there are samples.
    pub fn read_build_id_table(&mut self, mut table: Cursor<'_>) -> Result<()> {
        while !table.is_empty() {
            let record = Record::read(&mut table, 0)?;
            if !record.is_of_guest() {
                self.read_build_id(&record)?;
            }
        }
        Ok(())
    }

    fn read_build_id(&mut self, record: &Record<'_>) -> Result<()> {
        let mut body = record.body;
        let _pid = body.u32()?;
        let [padded @ .., size, _, _, _]: [u8; BUILD_ID_SIZE + 4] = body.read()?;
        let size = if record.flags & BUILD_ID_HAS_SIZE != 0 {
            size.into()
        } else {
            // Before Linux 5.11, a short id can be told only by its padding. Linkers make ids of 8, 16 and 20 bytes.
            [8, 16].into_iter().find(|&size| is_zero(&padded[size..])).unwrap_or(BUILD_ID_SIZE)
        };
        self.table_bytes += 2 * record.body.rest().len();
        let known = self.build_ids.entry_ref(body.c_string()?).or_default();
        if let Some(build_id) = unpadded(&padded, size)
            && known.len() < 2
            && !known.contains(&build_id)
        {
            known.push(build_id);
        }
        Ok(())
    }

    /// Gives the mapped files that have no build id of their own the one of their path.
    pub fn finish(mut self) -> (EventTable, ProcessLog<'a>) {
        for file in self.log.files.iter_mut().filter(|file| file.build_id.is_none()) {
            match self.build_ids.get(&file.path).map(Vec::as_slice) {
                None | Some([]) => {}
                Some([build_id]) => file.build_id = Some(build_id.clone()),
                Some(_) => file.has_other_builds = true,
            }
        }
        (self.events, self.log)
    }
}

fn unpadded(padded: &[u8; BUILD_ID_SIZE], size: usize) -> Option<Vec<u8>> {
    let build_id = &padded[..size.min(BUILD_ID_SIZE)];
    (!is_zero(build_id)).then(|| build_id.to_vec())
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}
