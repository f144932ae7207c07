//! The one profile that a report is about: a file or standard input, bare or packed.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use crate::binary::Binaries;
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::ingest::{DEFAULT_MAX_INFLATED_SIZE, Ingest, with_only_profile};
use crate::instr::{self, Contents, RecordRef};
use crate::perf::{ProgramNeed, RecordedProfiles, RecordingReader};
use crate::profile::{FileFormat, Input, Weight};
use crate::system::{Budget, Resources, release_pages};

/// The pages of a file of this size or more are released while it is read. A smaller one stays in memory between
/// passes.
const RELEASE_FROM: usize = 256 << 20;
const PARTS_PER_RELEASE: usize = 64;

/// The bytes of a profile, and what messages call it.
#[derive(Clone, Copy)]
pub(crate) struct NamedProfile<'a> {
    pub name: &'a str,
    pub bytes: &'a [u8],
}

/// How a profile is loaded.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ProfileLoader {
    /// The most bytes that a profile from a packed file or a pipe may have, if not the default.
    pub max_inflated_size: Option<u64>,
}

impl ProfileLoader {
    /// Calls `work` with the profile at `path`. It fails if the file changes meanwhile.
    pub fn with_profile<T>(self, path: &Path, work: impl FnOnce(NamedProfile<'_>) -> Result<T>) -> Result<T> {
        let max_inflated_size = self.max_inflated_size.unwrap_or(DEFAULT_MAX_INFLATED_SIZE);
        let name = &*path.to_string_lossy();
        let ingest = Ingest { max_inflated_size, ..Ingest::unlimited() };
        with_only_profile(&ingest, path, |bytes| work(NamedProfile { name, bytes }))
    }
}

/// Makes the sample profiles of recordings, for reports.
pub(super) struct RecordingConverter(Arc<RecordingReader>);

impl RecordingConverter {
    pub fn new(binaries: &Binaries) -> Self {
        Self(Arc::new(RecordingReader::new(binaries, ProgramNeed::Named, &Resources::new(Budget::unlimited()))))
    }

    /// The sample profiles made from `input`, or `None` if it is not a recording.
    pub fn convert(&self, input: NamedProfile<'_>) -> Result<Option<RecordedProfiles>> {
        let input = Input::new(input.name, input.bytes, 0, Weight::ONE);
        let FileFormat::Recording(format) = input.format else { return Ok(None) };
        self.0.profiles_of(&self.0.read(&input, format)?, input.name).map(Some)
    }
}

/// An instrumentation profile that is read for a report. A large one does not stay in memory as it is walked.
pub(super) struct InstrFile<'a> {
    bytes: &'a [u8],
    pub contents: Contents<'a>,
    parts_read: AtomicUsize,
}

impl<'a> InstrFile<'a> {
    pub fn new(bytes: &'a [u8], contents: Contents<'a>) -> Self {
        Self { bytes, contents, parts_read: AtomicUsize::new(0) }
    }

    /// Reads a profile for a report. Unlike a merge, this refuses an empty file. It accepts, with a warning, a
    /// lightweight profile without its program, and a raw file whose dumps are of incompatible kinds.
    pub fn read(bytes: &'a [u8], binaries: &Binaries) -> Result<Self> {
        if bytes.is_empty() {
            return Err(Error::malformed("empty raw profile file"));
        }
        let correlates = binaries.correlates();
        let mut contents = instr::read(bytes, &if correlates { binaries.clone() } else { Binaries::optional() })?;
        if contents.lightweight && !correlates {
            let finding = "the profile holds only counters; merge it with its program to see its functions";
            contents.warnings.push(Warning::new(WarningKind::Notice, finding));
        }
        if let Err(clash) = contents.check_kinds(false) {
            contents.warnings.push(Warning::new(WarningKind::Notice, clash.message()));
        }
        Ok(Self::new(bytes, contents))
    }

    /// Like [`Self::read`], but the names of an indexed profile are not checked against their hashes, which only a
    /// merge needs.
    pub fn read_as_stored(bytes: &'a [u8], binaries: &Binaries) -> Result<Self> {
        match instr::IndexedHeader::read(bytes) {
            Ok(_) => Ok(Self::new(bytes, instr::read_indexed_as_stored(bytes, RELEASE_FROM)?)),
            Err(_) => Self::read(bytes, binaries),
        }
    }

    /// Calls `visit` with the records of a part.
    pub fn visit<T>(&self, part: usize, visit: impl FnOnce(&[RecordRef<'_>]) -> T) -> T {
        let result = self.contents.visit(part, visit);
        self.finish_part();
        result
    }

    /// What `visit` gives for each part of the records, in file order.
    pub fn in_parts<T: Send>(&self, visit: impl Fn(&[RecordRef<'_>]) -> T + Sync) -> Vec<T> {
        (0..self.contents.parts()).into_par_iter().map(|part| self.visit(part, &visit)).collect()
    }

    /// Notes that a part has been read. Every few parts it releases all mapped pages, which are read again if needed.
    pub fn finish_part(&self) {
        if self.bytes.len() >= RELEASE_FROM && self.parts_read.fetch_add(1, Relaxed).is_multiple_of(PARTS_PER_RELEASE) {
            release_pages(self.bytes);
        }
    }
}
