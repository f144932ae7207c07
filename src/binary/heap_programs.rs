//! Finding the program and the shared libraries of a raw heap profile by their build ids.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use object::{Object, ObjectSymbol};

use super::finder::Finder;
use super::program::{blame_program, with_program};
use super::symbolize::Profiled;
use crate::diagnostic::{Error, Result};
use crate::system::lock;

/// Every process has libraries that no server knows. A long-running merge asks for those again only after this time.
const MISSING_LIBRARY_KEPT_FOR: Duration = Duration::from_secs(600);

pub(super) struct HeapPrograms {
    finder: Arc<Finder>,
    /// The search for each build id, including those that failed. The lock is released before searching.
    searches: Mutex<HashMap<Vec<u8>, SharedSearch>>,
}

/// The first thread that needs a program searches for it, and the others wait.
type SharedSearch = Arc<OnceLock<Result<HeapSearch>>>;

enum HeapSearch {
    Found(Arc<Profiled>),
    /// A library that was not found or was not built for heap profiling, and the time of the search.
    LeftOut(Instant),
}

impl HeapPrograms {
    pub fn new(finder: Arc<Finder>) -> Self {
        Self { finder, searches: Mutex::default() }
    }

    /// The executable of a process. Its heap profile cannot be read without it.
    pub fn program(&self, build_id: &[u8]) -> Result<Arc<Profiled>> {
        let found =
            self.search(build_id, || Ok(HeapSearch::Found(Arc::new(Profiled::open(&self.finder.find(build_id)?)?))));
        let found = found.and_then(|found| found.ok_or_else(|| Error::unavailable("it was not found")));
        found.map_err(|error| error.context(format_args!("needs the program with build id {}", hex::encode(build_id))))
    }

    /// A library of the process, if it is found, has debug info and was built for heap profiling.
    ///
    /// Leaving out the others keeps the result from depending on whether this machine has the debug files of libc.
    pub fn library(&self, build_id: &[u8]) -> Result<Option<Arc<Profiled>>> {
        let found = self.search(build_id, || match self.finder.look_up(build_id)? {
            Ok(path) if with_program(&path, |library| Ok(is_profiled(&library.object)))? => {
                Ok(HeapSearch::Found(Arc::new(Profiled::open(&path)?)))
            }
            _ => Ok(HeapSearch::LeftOut(Instant::now())),
        });
        found.map_err(|error| {
            error.context(format_args!("may need the library with build id {}", hex::encode(build_id)))
        })
    }

    /// The files of all the programs and libraries that have been found.
    pub fn found_paths(&self) -> Vec<PathBuf> {
        let path_of = |search: &SharedSearch| match search.get() {
            Some(Ok(HeapSearch::Found(program))) => Some(program.path.clone()),
            _ => None,
        };
        lock(&self.searches).values().filter_map(path_of).collect()
    }

    pub fn forget_failures(&self) {
        self.finder.forget_outages();
        lock(&self.searches).retain(|_, search| match search.get() {
            Some(Err(_)) => false,
            Some(Ok(HeapSearch::LeftOut(time))) => time.elapsed() < MISSING_LIBRARY_KEPT_FOR,
            Some(Ok(HeapSearch::Found(program))) => !program.is_unreadable(),
            None => true,
        });
    }

    fn search(&self, build_id: &[u8], find: impl FnOnce() -> Result<HeapSearch>) -> Result<Option<Arc<Profiled>>> {
        let search = lock(&self.searches).entry_ref(build_id).or_default().clone();
        match search.get_or_init(find) {
            Ok(HeapSearch::Found(program)) => Ok(Some(Arc::clone(program))),
            Ok(HeapSearch::LeftOut(_)) => Ok(None),
            Err(error) => Err(blame_program(error)),
        }
    }
}

/// Code that was built with `-fmemory-profile` calls the runtime's `__memprof_init`.
fn is_profiled(library: &object::File<'_>) -> bool {
    let mut symbols = library.symbols().chain(library.dynamic_symbols());
    library.has_debug_symbols() && symbols.any(|symbol| symbol.name_bytes() == Ok(b"__memprof_init"))
}
