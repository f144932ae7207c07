//! Finding the programs of recordings and their debug files, and reading each of them once.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use hashbrown::HashMap;
use object::{BinaryFormat, Object};

use super::code::{ReserveMemory, SampledCode};
use super::layout::CodeLayout;
use crate::binary::Sources;
use crate::binary::finder::Finder;
use crate::binary::program::{Program, blame_program, has_build_id, with_program};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::system::{Loader, lock};

/// The programs whose samples are wanted: those that were named or, if none was, those in the debug file directories.
pub(crate) struct SampledPrograms {
    named: Vec<Arc<SampledProgram>>,
    /// Looks for programs if none was named. It never uses debuginfod, which would supply every system library too.
    directories: Option<Finder>,
    /// Looks for the debug files of stripped programs.
    finder: Arc<Finder>,
    /// The outcome of each search so far, by build id.
    found: Mutex<HashMap<Vec<u8>, SearchOutcome>>,
}

type SearchOutcome = Result<Option<Arc<SampledProgram>>>;

/// A program or shared library.
pub(crate) struct SampledProgram {
    pub path: PathBuf,
    pub build_id: Option<Vec<u8>>,
    /// `path` with its links resolved. A recording has this name, since it is the file that the process mapped.
    resolved_path: Option<PathBuf>,
    /// A separate debug file with the same build id, if the user named one too.
    debug_file: Option<PathBuf>,
    finder: Arc<Finder>,
    /// Other recordings of the program wait on this lock while it is read.
    code: Mutex<Option<Result<Arc<SampledCode>>>>,
}

/// What is known of a file that was named or found, before its code is read.
struct ElfFile {
    path: PathBuf,
    build_id: Option<Vec<u8>>,
    has_code: bool,
    has_debug_info: bool,
}

impl SampledPrograms {
    pub fn new(sources: &Sources) -> Result<Self> {
        let finder = Arc::new(Finder::new(&sources.debug_directories, sources.debuginfod)?);
        let open = |path: &PathBuf| ElfFile::open(path).map_err(|error| blame_program(&error));
        let files: Vec<_> = sources.profiled_binaries.iter().map(open).collect::<Result<_>>()?;
        let mut named: Vec<Arc<SampledProgram>> = Vec::new();
        for file in &files {
            let is_same_build = |other: &&ElfFile| file.build_id.is_some() && other.build_id == file.build_id;
            if !file.has_code {
                if !files.iter().filter(is_same_build).any(|other| other.has_code) {
                    return Err(file.lacks_code());
                }
                continue;
            }
            let is_repeated = |earlier: &Arc<SampledProgram>| {
                earlier.path == file.path || file.build_id.is_some() && earlier.build_id == file.build_id
            };
            if !named.iter().any(is_repeated) {
                let debug_file = files.iter().filter(is_same_build).find(|other| other.has_debug_info);
                named.push(SampledProgram::new(file, debug_file, &finder));
            }
        }
        let searches = named.is_empty() && !sources.debug_directories.is_empty();
        let directories = searches.then(|| Finder::new(&sources.debug_directories, false)).transpose()?;
        Ok(Self { named, directories, finder, found: Mutex::default() })
    }

    pub fn named(&self) -> &[Arc<SampledProgram>] {
        &self.named
    }

    /// Whether any program was named, or any folder to look for them in.
    pub fn has_sources(&self) -> bool {
        self.directories.is_some() || !self.named.is_empty()
    }

    /// The program that has this build id, if it is wanted. The error says why one that was found is of no use.
    ///
    /// perf stores 20 bytes of an id, and before Linux 5.11 did not say how many are padding. So ids are compared
    /// padded.
    pub fn with_build_id(&self, recorded: &[u8]) -> Result<Option<Arc<SampledProgram>>> {
        let Some(directories) = &self.directories else {
            let padded = |id: &[u8]| -> [u8; 20] { std::array::from_fn(|index| id.get(index).copied().unwrap_or(0)) };
            let has_id =
                |program: &&Arc<SampledProgram>| program.build_id.as_deref().map(padded) == Some(padded(recorded));
            return Ok(self.named.iter().find(has_id).cloned());
        };
        let mut found = lock(&self.found);
        let outcome = found.entry_ref(recorded).or_insert_with(|| self.search(directories, recorded));
        outcome.as_ref().cloned().map_err(blame_program)
    }

    fn search(&self, directories: &Finder, build_id: &[u8]) -> SearchOutcome {
        let Ok(debug_path) = directories.look_up(build_id)? else { return Ok(None) };
        let debug_file = ElfFile::open(&debug_path)?;
        if debug_file.has_code {
            return Ok(Some(SampledProgram::new(&debug_file, None, &self.finder)));
        }
        // GDB and distributions keep the program beside its debug file, under the same name without `.debug`.
        let path = debug_path.with_extension("");
        if !path.is_file() || !has_build_id(&path, build_id)? {
            return Err(debug_file.lacks_code());
        }
        Ok(Some(SampledProgram::new(&ElfFile::open(&path)?, Some(&debug_file), &self.finder)))
    }
}

impl ElfFile {
    fn open(path: &Path) -> Result<Self> {
        with_program(path, |program| {
            if program.object.format() != BinaryFormat::Elf {
                return Err(Error::unsupported("not an ELF file: perf records only ELF programs"));
            }
            program.check_linked()?;
            Ok(Self {
                path: path.to_owned(),
                build_id: program.build_id(),
                has_code: !CodeLayout::of(program)?.sections(program)?.is_empty(),
                has_debug_info: program.object.has_debug_symbols(),
            })
        })
    }

    fn lacks_code(&self) -> Error {
        let cause =
            "this debug file holds no code, which recordings need; name the program too, even if it is stripped";
        Error::unavailable(cause).in_file(self.path.display())
    }
}

impl SampledProgram {
    fn new(file: &ElfFile, debug_file: Option<&ElfFile>, finder: &Arc<Finder>) -> Arc<Self> {
        Arc::new(Self {
            path: file.path.clone(),
            build_id: file.build_id.clone(),
            resolved_path: file.path.canonicalize().ok(),
            debug_file: debug_file.map(|file| file.path.clone()),
            finder: finder.clone(),
            code: Mutex::default(),
        })
    }

    /// Whether its file has this name, whatever folder it is in.
    pub fn is_called(&self, name: &[u8]) -> bool {
        let has_name = |path: &Path| path.file_name().map(OsStr::as_encoded_bytes) == Some(name);
        has_name(&self.path) || self.resolved_path.as_deref().is_some_and(has_name)
    }

    /// Reads the program, if no recording has needed it before.
    pub fn code(&self, reserve: ReserveMemory<'_>) -> Result<Arc<SampledCode>> {
        let mut remembered = lock(&self.code);
        let code = match &mut *remembered {
            Some(code) => code,
            empty => match on_separate_pool(|| self.read(reserve)) {
                // This failure is not remembered, because there may be room once other inputs have finished.
                Err(error) if error.kind() == ErrorKind::OutOfMemory => return Err(error),
                code => empty.insert(code.map(Arc::new)),
            },
        };
        code.as_ref().cloned().map_err(blame_program)
    }

    fn read(&self, reserve: ReserveMemory<'_>) -> Result<SampledCode> {
        with_program(&self.path, |program| {
            program.check_build(self.build_id.as_deref())?;
            match self.find_debug_file(program)? {
                Some(path) => with_program(&path, |debug_file| {
                    debug_file.check_build(self.build_id.as_deref())?;
                    SampledCode::read(program, debug_file, reserve)
                }),
                None => SampledCode::read(program, program, reserve),
            }
        })
    }

    /// The separate file that has the program's debug info, if it needs one and there is one.
    fn find_debug_file(&self, program: &Program<'_>) -> Result<Option<PathBuf>> {
        if program.object.has_debug_symbols() {
            return Ok(None);
        }
        if let Some(path) = self.debug_file.clone().or_else(|| linked_debug_file(program)) {
            return Ok(Some(path));
        }
        let Some(build_id) = &self.build_id else { return Ok(None) };
        Ok(self.finder.look_up(build_id)?.ok())
    }
}

/// The file that `objcopy --add-gnu-debuglink` has named, if it lies where GDB looks first and has the right checksum.
fn linked_debug_file(program: &Program<'_>) -> Option<PathBuf> {
    let (name, checksum) = program.object.gnu_debuglink().ok()??;
    let name = Path::new(str::from_utf8(name).ok()?).file_name()?;
    let folder = program.path.parent()?;
    let has_checksum = |path: &Path| Loader::default().with_file(path, |bytes| Ok(crc32fast::hash(bytes) == checksum));
    let candidates = [folder.join(name), folder.join(".debug").join(name)];
    candidates.into_iter().find(|path| path.is_file() && has_checksum(path).unwrap_or(false))
}

/// Runs parallel work on a new thread pool, while the caller holds a lock that other recordings wait for.
///
/// On the current pool, this thread could steal the job of another recording while it waits for a part of `work`. That
/// job would then wait for the lock that its own thread holds.
fn on_separate_pool<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads());
    let pool = builder.build().map_err(std::io::Error::other)?;
    std::thread::scope(|scope| {
        let waiting = std::thread::Builder::new().spawn_scoped(scope, || pool.install(work))?;
        waiting.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
