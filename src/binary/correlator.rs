//! Finding the program of a lightweight profile, and reading each program once.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use hashbrown::HashMap;

use super::correlation::{Correlation, Findings, Layout, Lightweight};
use super::finder::Finder;
use super::program::{Program, blame_program, with_architectures};
use super::{Correlate, Sources, probes, records};
use crate::diagnostic::{Error, Fault, Result};
use crate::system::lock;

pub(super) struct Correlator {
    kind: Correlate,
    max_warnings: u32,
    named: Vec<Candidate>,
    finder: Option<Arc<Finder>>,
    /// The search for each build id, including those that failed. The lock is released before searching.
    searches: Mutex<HashMap<Vec<u8>, Arc<Search>>>,
}

type Search = OnceLock<Result<Candidate>>;

/// A program that profiles may be matched with.
struct Candidate {
    path: PathBuf,
    /// The index of its slice in a universal binary, or 0.
    architecture: usize,
    build_id: Option<Vec<u8>>,
    layout: Layout,
    /// The functions that have been read from it, for each raw version, since the version decides the layout of
    /// records.
    read: Mutex<HashMap<u32, Result<Arc<Correlation>>>>,
}

impl Correlator {
    pub fn new(kind: Correlate, sources: &Sources, finder: Option<Arc<Finder>>) -> Result<Self> {
        let named = sources.correlated_binaries.iter().map(|path| Candidate::open(path)).collect::<Result<Vec<_>>>()?;
        Ok(Self {
            kind,
            max_warnings: sources.max_warnings,
            named: named.into_iter().flatten().collect(),
            finder,
            searches: Mutex::default(),
        })
    }

    pub fn correlate(&self, profile: &Lightweight<'_>) -> Result<Arc<Correlation>> {
        if profile.build_ids.is_empty() {
            return self.by_layout(profile);
        }
        let is_wanted = |id: &[u8]| profile.build_ids.contains(&id);
        if let Some(named) = self.named.iter().find(|named| named.build_id.as_deref().is_some_and(is_wanted)) {
            return self.read(named, profile);
        }
        let mut reason = self.describe_named();
        let Some(finder) = &self.finder else { return Err(profile.needs_program(Some(&reason))) };
        for &build_id in profile.build_ids {
            let search = lock(&self.searches).entry_ref(build_id).or_default().clone();
            match search.get_or_init(|| Candidate::find(finder, build_id)) {
                Ok(found) => return self.read(found, profile),
                Err(error) if error.fault() == Fault::System => return Err(Error::new(error.kind(), error)),
                Err(error) => reason = error.to_string(),
            }
        }
        Err(profile.needs_program(Some(&reason)))
    }

    pub fn forget_failures(&self) {
        let mut searches = lock(&self.searches);
        searches.retain(|_, search| !matches!(search.get(), Some(Err(_))));
        let found = searches.values().filter_map(|search| search.get()?.as_ref().ok());
        for candidate in self.named.iter().chain(found) {
            lock(&candidate.read).retain(|_, read| read.is_ok());
        }
    }

    /// The files that were named, and that no profile has needed so far.
    pub fn unused(&self) -> impl Iterator<Item = &Path> {
        let files = self.named.chunk_by(|one, other| one.path == other.path);
        files.filter(|file| file.iter().all(|named| lock(&named.read).is_empty())).map(|file| file[0].path.as_path())
    }

    fn describe_named(&self) -> String {
        match &self.named[..] {
            [] => "no program, debug file directory or debuginfod was given".to_owned(),
            [Candidate { path, build_id: Some(id), .. }] => format!("{} has {}", path.display(), hex::encode(id)),
            [Candidate { path, .. }] => format!("{} has none", path.display()),
            several => format!("none of the {} programs given has it", several.len()),
        }
    }

    /// Finds the program of a profile that has no build id, by the sizes of its counter and bitmap sections.
    fn by_layout(&self, profile: &Lightweight<'_>) -> Result<Arc<Correlation>> {
        let needs_program = |reason: String| Err(profile.needs_program(Some(&reason)));
        let fitting: Vec<_> = self.named.iter().filter(|named| named.layout.fits(profile)).collect();
        let Some((first, others)) = fitting.split_first() else {
            return needs_program(format!("no program given has its {} bytes of counters", profile.counter_bytes));
        };
        if let Some(other) = others.iter().find(|other| other.path != first.path) {
            let first = first.path.display();
            let other = other.path.display();
            return needs_program(format!("both {first} and {other} could be it; link with --build-id"));
        }
        let correlation = self.read(first, profile)?;
        for other in others {
            if self.read(other, profile)?.functions != correlation.functions {
                let path = first.path.display();
                return needs_program(format!("two architectures of {path} could be it; take one out with lipo -thin"));
            }
        }
        Ok(correlation)
    }

    /// Reads the functions of a program, or returns those that were read before.
    ///
    /// Other profiles of the program wait on the lock meanwhile. Using rayon here could deadlock, because this thread
    /// might steal one of them.
    fn read(&self, candidate: &Candidate, profile: &Lightweight<'_>) -> Result<Arc<Correlation>> {
        let load = || {
            with_architectures(&candidate.path, |programs| {
                let program = programs.get(candidate.architecture).or(programs.first());
                let program = program.ok_or_else(|| Error::malformed("the universal binary is empty"))?;
                program.check_build(candidate.build_id.as_deref())?;
                let mut findings = Findings::new(program, self.max_warnings);
                let functions = match self.kind {
                    Correlate::DebugInfo => probes::functions(program, &candidate.layout, &mut findings)?,
                    Correlate::Binary => {
                        records::functions(program, &candidate.layout, profile.version, &mut findings)?
                    }
                };
                Correlation::new(functions, findings).map(Arc::new)
            })
        };
        let mut read = lock(&candidate.read);
        let correlation = read.entry(profile.version).or_insert_with(load).as_ref();
        correlation.cloned().map_err(|error| blame_program(error).context("unable to correlate profile"))
    }
}

impl Candidate {
    /// Opens the file at `path`, and returns a candidate for each architecture in it.
    fn open(path: &Path) -> Result<Vec<Self>> {
        let new = |(architecture, program): (usize, &Program<'_>)| {
            let layout = Layout::of(program).map_err(|error| error.context("unable to correlate profile"))?;
            let path = program.path.to_owned();
            let build_id = program.build_id();
            Ok(Self { path, architecture, build_id, layout, read: Mutex::default() })
        };
        with_architectures(path, |programs| programs.iter().enumerate().map(new).collect())
    }

    fn find(finder: &Finder, build_id: &[u8]) -> Result<Self> {
        let path = finder.find(build_id)?;
        let mut found = Self::open(&path).map_err(|error| blame_program(&error))?.into_iter();
        let replaced = || Error::unavailable("the file was replaced by another build").in_file(path.display());
        found.find(|found| found.build_id.as_deref() == Some(build_id)).ok_or_else(replaced)
    }
}
