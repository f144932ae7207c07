//! Working through one claim: opening its paths, unpacking them, and handing each input to the caller's work.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::buffer::Buffer;
use super::inputs::STDIN;
use super::outcome::{Outcome, Verdict};
use super::packing::{SCREENED_BYTES, Stream, is_empty_archive, is_packed};
use super::schedule::{CLAIMED_BYTES, Finished, MOST_CLAIMED_INPUTS, PathList, Paths, Place, Task};
use super::settings::Ingest;
use super::unpack::{Item, Unpacker};
use crate::diagnostic::{Error, Fault, Result};
use crate::profile::Input;
use crate::system::{Loader, open};

/// Smaller inputs are not worth counting among the bytes in flight.
const UNCOUNTED_BYTES: usize = 16 << 10;

/// The caller's side of a run.
pub(super) struct Handler<'a, T, B> {
    pub work: &'a (dyn Fn(&Input<'_>) -> Result<T> + Sync),
    pub gather: &'a (dyn Fn(&mut B, Outcome<T>) -> usize + Sync),
}

#[derive(Default)]
pub(super) struct Buffers {
    loader: Loader,
    pub unpacked: Buffer,
}

/// The bytes of the inputs that are being worked on.
pub(super) struct InFlight {
    bytes: AtomicUsize,
    budget: usize,
}

/// Bytes that count as in flight until it is dropped.
struct Charge<'a>(&'a InFlight, usize);

impl InFlight {
    pub fn new(budget: usize) -> Self {
        Self { bytes: AtomicUsize::new(0), budget }
    }

    /// Nothing if the bytes do not fit beside the others. Any input fits alone.
    fn try_charge(&self, bytes: usize) -> Option<Charge<'_>> {
        let add = |before: usize| Some(before.saturating_add(bytes)).filter(|&sum| before == 0 || sum <= self.budget);
        if bytes < UNCOUNTED_BYTES {
            return Some(Charge(self, 0));
        }
        self.bytes.fetch_update(Relaxed, Relaxed, add).ok().map(|_| Charge(self, bytes))
    }

    /// For bytes that are held already.
    fn charge(&self, bytes: usize) -> Charge<'_> {
        self.bytes.fetch_add(bytes, Relaxed);
        Charge(self, bytes)
    }
}

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        if self.1 != 0 {
            self.0.bytes.fetch_sub(self.1, Relaxed);
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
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
    batch: B,
    batch_bytes: usize,
    /// What does not fit in the budget now.
    postponed: Option<Task<'a>>,
    pub tally: Tally,
}

/// What is left to do once a path has been opened.
enum Opened<'a> {
    Done,
    Directory(Paths<'a>),
    Stream(Box<Unpacker<'a>>),
    OverBudget,
}

impl<'a, 'job, T, B: Default> Claim<'a, 'job, T, B> {
    pub fn new(
        ingest: &'a Ingest,
        handler: &'job Handler<'a, T, B>,
        in_flight: &'job InFlight,
        hand_on: &'job dyn Fn(Task<'a>),
        order: u64,
    ) -> Self {
        let (batch, batch_bytes, postponed, tally) = Default::default();
        Self { ingest, handler, in_flight, hand_on, order, batch, batch_bytes, postponed, tally }
    }

    pub fn finish(self) -> Finished<'a, B> {
        let Tally { inputs, input_bytes, .. } = self.tally;
        Finished {
            order: self.order,
            batch: (inputs != 0).then_some((self.batch, size_of::<B>() + self.batch_bytes)),
            input_size: input_bytes.checked_div(inputs),
            postponed: self.postponed,
        }
    }

    /// A batch holds consecutive inputs, so the claim ends at the first path that stands for more than one.
    pub fn open_paths(&mut self, paths: &Paths<'a>, buffers: &mut Buffers) {
        for index in paths.indices.clone() {
            let (path, weight) = paths.inputs().get(index);
            let place = paths.place(index, weight);
            match self.open(&path, &place, buffers) {
                Opened::Done if self.tally.input_bytes <= 2 * CLAIMED_BYTES => continue,
                Opened::Done => (self.hand_on)(Task::Paths(paths.from(index + 1))),
                Opened::OverBudget => self.postponed = Some(Task::Paths(paths.from(index))),
                Opened::Directory(files) => {
                    [files, paths.from(index + 1)].map(Task::Paths).into_iter().for_each(self.hand_on)
                }
                Opened::Stream(unpacker) => {
                    (self.hand_on)(Task::Paths(paths.from(index + 1)));
                    self.unpack(unpacker, &place, &mut buffers.unpacked);
                }
            }
            return;
        }
    }

    /// Nothing is known of a path before it is opened here, so that no file is looked up twice.
    fn open(&mut self, path: &Path, place: &Place, buffers: &mut Buffers) -> Opened<'a> {
        let name = (self.ingest.name)(path);
        if path.as_os_str() == STDIN {
            self.tally.read_a_pipe = true;
            return self.stream(name, io::stdin());
        }
        let (file, metadata) = match open(path) {
            Ok((_, metadata)) if metadata.is_dir() => return self.list(path, name, place),
            Ok(opened) => opened,
            // Not every system opens a directory.
            Err(_) if path.is_dir() => return self.list(path, name, place),
            Err(error) => return self.conclude_file(name, place, Err(not_opened(error, path, place))),
        };
        if !metadata.is_file() {
            self.tally.read_a_pipe = true;
            return self.stream(name, file);
        }
        let size = usize::try_from(metadata.len()).unwrap_or(usize::MAX);
        let Some(_charge) = self.in_flight.try_charge(size) else { return Opened::OverBudget };
        self.tally.input_bytes = self.tally.input_bytes.saturating_add(size);
        match self.work_on_bare_file((&file, &metadata), path, &name, place, &mut buffers.loader).transpose() {
            Some(result) => self.conclude_file(name, place, result),
            None => match (&file).rewind() {
                Ok(()) => self.stream(name, file),
                Err(error) => self.conclude_file(name, place, Err(error.into())),
            },
        }
    }

    /// Nothing if the file is packed.
    fn work_on_bare_file(
        &self,
        (mut file, metadata): (&File, &Metadata),
        path: &Path,
        name: &str,
        place: &Place,
        loader: &mut Loader,
    ) -> Result<Option<T>> {
        let mut is_loaded = false;
        let result = loader.with_open(file, metadata, name, |bytes| {
            is_loaded = true;
            let is_bare = !is_packed(bytes) && !is_empty_archive(bytes);
            is_bare.then(|| (self.handler.work)(&Input { path: Some(path), ..input(name, bytes, place) })).transpose()
        });
        if !is_loaded {
            // A file that is too large to load may still be streamed, and junk must not pass for a lack of memory.
            let mut head = Vec::new();
            file.rewind().and_then(|()| file.take(SCREENED_BYTES).read_to_end(&mut head))?;
            if is_packed(&head) {
                return Ok(None);
            }
            self.ingest.unpacking_rules().screen(&head)?;
        }
        result
    }

    fn stream(&self, name: String, reader: impl Read + Send + 'static) -> Opened<'a> {
        Opened::Stream(Box::new(Unpacker::new(name, Stream::new(reader), self.ingest.unpacking_rules())))
    }

    fn list(&mut self, directory: &Path, name: String, place: &Place) -> Opened<'a> {
        let found = self.ingest.walk(directory, place.weight).and_then(|files| {
            Paths::new(PathList::Found(Arc::new(files), place.operand), &place.orders).ok_or_else(out_of_orders)
        });
        match found {
            Ok(files) => {
                self.ingest.progress.files.fetch_add(files.indices.len() as u64, Relaxed);
                self.tally.files += 1;
                Opened::Directory(files)
            }
            Err(error) => self.conclude_file(name, place, Err(error)),
        }
    }

    /// Takes a few items and hands the rest on, so that another thread inflates while this one works.
    pub fn unpack(&mut self, mut unpacker: Box<Unpacker<'a>>, place: &Place, buffer: &mut Buffer) {
        // The next member is likely to be as large as the last.
        let Some(expected) = self.in_flight.try_charge(unpacker.last_size) else {
            self.postponed = Some(Task::Unpack(unpacker, place.clone()));
            return;
        };
        let mut items = Vec::new();
        while buffer.len() < CLAIMED_BYTES / 4
            && items.len() < MOST_CLAIMED_INPUTS
            && !matches!(items.last(), Some((_, Item::Unread(_))))
            && let Some(item) = unpacker.next(buffer)
        {
            items.push(item);
        }
        unpacker.last_size = buffer.len();
        let _held = (self.in_flight.charge(buffer.len()), drop(expected));
        let rest = Place { orders: place.orders.start + items.len() as u64..place.orders.end, ..*place };
        if rest.orders.is_empty() {
            let name = items.pop().map(|(name, _)| name).unwrap_or_default();
            return self.conclude(name, place, Verdict::Failed(out_of_orders()));
        } else if unpacker.is_finished() {
            self.tally.files += 1;
        } else {
            (self.hand_on)(Task::Unpack(unpacker, rest));
        }
        for (order, (name, item)) in (place.orders.start..).zip(items) {
            let place = Place { orders: order..order + 1, ..*place };
            let verdict = self.work_on_item(item, &name, &place, buffer);
            self.conclude(name, &place, verdict);
        }
    }

    fn work_on_item(&mut self, item: Item, name: &str, place: &Place, buffer: &mut Buffer) -> Verdict<T> {
        match item {
            Item::Unread(stream) => {
                let before = buffer.len();
                let item = self.ingest.unpacking_rules().load(stream, buffer);
                let _held = self.in_flight.charge(buffer.len() - before);
                self.work_on_item(item, name, place, buffer)
            }
            Item::Loaded(range) => {
                self.tally.input_bytes += range.len();
                (self.handler.work)(&input(name, &buffer.filled()[range], place))
                    .map_or_else(Verdict::Failed, Verdict::Done)
            }
            Item::Skipped(warning) => Verdict::Skipped(warning.in_input(name, place.orders.start)),
            Item::Failed(error) => Verdict::Failed(error),
            Item::Suspect(error) => Verdict::Suspect(error),
        }
    }

    fn conclude_file(&mut self, name: String, place: &Place, result: Result<T>) -> Opened<'a> {
        self.tally.files += 1;
        self.conclude(name, place, result.map_or_else(Verdict::Failed, Verdict::Done));
        Opened::Done
    }

    fn conclude(&mut self, name: String, place: &Place, verdict: Verdict<T>) {
        let verdict = match verdict {
            Verdict::Failed(error) => Verdict::Failed(error.in_file(&name)),
            Verdict::Suspect(error) => Verdict::Suspect(error.in_file(&name)),
            other => other,
        };
        self.tally.inputs += 1;
        let outcome = Outcome { operand: place.operand, name, in_directory: place.in_directory, verdict };
        self.batch_bytes += (self.handler.gather)(&mut self.batch, outcome);
    }
}

fn input<'a>(name: &'a str, bytes: &'a [u8], place: &Place) -> Input<'a> {
    Input { operand: place.operand, ..Input::new(name, bytes, place.orders.start, place.weight) }
}

/// A file that has gone or may not be read can be left out. Any other failure says nothing about the file.
fn not_opened(error: io::Error, path: &Path, place: &Place) -> Error {
    let is_about_file = match error.kind() {
        io::ErrorKind::NotFound => place.in_directory,
        io::ErrorKind::PermissionDenied => place.in_directory || path.metadata().is_ok(),
        _ => false,
    };
    Error::from(error).with_fault(if is_about_file { Fault::Unavailable } else { Fault::System })
}

pub(super) fn out_of_orders() -> Error {
    Error::limit("too many paths, files and archive members to number; merge them in groups").with_fault(Fault::System)
}
