//! Working through one claim, which is a task that a thread has taken from the schedule: opening its paths, unpacking
//! them, and calling the caller's function with each input.
//!
//! A claim never blocks on memory. An input that does not fit goes back to the schedule. It is tried again when other
//! inputs have finished and, if it still does not fit, with no other input running.

use std::collections::VecDeque;
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::Arc;

use super::buffer::StreamBuffer;
use super::in_flight::InFlight;
use super::inputs::STDIN;
use super::load::check_head;
use super::outcome::{Outcome, Verdict};
use super::packing::{BLOCK, HEAD_BYTES, Stream, decoder_bytes, is_empty_archive, is_packed};
use super::schedule::{
    CLAIMED_BYTES, FinishedClaim, MOST_CLAIMED_INPUTS, PathList, Paths, Position, Postponed, Task, Unpacked,
};
use super::settings::Ingest;
use super::unpack::{Item, Unpacker};
use super::walk::Walk;
use crate::diagnostic::{Error, Fault, Result};
use crate::profile::Input;
use crate::system::{Loader, Reservation, open};

/// The caller's functions: `work` processes one input, and `gather` adds its outcome to a batch.
pub(super) struct Handler<'a, T, B> {
    pub work: &'a (dyn Fn(&Input<'_>) -> Result<T> + Sync),
    pub gather: &'a (dyn Fn(&mut B, Outcome<T>) -> usize + Sync),
}

/// The buffers that a thread uses for one claim after another.
#[derive(Default)]
pub(super) struct ClaimBuffers {
    loader: Loader,
    pub unpacked: StreamBuffer,
}

/// How much one claim has done.
#[derive(Clone, Copy, Default)]
pub(super) struct ClaimCounts {
    pub files: usize,
    pub inputs: usize,
    pub read_a_pipe: bool,
    input_bytes: usize,
}

/// One thread's work on one task. `T` is the result for one input, and `B` a batch of consecutive results.
pub(super) struct Claim<'a, 'job, T, B> {
    ingest: &'a Ingest,
    handler: &'job Handler<'a, T, B>,
    in_flight: &'job InFlight,
    /// Puts a task into the schedule, for any thread to take.
    schedule_task: &'job dyn Fn(Task<'a>),
    order: u64,
    /// Whether no other claim runs before this one has finished.
    is_alone: bool,
    batch: B,
    batch_bytes: usize,
    postponed: Option<Postponed<'a>>,
    pub counts: ClaimCounts,
}

/// What is left to do once a path has been opened.
enum Opened<'a> {
    Done,
    Directory(Box<Walk<'a>>),
    Stream(Box<Unpacker<'a>>),
    /// The file's bytes do not fit in memory beside the inputs that other threads are working on.
    NoRoom,
    /// The file's bytes fit, but the memory for parsing them does not.
    NoRoomToRead,
}

impl<'a, 'job, T, B: Default> Claim<'a, 'job, T, B> {
    pub fn new(
        ingest: &'a Ingest,
        handler: &'job Handler<'a, T, B>,
        in_flight: &'job InFlight,
        schedule_task: &'job dyn Fn(Task<'a>),
        order: u64,
        is_alone: bool,
    ) -> Self {
        let counts = ClaimCounts::default();
        Self {
            ingest,
            handler,
            in_flight,
            schedule_task,
            order,
            is_alone,
            batch: B::default(),
            batch_bytes: 0,
            postponed: None,
            counts,
        }
    }

    pub fn finish(self) -> FinishedClaim<'a, B> {
        let ClaimCounts { inputs, input_bytes, .. } = self.counts;
        FinishedClaim {
            order: self.order,
            batch: (inputs != 0).then_some((self.batch, size_of::<B>() + self.batch_bytes)),
            input_size: input_bytes.checked_div(inputs),
            postponed: self.postponed,
        }
    }

    /// Opens `paths` in turn. A batch must hold consecutive inputs, so the claim ends at the first directory or packed
    /// file, which may hold many, and gives the later paths back to the schedule.
    pub fn open_paths(&mut self, paths: &Paths<'a>, buffers: &mut ClaimBuffers) {
        for index in paths.indices.clone() {
            let (path, weight) = paths.inputs().get(index);
            let position = paths.position(index, weight);
            let later_paths = || Task::Paths(paths.from(index + 1));
            match self.open(&path, &position, buffers) {
                Opened::Done if self.counts.input_bytes <= 2 * CLAIMED_BYTES => continue,
                Opened::Done => (self.schedule_task)(later_paths()),
                Opened::NoRoom => self.postpone(Task::Paths(paths.from(index)), false),
                Opened::NoRoomToRead => self.postpone(Task::Paths(paths.from(index)), true),
                Opened::Directory(walk) => {
                    (self.schedule_task)(later_paths());
                    self.walk(walk, &position);
                }
                Opened::Stream(unpacker) => {
                    (self.schedule_task)(later_paths());
                    self.unpack(unpacker, &position, &mut buffers.unpacked);
                }
            }
            return;
        }
    }

    fn postpone(&mut self, task: Task<'a>, must_run_alone: bool) {
        self.postponed = Some(Postponed { task, must_run_alone });
    }

    /// Opens a path and finds out what it is. Nothing calls `stat` on it earlier, so each path is resolved only once.
    fn open(&mut self, path: &Path, position: &Position, buffers: &mut ClaimBuffers) -> Opened<'a> {
        let name = (self.ingest.name)(path);
        if path.as_os_str() == STDIN {
            self.counts.read_a_pipe = true;
            return self.stream(name, io::stdin(), None);
        }
        let (file, metadata) = match open(path) {
            Ok((_, metadata)) if metadata.is_dir() => return self.open_directory(path, name, position),
            Ok(opened) => opened,
            // On Windows, opening a directory as a file fails.
            Err(_) if path.is_dir() => return self.open_directory(path, name, position),
            Err(error) => return self.record_file_outcome(name, position, Err(not_opened(error, path, position))),
        };
        if !metadata.is_file() {
            self.counts.read_a_pipe = true;
            return self.stream(name, file, None);
        }
        let size = usize::try_from(metadata.len()).unwrap_or(usize::MAX);
        let Some(charge) = self.in_flight.try_charge(size, self.is_alone) else { return Opened::NoRoom };
        self.counts.input_bytes = self.counts.input_bytes.saturating_add(size);
        match self.work_on_bare_file((&file, &metadata), path, &name, position, &mut buffers.loader).transpose() {
            Some(Err(error)) if error.can_wait() => Opened::NoRoomToRead,
            Some(result) => self.record_file_outcome(name, position, result),
            None => {
                drop(charge);
                self.open_packed(name, file, position)
            }
        }
    }

    /// Loads a file and calls the caller's work with it. Returns `None` if the file is compressed or an archive.
    fn work_on_bare_file(
        &self,
        (file, metadata): (&File, &Metadata),
        path: &Path,
        name: &str,
        position: &Position,
        loader: &mut Loader,
    ) -> Result<Option<T>> {
        let mut is_loaded = false;
        let result = loader.with_open(file, metadata, name, |bytes| {
            is_loaded = true;
            if is_packed(bytes) || is_empty_archive(bytes) {
                return Ok(None);
            }
            (self.handler.work)(&Input { path: Some(path), ..self.input(name, bytes, position) }).map(Some)
        });
        if !is_loaded {
            // A packed file that is too large to load can still be streamed. A large file that is no profile must be
            // reported as that, and not as a lack of memory.
            let head = head_of(file, HEAD_BYTES)?;
            if is_packed(&head) {
                return Ok(None);
            }
            check_head(&head)?;
        }
        result
    }

    /// Opens a packed file as a stream. The decoder's memory is reserved first, while the file can still be postponed.
    fn open_packed(&mut self, name: String, file: File, position: &Position) -> Opened<'a> {
        let budget = &self.ingest.resources.budget;
        let reserve = || {
            let bytes = decoder_bytes(&head_of(&file, BLOCK as u64)?);
            Input { is_alone: self.is_alone, ..Input::new("", &[], 0, position.weight) }.reserve_for(
                "unpacking this file",
                budget,
                bytes,
            )
        };
        match reserve() {
            Ok(decoder) => self.stream(name, file, Some(decoder)),
            Err(error) if error.can_wait() => Opened::NoRoom,
            Err(error) => self.record_file_outcome(name, position, Err(error)),
        }
    }

    fn stream(&self, name: String, reader: impl Read + Send + 'static, decoder: Option<Reservation>) -> Opened<'a> {
        Opened::Stream(Box::new(Unpacker::new(name, Stream { reserved: decoder, ..Stream::new(reader) }, self.ingest)))
    }

    fn open_directory(&mut self, directory: &Path, name: String, position: &Position) -> Opened<'a> {
        match Walk::new(self.ingest, directory, position.weight) {
            Ok(walk) => Opened::Directory(Box::new(walk)),
            Err(error) => self.record_file_outcome(name, position, Err(error)),
        }
    }

    /// Finds the next files of a directory, and schedules them and the rest of the walk.
    pub fn walk(&mut self, mut walk: Box<Walk<'a>>, position: &Position) {
        let name = (self.ingest.name)(walk.root());
        let orders = &position.orders;
        let found = walk.step().and_then(|files| {
            // Until the walk ends, the number of files is unknown. Each file gets the square root of the order numbers
            // that are left, which leaves room both for its own members and for later files.
            let available = orders.end - orders.start - 1;
            let share =
                if walk.is_finished() { available } else { available.isqrt().saturating_mul(files.len() as u64) };
            let end = orders.start + 1 + share.min(available);
            let paths = Paths::new(PathList::Found(Arc::new(files), position.operand), &(orders.start + 1..end));
            let paths = paths.filter(|_| walk.is_finished() || end + 2 < orders.end).ok_or_else(out_of_orders)?;
            Ok((paths, end))
        });
        let (paths, end) = match found {
            Ok(found) => found,
            Err(error) => {
                self.record_file_outcome(name, position, Err(error));
                return;
            }
        };
        self.ingest.resources.progress.expect_files(paths.indices.len());
        (self.schedule_task)(Task::Paths(paths));
        if !walk.is_finished() {
            return (self.schedule_task)(Task::Walk(walk, Position { orders: end..orders.end, ..*position }));
        }
        self.counts.files += 1;
        if let Some(warning) = walk.warning_of_repeats() {
            let warning = warning.in_input(&name, orders.start);
            self.record_outcome(name, position, Verdict::Skipped(warning));
        }
    }

    /// Takes a few items from a stream and schedules the rest of it, so that another thread can go on inflating while
    /// this one works on the items.
    pub fn unpack(&mut self, mut unpacker: Box<Unpacker<'a>>, position: &Position, buffer: &mut StreamBuffer) {
        // The next member is likely to be as large as the last.
        if self.in_flight.try_charge(unpacker.last_size, self.is_alone).is_none() {
            return self.postpone(Task::Unpack(unpacker, position.clone()), false);
        }
        let mut items = VecDeque::new();
        while buffer.len() < CLAIMED_BYTES / 4
            && items.len() < MOST_CLAIMED_INPUTS
            && !items.back().is_some_and(|(_, item): &(_, Item)| item.may_be_large())
            && let Some(item) = unpacker.next(buffer)
        {
            items.push_back(item);
        }
        unpacker.last_size = buffer.len();
        let rest = Position { orders: position.orders.start + items.len() as u64..position.orders.end, ..*position };
        if rest.orders.is_empty() {
            let name = items.pop_back().map(|(name, _)| name).unwrap_or_default();
            return self.record_outcome(name, position, Verdict::Failed(out_of_orders()));
        } else if unpacker.is_finished() {
            self.counts.files += 1;
        } else {
            (self.schedule_task)(Task::Unpack(unpacker, rest));
        }
        self.work_on_items(items, position, buffer);
    }

    /// Works on items whose bytes are in `buffer`. They have consecutive orders, from the start of `position` on.
    pub fn work_on_items(
        &mut self,
        mut items: VecDeque<(String, Item)>,
        position: &Position,
        buffer: &mut StreamBuffer,
    ) {
        let mut order = position.orders.start;
        while let Some((name, item)) = items.pop_front() {
            let position = Position { orders: order..order + 1, ..*position };
            let verdict = match item.load(self.ingest, buffer) {
                Item::Loaded(profile) => {
                    let bytes = profile.bytes(buffer);
                    self.counts.input_bytes += bytes.len();
                    let charge = self.in_flight.try_charge_loaded(&profile, self.is_alone);
                    match charge.map(|_charge| (self.handler.work)(&self.input(&name, bytes, &position))) {
                        Some(Ok(done)) => Verdict::Done(done),
                        Some(Err(error)) if !error.can_wait() => Verdict::Failed(error),
                        waiting => {
                            items.push_front((name, Item::Loaded(profile)));
                            return self.postpone_items(items, position, buffer, waiting.is_some());
                        }
                    }
                }
                Item::Skipped(warning) => Verdict::Skipped(warning.in_input(&name, order)),
                Item::Failed(error) => Verdict::Failed(error),
                Item::Suspect(error) => Verdict::Suspect(error),
                Item::Unread(_) => unreachable!("the item has just been loaded"),
            };
            self.record_outcome(name, &position, verdict);
            order += 1;
        }
    }

    /// Gives `items` back to the schedule. They must not hold the memory that they wait for, so a large one is moved to
    /// a temporary file first.
    fn postpone_items(
        &mut self,
        mut items: VecDeque<(String, Item)>,
        position: Position,
        buffer: &mut StreamBuffer,
        must_run_alone: bool,
    ) {
        let mut loaded = items.iter_mut().map(|(_, item)| item).filter(|item| matches!(item, Item::Loaded(_)));
        if let Some(last) = loaded.next_back()
            && let Item::Loaded(profile) = last
            && let Err(error) = self.ingest.move_to_disk_if_large(profile, buffer)
        {
            *last = Item::Failed(error);
        }
        let unpacked = Unpacked { items, buffer: std::mem::take(buffer) };
        self.postpone(Task::Unpacked(Box::new(unpacked), position), must_run_alone);
    }

    fn input<'i>(&self, name: &'i str, bytes: &'i [u8], position: &Position) -> Input<'i> {
        let input = Input::new(name, bytes, position.orders.start, position.weight);
        Input { operand: position.operand, is_alone: self.is_alone, ..input }
    }

    fn record_file_outcome(&mut self, name: String, position: &Position, result: Result<T>) -> Opened<'a> {
        self.counts.files += 1;
        self.record_outcome(name, position, result.map_or_else(Verdict::Failed, Verdict::Done));
        Opened::Done
    }

    fn record_outcome(&mut self, name: String, position: &Position, verdict: Verdict<T>) {
        let verdict = match verdict {
            Verdict::Failed(error) => Verdict::Failed(error.in_file(&name)),
            Verdict::Suspect(error) => Verdict::Suspect(error.in_file(&name)),
            other => other,
        };
        self.counts.inputs += 1;
        let Position { operand, in_directory, .. } = *position;
        let outcome = Outcome { operand, order: position.orders.start, name, in_directory, verdict };
        self.batch_bytes += (self.handler.gather)(&mut self.batch, outcome);
    }
}

/// Reads the first bytes of a file, and leaves it at its start.
fn head_of(mut file: &File, length: u64) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    file.rewind()?;
    file.take(length).read_to_end(&mut head)?;
    file.rewind()?;
    Ok(head)
}

/// The error for a file that could not be opened. A tolerant merge may skip a file that has vanished or is forbidden.
/// Any other failure, such as too many open files, is the system's fault and stops the merge.
fn not_opened(error: io::Error, path: &Path, position: &Position) -> Error {
    let is_about_file = match error.kind() {
        io::ErrorKind::NotFound => position.in_directory,
        io::ErrorKind::PermissionDenied => position.in_directory || path.metadata().is_ok(),
        _ => false,
    };
    Error::from(error).with_fault(if is_about_file { Fault::Unavailable } else { Fault::System })
}

pub(super) fn out_of_orders() -> Error {
    Error::limit("too many paths, files and archive members to number; merge them in groups").with_fault(Fault::System)
}
