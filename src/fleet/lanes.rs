//! The parallel half of a merge: lanes that open, unpack and prepare inputs.
//!
//! A lane is a rayon job. `prepare` uses rayon too, so one lane may come to run on top of another,
//! and none may ever wait. A lane with nothing to do ends, and one that sees more work starts others.

use std::borrow::Cow;
use std::fs::{File, Metadata};
use std::io::{self, Seek};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, MutexGuard};

use rayon::Scope;

use super::driver::{Driver, Outcome, Verdict};
use super::queue::{Done, Place, Queue, Task};
use crate::error::{Error, ErrorKind, Result};
use crate::input::{Fold, Input, Prepared};
use crate::io::{Item, Loader, STDIN, Stream, Unpacker, is_empty_archive, is_packed, open, walk};
use crate::sync::lock;
use crate::warning::{Warning, WarningKind};

/// No input is started while this many bytes are being worked on, however many threads there are.
/// Large inputs are prepared in parallel themselves, so a few of them keep the cores busy.
const BYTES_IN_FLIGHT: u64 = 128 << 20;

/// What inflating counts for until the size of its result is known.
const INFLATING: u64 = 4 << 20;

/// What the lanes share, from one window to the next.
pub(super) struct Shared<'a, P> {
    state: Mutex<State<'a, P>>,
    in_flight: AtomicU64,
    pub read_a_pipe: AtomicBool,
}

pub(super) struct State<'a, P> {
    pub queue: Queue<'a, P>,
    lanes: usize,
    /// Those of lanes that have ended. The last is the warmest, and only as many exist as were used at once.
    spare: Vec<Buffers>,
}

#[derive(Default)]
struct Buffers {
    loader: Loader,
    inflated: Vec<u8>,
}

impl<'a, P> Shared<'a, P> {
    pub fn new() -> Self {
        let state = Mutex::new(State { queue: Queue::new(), lanes: 0, spare: Vec::new() });
        Self { state, in_flight: AtomicU64::new(0), read_a_pipe: AtomicBool::new(false) }
    }

    pub fn lock(&self) -> MutexGuard<'_, State<'a, P>> {
        lock(&self.state)
    }

    fn is_busy(&self) -> bool {
        self.in_flight.load(Relaxed) >= BYTES_IN_FLIGHT
    }

    /// Counts `bytes` as in flight for as long as the result lives.
    fn charge(&self, bytes: u64) -> Charge<'_> {
        let bytes = bytes.min(BYTES_IN_FLIGHT);
        let within_budget = self.in_flight.fetch_add(bytes, Relaxed) < BYTES_IN_FLIGHT;
        Charge { in_flight: &self.in_flight, bytes, within_budget }
    }
}

struct Charge<'a> {
    in_flight: &'a AtomicU64,
    bytes: u64,
    within_budget: bool,
}

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        self.in_flight.fetch_sub(self.bytes, Relaxed);
    }
}

/// Prepares inputs until the open window is full.
pub(super) fn fill_window<'a, F: Fold>(driver: &'a Driver, fold: &F, shared: &Shared<'a, F::Pending>) {
    shared.lock().lanes = 1;
    rayon::scope(|scope| Lane { driver, fold, shared, scope }.run());
}

struct Lane<'a, 'scope, 'here, F: Fold> {
    driver: &'a Driver,
    fold: &'scope F,
    shared: &'scope Shared<'a, F::Pending>,
    scope: &'here Scope<'scope>,
}

impl<'a, F: Fold> Lane<'a, '_, '_, F> {
    fn run(self) {
        let mut state = self.shared.lock();
        let mut buffers = state.spare.pop().unwrap_or_default();
        while !self.shared.is_busy()
            && let Some((task, place)) = state.queue.take()
        {
            self.recruit(state);
            let done = match task {
                Task::Packed(unpacker) => self.unpack(unpacker, place, &mut buffers.inflated),
                Task::Listed(ref path) | Task::Found(ref path) => {
                    self.open(path, matches!(task, Task::Listed(_)), place, &mut buffers)
                }
            };
            state = self.shared.lock();
            if let Some(done) = done {
                state.queue.finish(done);
            }
        }
        state.lanes -= 1;
        state.spare.push(buffers);
    }

    /// Starts another lane, if there is work and a thread for it.
    fn recruit(&self, mut state: MutexGuard<'_, State<'a, F::Pending>>) {
        if state.lanes < rayon::current_num_threads() && state.queue.has_work() {
            state.lanes += 1;
            drop(state);
            let Self { driver, fold, shared, .. } = *self;
            self.scope.spawn(move |scope| Lane { driver, fold, shared, scope }.run());
        }
    }

    /// Nothing is known of a path before it is opened here, so that no file is looked up twice.
    fn open(&self, path: &Path, listed: bool, place: Place, buffers: &mut Buffers) -> Option<Done<F::Pending>> {
        let name = (self.driver.name)(path);
        if path == STDIN {
            return self.read_pipe(Stream::new(io::stdin()), name, place, &mut buffers.inflated);
        }
        let (file, metadata) = match open(path) {
            Ok((_, metadata)) if metadata.is_dir() => return self.expand(path, name, &place),
            Ok(opened) => opened,
            // Not every system opens a directory.
            Err(_) if path.is_dir() => return self.expand(path, name, &place),
            Err(error) => {
                let is_missing = listed && path.metadata().is_err();
                let verdict =
                    if is_missing || is_out_of_descriptors(&error) { Verdict::Fatal } else { Verdict::Rejected };
                self.driver.progress.finish_file();
                return Some(self.refuse(name, &place, verdict, error.into()));
            }
        };
        if !metadata.is_file() {
            return self.read_pipe(Stream::new(file), name, place, &mut buffers.inflated);
        }
        let charge = self.shared.charge(metadata.len());
        if !charge.within_budget {
            self.shared.lock().queue.add(if listed { Task::Listed } else { Task::Found }(path.into()), place);
            return None;
        }
        self.read_file(file, &metadata, name, place, buffers)
    }

    fn expand(&self, directory: &Path, name: String, place: &Place) -> Option<Done<F::Pending>> {
        let files = match walk(directory, place.weight, &self.driver.exclude) {
            Ok(files) if files.len() as u64 <= place.orders.end - place.orders.start => files,
            Ok(_) => return Some(self.refuse(name, place, Verdict::Fatal, out_of_orders())),
            Err(error) => return Some(self.refuse(name, place, Verdict::Fatal, error)),
        };
        self.driver.progress.add_files(files.len());
        self.driver.progress.finish_file();
        self.shared.lock().queue.add_paths(Cow::Owned(files), Some(place.listed), place.orders.clone());
        None
    }

    fn read_file(
        &self,
        mut file: File,
        metadata: &Metadata,
        name: String,
        place: Place,
        buffers: &mut Buffers,
    ) -> Option<Done<F::Pending>> {
        // The reader of streams also knows an archive without members.
        let is_bare = |bytes: &[u8]| !is_packed(bytes) && !is_empty_archive(bytes);
        let prepare = |bytes: &[u8]| is_bare(bytes).then(|| self.prepare(bytes, &name, &place)).transpose();
        let prepared = match buffers.loader.with_open(&file, metadata, &name, prepare).transpose() {
            Some(prepared) => prepared,
            None => match file.rewind() {
                Ok(()) => return self.read_stream(Stream::new(file), name, place, &mut buffers.inflated),
                Err(error) => Err(error.into()),
            },
        };
        self.driver.progress.finish_file();
        Some(self.conclude(name, &place, prepared))
    }

    fn read_pipe(&self, pipe: Stream, name: String, place: Place, buffer: &mut Vec<u8>) -> Option<Done<F::Pending>> {
        self.shared.read_a_pipe.store(true, Relaxed);
        self.read_stream(pipe, name, place, buffer)
    }

    fn read_stream(
        &self,
        stream: Stream,
        name: String,
        place: Place,
        buffer: &mut Vec<u8>,
    ) -> Option<Done<F::Pending>> {
        let unpacker = Unpacker::new(name, stream, self.driver.max_inflated_size, &self.driver.distrusted);
        self.unpack(Box::new(unpacker), place, buffer)
    }

    /// Takes one item and hands the rest on, so that another lane inflates while this one prepares.
    fn unpack(&self, mut unpacker: Box<Unpacker<'a>>, place: Place, buffer: &mut Vec<u8>) -> Option<Done<F::Pending>> {
        let _inflating = self.shared.charge(INFLATING);
        let next = unpacker.next(buffer);
        let rest = Place { orders: place.orders.start + 1..place.orders.end, ..place };
        if unpacker.is_finished() {
            self.driver.progress.finish_file();
        } else if rest.orders.is_empty() {
            return Some(self.refuse(next?.0, &place, Verdict::Fatal, out_of_orders()));
        } else {
            let mut state = self.shared.lock();
            state.queue.add(Task::Packed(unpacker), rest);
            self.recruit(state);
        }
        let (name, item) = next?;
        let loaded = match item {
            Item::Loaded => Ok(()),
            Item::Unread(stream) => stream.read_all(buffer, self.driver.max_inflated_size),
            Item::Rejected(error) => Err(error),
            Item::Suspect(error) => return Some(self.refuse(name, &place, Verdict::Suspect, error)),
            Item::Skipped(warning) => return Some(self.skip(name, &place, warning)),
        };
        if loaded.is_ok() && is_empty_archive(buffer) {
            return Some(self.skip(name, &place, Warning::new(WarningKind::Notice, "the archive holds no file")));
        }
        let _preparing = self.shared.charge(buffer.len() as u64);
        let prepared = loaded.and_then(|()| self.prepare(buffer, &name, &place));
        Some(self.conclude(name, &place, prepared))
    }

    fn prepare(&self, bytes: &[u8], name: &str, place: &Place) -> Result<Prepared<F::Pending>> {
        self.fold.prepare(&Input { bytes, name, order: place.orders.start, weight: place.weight })
    }

    fn conclude(&self, name: String, place: &Place, prepared: Result<Prepared<F::Pending>>) -> Done<F::Pending> {
        match prepared {
            Ok(Prepared { pending, held_bytes, empty, build_ids }) => {
                let verdict = if empty { Verdict::Empty } else { Verdict::Merged { build_ids } };
                Done { pending: Some(pending), held_bytes, ..self.done(name, place, verdict) }
            }
            Err(error) => {
                use ErrorKind::{Changed, Denied, Incompatible, Usage};
                let is_fatal = matches!(error.kind(), Incompatible | Changed | Denied | Usage);
                self.refuse(name, place, if is_fatal { Verdict::Fatal } else { Verdict::Rejected }, error)
            }
        }
    }

    fn refuse(&self, name: String, place: &Place, verdict: fn(Error) -> Verdict, error: Error) -> Done<F::Pending> {
        let verdict = verdict(error.in_file(&name));
        self.done(name, place, verdict)
    }

    fn skip(&self, name: String, place: &Place, warning: Warning) -> Done<F::Pending> {
        let verdict = Verdict::Skipped(warning.in_input(&name, place.orders.start));
        self.done(name, place, verdict)
    }

    fn done(&self, name: String, place: &Place, verdict: Verdict) -> Done<F::Pending> {
        self.driver.progress.finish_input();
        let outcome = Outcome { listed: place.listed, name, verdict };
        Done { order: place.orders.start, outcome, pending: None, held_bytes: 0 }
    }
}

/// That is no fault of the input, so tolerating it would lose a sound one.
fn is_out_of_descriptors(error: &io::Error) -> bool {
    #[cfg(unix)]
    let codes = [libc::EMFILE, libc::ENFILE];
    #[cfg(not(unix))]
    let codes = [];
    error.raw_os_error().is_some_and(|code| codes.contains(&code))
}

fn out_of_orders() -> Error {
    Error::limit("too many inputs inside one of so many paths; merge them in groups")
}
