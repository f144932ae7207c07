//! `perf.data` in the layouts that processors and releases of perf produce, with the samples of `east.script`.

use std::io::Write;
use std::sync::LazyLock;

use object::{Object, ObjectSymbol};

use crate::common::fixture;

// Bits of `sample_type`.
pub const IP: u64 = 1;
pub const TID: u64 = 1 << 1;
pub const TIME: u64 = 1 << 2;
pub const ADDR: u64 = 1 << 3;
pub const READ: u64 = 1 << 4;
pub const CALLCHAIN: u64 = 1 << 5;
pub const ID: u64 = 1 << 6;
pub const CPU: u64 = 1 << 7;
pub const PERIOD: u64 = 1 << 8;
pub const STREAM_ID: u64 = 1 << 9;
pub const RAW: u64 = 1 << 10;
pub const BRANCHES: u64 = 1 << 11;
pub const WEIGHT: u64 = 1 << 14;
pub const IDENTIFIER: u64 = 1 << 16;

// Bits of `branch_sample_type`.
pub const ANY_BRANCH: u64 = 1 << 3;
pub const CALLS_ONLY: u64 = 1 << 4;
pub const BRANCH_INDEX: u64 = 1 << 17;

/// The `type` and `config` of some events.
pub const CYCLES: (u32, u64) = (0, 0);
pub const PAGE_FAULTS: (u32, u64) = (1, 2);

/// The process of `east.script`, and where it has the one page of `kiln` that holds code.
pub const PID: u32 = 4242;
pub const CODE: u64 = 0x55d0_c0a0_1000;
pub const KILN: &str = "/srv/bin/kiln";

/// Sources and targets, the newest first.
pub type Branches = Vec<(u64, u64)>;

/// The samples of `east.script`.
pub static EAST: LazyLock<Vec<Branches>> = LazyLock::new(|| {
    let address = |word: &str| u64::from_str_radix(word.trim_start_matches("0x"), 16).unwrap();
    let branch = |word: &str| {
        let parts: Vec<_> = word.split('/').collect();
        (address(parts[0]), address(parts[1]))
    };
    let script = std::fs::read_to_string(fixture("perf/east.script")).unwrap();
    script.lines().skip(1).map(|line| line.split_whitespace().skip(1).map(branch).collect()).collect()
});

pub fn build_id(program: &str) -> Vec<u8> {
    let bytes = std::fs::read(fixture("perf").join(program)).unwrap();
    object::File::parse(&*bytes).unwrap().build_id().unwrap().unwrap().to_vec()
}

/// Where a function of a fixture starts in its page of code.
pub fn offset_of(program: &str, function: &str) -> u64 {
    let bytes = std::fs::read(fixture("perf").join(program)).unwrap();
    object::File::parse(&*bytes).unwrap().symbol_by_name(function).unwrap().address() % 4096
}

#[derive(Clone, Copy)]
pub struct Event {
    pub kind: (u32, u64),
    pub fields: u64,
    pub read_format: u64,
    pub branch_type: u64,
    /// The size of its `perf_event_attr`.
    pub size: usize,
}

/// What `perf record -b` asks for.
pub const WITH_BRANCHES: Event = Event {
    kind: CYCLES,
    fields: IP | TID | TIME | PERIOD | BRANCHES,
    read_format: 0,
    branch_type: ANY_BRANCH,
    size: 128,
};
pub const WITHOUT_BRANCHES: Event = Event { fields: IP | TID | TIME | PERIOD, branch_type: 0, ..WITH_BRANCHES };

impl Event {
    pub fn with(self, fields: u64) -> Self {
        Self { fields: self.fields | fields, ..self }
    }

    fn attributes(&self) -> Vec<u8> {
        let sample_id_all = 1 << 18;
        let start = u64::from(self.kind.0) | (self.size as u64) << 32;
        let mut bytes = words([start, self.kind.1, 1000, self.fields, self.read_format, sample_id_all, 0, 0, 0]);
        bytes.extend(self.branch_type.to_le_bytes());
        bytes.resize(self.size, 0);
        bytes
    }
}

/// A recording that is being made. Each record happens a moment after the last, unless `time` is changed.
#[derive(Clone)]
pub struct Recorder {
    events: Vec<Event>,
    /// The index of the event that the next records are of.
    pub event: usize,
    pub time: u64,
    pub records: Vec<u8>,
    build_ids: Vec<u8>,
}

impl Recorder {
    pub fn new(events: &[Event]) -> Self {
        Self { events: events.to_vec(), event: 0, time: 1000, records: Vec::new(), build_ids: Vec::new() }
    }

    /// One whose process [`PID`] has `kiln` at [`CODE`].
    pub fn of_kiln(events: &[Event]) -> Self {
        let mut recorder = Self::new(events);
        recorder.map(PID, CODE, KILN);
        recorder
    }

    /// The same as `east.script`, from one event.
    pub fn east(event: Event) -> Self {
        let mut recorder = Self::of_kiln(&[event]);
        recorder.run_east(PID, CODE);
        recorder
    }

    /// Takes the samples of `east.script` in a process that has the program at `code`.
    pub fn run_east(&mut self, pid: u32, code: u64) {
        let moved = |address: u64| address.wrapping_sub(CODE).wrapping_add(code);
        for branches in EAST.iter() {
            let branches: Branches = branches.iter().map(|&(source, target)| (moved(source), moved(target))).collect();
            self.sample(pid, branches[0].1, &branches);
        }
    }

    pub fn sample(&mut self, pid: u32, address: u64, branches: &[(u64, u64)]) {
        let event = self.events[self.event];
        let has = |field| event.fields & field != 0;
        let mut body = self.fields(pid, address, &[IDENTIFIER, IP, TID, TIME, ADDR, ID, STREAM_ID, CPU, PERIOD]);
        if has(READ) {
            let count = |bits: u64| (event.read_format & bits).count_ones() as usize;
            let counters = if count(8) == 1 { 3 } else { 1 };
            body.extend(words(vec![counters as u64; count(8) + count(1 | 2) + counters * (1 + count(4 | 16))]));
        }
        if has(CALLCHAIN) {
            body.extend(words([2, address, 0x7f00_0000_1234]));
        }
        if has(RAW) {
            body.extend(words([12, 99]));
        }
        if has(BRANCHES) {
            body.extend(words([branches.len() as u64]));
            if event.branch_type & BRANCH_INDEX != 0 {
                body.extend(words([31]));
            }
            body.extend(words(branches.iter().flat_map(|&(source, target)| [source, target, 2])));
        }
        body.extend(self.fields(pid, address, &[WEIGHT]));
        self.push(9, 0, &body);
    }

    /// Maps one page from the start of a file.
    pub fn map(&mut self, pid: u32, start: u64, path: &str) {
        self.map_pages(pid, start, 4096, path, None);
    }

    pub fn map_pages(&mut self, pid: u32, start: u64, length: u64, path: &str, build_id: Option<&[u8]>) {
        let mut body = words([ids(pid, pid), start, length, 0]);
        body.extend([build_id.map_or(0, <[u8]>::len) as u8, 0, 0, 0]);
        body.extend(padded(build_id.unwrap_or_default(), 20));
        body.extend(words([5]));
        body.extend(padded(path.as_bytes(), 64));
        self.push_with_trailer(10, if build_id.is_some() { 1 << 14 } else { 0 }, pid, body);
    }

    /// The same as [`Self::map`] in the record that kernels before 3.12 wrote.
    pub fn map_as_of_old(&mut self, pid: u32, start: u64, path: &str) {
        let body = [words([ids(pid, pid), start, 4096, 0]), padded(path.as_bytes(), 64)].concat();
        self.push_with_trailer(1, 0, pid, body);
    }

    pub fn fork(&mut self, pid: u32, parent: u32) {
        self.push_with_trailer(7, 0, pid, words([ids(pid, parent), ids(pid, parent), self.time]));
    }

    pub fn exec(&mut self, pid: u32) {
        self.push_with_trailer(3, 1 << 13, pid, [words([ids(pid, pid)]), padded(b"sh", 8)].concat());
    }

    /// Adds to the table at the end of a file. Older releases of perf did not give the size.
    pub fn note_build_id(&mut self, path: &str, build_id: &[u8], with_size: bool) {
        let size = if with_size { build_id.len() as u8 } else { 0 };
        let body = [vec![0xff; 4], padded(build_id, 20), vec![size, 0, 0, 0], padded(path.as_bytes(), 64)].concat();
        self.build_ids.extend(record(67, u16::from(with_size) << 15, &body));
    }

    pub fn push(&mut self, kind: u32, flags: u16, body: &[u8]) {
        self.records.extend(record(kind, flags, body));
        self.time += 1;
    }

    fn push_with_trailer(&mut self, kind: u32, flags: u16, pid: u32, mut body: Vec<u8>) {
        body.extend(self.fields(pid, 0, &[TID, TIME, ID, STREAM_ID, CPU, IDENTIFIER]));
        self.push(kind, flags, &body);
    }

    /// Those of `wanted` that the current event has.
    fn fields(&self, pid: u32, address: u64, wanted: &[u64]) -> Vec<u8> {
        let value = |field: &u64| match *field {
            IDENTIFIER | ID => event_id(self.event),
            IP => address,
            TID => ids(pid, pid + 1),
            TIME => self.time,
            _ => 7,
        };
        words(wanted.iter().filter(|&field| self.events[self.event].fields & field != 0).map(value))
    }

    /// Puts the records into one zstd stream, in pieces that cut through them. Linux 6.16 brought the padded kind of piece.
    pub fn compress(&mut self, is_padded: bool) {
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
        for chunk in std::mem::take(&mut self.records).chunks(5003) {
            encoder.write_all(chunk).unwrap();
            encoder.flush().unwrap();
            let piece = std::mem::take(encoder.get_mut());
            if is_padded {
                self.push(
                    83,
                    0,
                    &[words([piece.len() as u64]), padded(&piece, piece.len().next_multiple_of(8))].concat(),
                );
            } else {
                self.push(81, 0, &piece);
            }
            let end_of_round = 68;
            self.push(end_of_round, 0, &[]);
        }
    }

    pub fn file(&self) -> Vec<u8> {
        let ids = words((0..self.events.len()).map(event_id));
        let section = |index: usize| words([104 + 8 * index as u64, 8]);
        let events = self.events.iter().enumerate().flat_map(|(index, event)| [event.attributes(), section(index)]);
        let events: Vec<u8> = events.flatten().collect();
        let events_at = 104 + ids.len();
        let records_at = events_at + events.len();
        let event_size = events.len() / self.events.len();
        let build_id_feature = 1 << 2;
        let sizes =
            [104, event_size, events_at, events.len(), records_at, self.records.len(), 0, 0, build_id_feature, 0, 0, 0];
        let table = words([records_at + self.records.len() + 16, self.build_ids.len()].map(|size| size as u64));
        [b"PERFILE2", &words(sizes.map(|size| size as u64))[..], &ids, &events, &self.records, &table, &self.build_ids]
            .concat()
    }

    /// With the build ids last, as `perf inject -b` may leave them.
    pub fn pipe(&self) -> Vec<u8> {
        let mut bytes = [*b"PERFILE2", 16u64.to_le_bytes()].concat();
        for (index, event) in self.events.iter().enumerate() {
            bytes.extend(record(64, 0, &[event.attributes(), words([event_id(index)])].concat()));
        }
        [&bytes[..], &self.records, &self.build_ids].concat()
    }
}

fn event_id(index: usize) -> u64 {
    500 + index as u64
}

fn ids(first: u32, second: u32) -> u64 {
    u64::from(first) | u64::from(second) << 32
}

fn record(kind: u32, flags: u16, body: &[u8]) -> Vec<u8> {
    let user_mode = 2;
    let size = u16::try_from(8 + body.len()).unwrap();
    [&kind.to_le_bytes()[..], &(flags | user_mode).to_le_bytes(), &size.to_le_bytes(), body].concat()
}

pub fn words(values: impl IntoIterator<Item = u64>) -> Vec<u8> {
    values.into_iter().flat_map(u64::to_le_bytes).collect()
}

fn padded(bytes: &[u8], size: usize) -> Vec<u8> {
    [bytes, &vec![0; size - bytes.len()]].concat()
}
