//! Which of the files that a recording maps are the programs that are wanted.

use std::sync::Arc;

use bstr::ByteSlice;

use super::context::{ProgramNeed, RecordingContext};
use crate::binary::sampled::{SampledCode, SampledProgram, SampledPrograms};
use crate::diagnostic::{Error, Fault, Remedy, Result};

/// A file that some process of a recording has mapped.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct MappedFile {
    pub path: Vec<u8>,
    /// The file's build id. Pipes, compressed recordings and text have one only with `perf record --buildid-mmap`.
    pub build_id: Option<Vec<u8>>,
    /// Whether the recording has several builds at this path, and does not say which of them a mapping is.
    pub has_other_builds: bool,
}

/// A wanted program that a recording has.
#[derive(Clone)]
pub(super) struct MatchedProgram {
    pub program: Arc<SampledProgram>,
    pub code: Arc<SampledCode>,
    /// Whether a build id has confirmed that it is the right build.
    pub is_confirmed: bool,
}

#[derive(Default)]
pub(super) struct Matches {
    pub programs: Vec<MatchedProgram>,
    /// For each mapped file, the index of its program.
    pub of_file: Vec<Option<usize>>,
}

impl MappedFile {
    pub fn new(path: &[u8], build_id: Option<Vec<u8>>) -> Self {
        Self { path: path.to_vec(), build_id, has_other_builds: false }
    }

    pub fn is_anonymous(&self) -> bool {
        ["//anon", "/anon_hugepage", "[anon", "/memfd:"].iter().any(|start| self.path.starts_with_str(start))
    }

    fn name(&self) -> &[u8] {
        file_name(&self.path)
    }
}

/// The last part of a recorded path, without the mark of a file that was replaced while it ran.
pub(super) fn file_name(path: &[u8]) -> &[u8] {
    let path = path.strip_suffix(b" (deleted)").unwrap_or(path);
    path.rsplit_once_str("/").map_or(path, |(_, name)| name)
}

impl Matches {
    /// Matches files by their build ids or, where the recording has none, by their names.
    pub fn of_files(files: &[MappedFile], context: RecordingContext<'_>) -> Result<Self> {
        let wanted = context.wanted;
        if !wanted.has_sources() {
            return Self::without_programs(files.len(), context.need);
        }
        if wanted.named().is_empty() {
            return Self::by_search(files, context);
        }
        let mut matches = Self::default();
        for file in files {
            let program = match &file.build_id {
                Some(build_id) => wanted.with_build_id(build_id)?,
                None => by_name(file, wanted)?,
            };
            let index = program.map(|program| matches.add(program, file.build_id.is_some(), context)).transpose()?;
            matches.of_file.push(index);
        }
        matches.check_builds(files, wanted)?;
        if matches.programs.is_empty() && context.need == ProgramNeed::Recorded {
            let cause = "none of the programs that were named is in this recording";
            return Err(Error::unavailable(cause));
        }
        Ok(matches)
    }

    /// For an input that names no file at all, and so must be of the one program that was named.
    pub fn of_only_program(context: RecordingContext<'_>, reason: &str) -> Result<Self> {
        if !context.wanted.has_sources() {
            return Self::without_programs(0, context.need);
        }
        let [program] = context.wanted.named() else {
            let cause = format_args!("{reason}, so exactly one program must be named");
            return Err(Error::unavailable(cause));
        };
        let mut matches = Self::default();
        matches.add(program.clone(), false, context)?;
        Ok(matches)
    }

    fn without_programs(files: usize, need: ProgramNeed) -> Result<Self> {
        if need == ProgramNeed::Optional {
            return Ok(Self { programs: Vec::new(), of_file: vec![None; files] });
        }
        Err(Error::unavailable("a perf recording needs the program that it sampled")
            .with_remedy(Remedy::NameProfiledBinary))
    }

    /// Takes every file that the debug file directories have, and of which a profile can be made.
    fn by_search(files: &[MappedFile], context: RecordingContext<'_>) -> Result<Self> {
        let mut matches = Self::default();
        let mut first_obstacle = None;
        for file in files {
            let found = file.build_id.as_ref().map_or(Ok(None), |build_id| context.wanted.with_build_id(build_id));
            match found.and_then(|found| found.map(|program| matches.add(program, true, context)).transpose()) {
                Ok(index) => matches.of_file.push(index),
                Err(error) if error.fault() == Fault::System => return Err(error),
                Err(error) => {
                    first_obstacle.get_or_insert(error);
                    matches.of_file.push(None);
                }
            }
        }
        if !matches.programs.is_empty() {
            return Ok(matches);
        }
        let has_build_ids = files.iter().any(|file| file.build_id.is_some());
        let cause = match first_obstacle {
            Some(obstacle) => return Err(obstacle),
            None if has_build_ids => "no debug file directory holds any program of this recording",
            None => "the recording has no build ids to find its programs by, so they must be named",
        };
        Err(Error::unavailable(cause))
    }

    fn add(
        &mut self,
        program: Arc<SampledProgram>,
        is_confirmed: bool,
        context: RecordingContext<'_>,
    ) -> Result<usize> {
        if let Some(index) = self.programs.iter().position(|known| Arc::ptr_eq(&known.program, &program)) {
            self.programs[index].is_confirmed &= is_confirmed;
            return Ok(index);
        }
        let reserve = |bytes| context.input.reserve_for("reading this program", &context.resources.budget, bytes);
        self.programs.push(MatchedProgram { code: program.code(&reserve)?, program, is_confirmed });
        Ok(self.programs.len() - 1)
    }

    /// Fails if the recording has a named program only in a build that was not named, whose samples would be lost.
    fn check_builds(&self, files: &[MappedFile], wanted: &SampledPrograms) -> Result<()> {
        for program in wanted.named() {
            let namesakes = || files.iter().zip(&self.of_file).filter(|(file, _)| program.is_called(file.name()));
            let is_matched = self.programs.iter().any(|known| Arc::ptr_eq(&known.program, program));
            if is_matched || namesakes().any(|(_, index)| index.is_some()) {
                continue;
            }
            if let Some((file, _)) = namesakes().next() {
                let describe = |id: &Option<Vec<u8>>| id.as_ref().map_or("none".to_owned(), hex::encode);
                let cause = format!(
                    "the recording is of another build: its {} has the build id {}, and {} has {}; name that build too",
                    file.path.as_bstr(),
                    describe(&file.build_id),
                    program.path.display(),
                    describe(&program.build_id),
                );
                return Err(Error::unavailable(cause));
            }
        }
        Ok(())
    }
}

fn by_name(file: &MappedFile, wanted: &SampledPrograms) -> Result<Option<Arc<SampledProgram>>> {
    let mut namesakes = wanted.named().iter().filter(|program| program.is_called(file.name()));
    let Some(first) = namesakes.next() else { return Ok(None) };
    let path = file.path.as_bstr();
    if file.has_other_builds {
        return Err(Error::unsupported(format_args!(
            "the recording has several builds of {path} and cannot tell them apart; record with --buildid-mmap"
        )));
    }
    if let Some(second) = namesakes.next() {
        return Err(Error::unavailable(format_args!(
            "the recording has no build id for {path}, and both {} and {} could be it; record with --buildid-mmap",
            first.path.display(),
            second.path.display()
        )));
    }
    Ok(Some(first.clone()))
}
