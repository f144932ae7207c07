//! Working through one claim: opening its paths, unpacking them, and handing each input to the caller's work.
//!
//! A claim never waits for memory. What finds no room goes back to the schedule, to be tried again when others have
//! finished, and at last alone.

use std::collections::VecDeque;
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::Arc;

use super::buffer::StreamBuffer;
use super::in_flight::InFlight;
use super::inputs::STDIN;
use super::load::screen;
use super::outcome::{Outcome, Verdict};
use super::packing::{BLOCK, SCREENED_BYTES, Stream, decoder_bytes, is_empty_archive, is_packed};
use super::schedule::{
    CLAIMED_BYTES, FinishedClaim, MOST_CLAIMED_INPUTS, PathList, Paths, Position, Postponed, Task, Unpacked,
};
use super::settings::Ingest;
use super::unpack::{Item, Unpacker};
use super::walk::Walk;
use crate::diagnostic::{Error, Fault, Result};
use crate::profile::Input;
use crate::system::{Loader, Reservation, open};

/// The caller's side of a run.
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

pub(super) struct Claim<'a, 'job, T, B> {
    ingest: &'a Ingest,
    handler: &'job Handler<'a, T, B>,
    in_flight: &'job InFlight,
    /// Gives work back to the schedule.
    hand_on: &'job dyn Fn(Task<'a>),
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
    /// Its bytes do not fit beside those of the inputs in flight.
    NoRoom,
    /// Its bytes fit, but what reading them takes does not.
    NoRoomToRead,
}

impl<'a, 'job, T, B: Default> Claim<'a, 'job, T, B> {
    pub fn new(
        ingest: &'a Ingest,
        handler: &'job Handler<'a, T, B>,
        in_flight: &'job InFlight,
        hand_on: &'job dyn Fn(Task<'a>),
        order: u64,
        is_alone: bool,
    ) -> Self {
        let counts = ClaimCounts::default();
        Self {
            ingest,
            handler,
            in_flight,
            hand_on,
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

    /// A batch holds consecutive inputs, so the claim ends at the first path that stands for more than one.
    pub fn open_paths(&mut self, paths: &Paths<'a>, buffers: &mut ClaimBuffers) {
        for index in paths.indices.clone() {
            let (path, weight) = paths.inputs().get(index);
            let position = paths.position(index, weight);
            let later_paths = || Task::Paths(paths.from(index + 1));
            match self.open(&path, &position, buffers) {
                Opened::Done if self.counts.input_bytes <= 2 * CLAIMED_BYTES => continue,
                Opened::Done => (self.hand_on)(later_paths()),
                Opened::NoRoom => self.postpone(Task::Paths(paths.from(index)), false),
                Opened::NoRoomToRead => self.postpone(Task::Paths(paths.from(index)), true),
                Opened::Directory(walk) => {
                    (self.hand_on)(later_paths());
                    self.walk(walk, &position);
                }
                Opened::Stream(unpacker) => {
                    (self.hand_on)(later_paths());
                    self.unpack(unpacker, &position, &mut buffers.unpacked);
                }
            }
            return;
        }
    }

    fn postpone(&mut self, task: Task<'a>, must_run_alone: bool) {
        self.postponed = Some(Postponed { task, must_run_alone });
    }

    /// Nothing is known of a path before it is opened here, so that no file is looked up twice.
    fn open(&mut self, path: &Path, position: &Position, buffers: &mut ClaimBuffers) -> Opened<'a> {
        let name = (self.ingest.name)(path);
        if path.as_os_str() == STDIN {
            self.counts.read_a_pipe = true;
            return self.stream(name, io::stdin(), None);
        }
        let (file, metadata) = match open(path) {
            Ok((_, metadata)) if metadata.is_dir() => return self.open_directory(path, name, position),
            Ok(opened) => opened,
            // Not every system opens a directory.
            Err(_) if path.is_dir() => return self.open_directory(path, name, position),
            Err(error) => return self.conclude_file(name, position, Err(not_opened(error, path, position))),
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
            Some(result) => self.conclude_file(name, position, result),
            None => {
                drop(charge);
                self.open_packed(name, file, position)
            }
        }
    }

    /// Nothing if the file is packed.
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
            // A file that is too large to load may still be streamed, and junk must not pass for a lack of memory.
            let head = head_of(file, SCREENED_BYTES)?;
            if is_packed(&head) {
                return Ok(None);
            }
            screen(&head)?;
        }
        result
    }

    /// The decoder's memory is reserved here, where the file can still be put back.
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
            Err(error) => self.conclude_file(name, position, Err(error)),
        }
    }

    fn stream(&self, name: String, reader: impl Read + Send + 'static, decoder: Option<Reservation>) -> Opened<'a> {
        Opened::Stream(Box::new(Unpacker::new(name, Stream { reserved: decoder, ..Stream::new(reader) }, self.ingest)))
    }

    fn open_directory(&mut self, directory: &Path, name: String, position: &Position) -> Opened<'a> {
        match Walk::new(self.ingest, directory, position.weight) {
            Ok(walk) => Opened::Directory(Box::new(walk)),
            Err(error) => self.conclude_file(name, position, Err(error)),
        }
    }

    /// Hands on the next files of a directory, and the rest of its walk.
    pub fn walk(&mut self, mut walk: Box<Walk<'a>>, position: &Position) {
        let name = (self.ingest.name)(walk.root());
        let orders = &position.orders;
        let found = walk.step().and_then(|files| {
            // While more files may come, the numbers are split evenly between the files and the members of each.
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
                self.conclude_file(name, position, Err(error));
                return;
            }
        };
        self.ingest.resources.progress.expect_files(paths.indices.len());
        (self.hand_on)(Task::Paths(paths));
        if !walk.is_finished() {
            return (self.hand_on)(Task::Walk(walk, Position { orders: end..orders.end, ..*position }));
        }
        self.counts.files += 1;
        if let Some(warning) = walk.warning_of_repeats() {
            let warning = warning.in_input(&name, orders.start);
            self.conclude(name, position, Verdict::Skipped(warning));
        }
    }

    /// Takes a few items and hands the rest on, so that another thread inflates while this one works.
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
            return self.conclude(name, position, Verdict::Failed(out_of_orders()));
        } else if unpacker.is_finished() {
            self.counts.files += 1;
        } else {
            (self.hand_on)(Task::Unpack(unpacker, rest));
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
            self.conclude(name, &position, verdict);
            order += 1;
        }
    }

    /// Items that wait must not hold the memory that they wait for, so a large one goes to disk meanwhile.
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

    fn conclude_file(&mut self, name: String, position: &Position, result: Result<T>) -> Opened<'a> {
        self.counts.files += 1;
        self.conclude(name, position, result.map_or_else(Verdict::Failed, Verdict::Done));
        Opened::Done
    }

    fn conclude(&mut self, name: String, position: &Position, verdict: Verdict<T>) {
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

/// A file that has gone or may not be read can be left out. Any other failure says nothing about the file.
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
