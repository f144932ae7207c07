//! What must hold for any input of an instrumentation merge.

use std::collections::BTreeMap;
use std::fmt::Debug;

use profweld::Output;
use profweld::binary::Binaries;
use profweld::instr::{Format, MergeOptions, Merger, Profile, Record, Trace, ValueCount, WriteOptions};

pub const RAW_MAGICS: [u64; 2] = [0xff6c_7072_6f66_7281, 0xff6c_7072_6f66_5281];

/// Enough for all that a reader looks at to tell what a line or a file is.
const NAME_BYTES: usize = 16;

pub fn merger(binaries: &Binaries) -> Merger {
    let mut options = MergeOptions::default();
    options.binaries = binaries.clone();
    Merger::new(options)
}

pub fn written(profile: &Profile, options: &WriteOptions) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    profile.write(Output::stream(&mut bytes), options).ok()?;
    Some(bytes)
}

/// Merges `data` twice, since a repeated input takes another path. Returns the profile if it was accepted.
///
/// An input that is refused must leave no trace.
pub fn merge(data: &[u8], binaries: &Binaries) -> Option<Profile> {
    let mut merger = merger(binaries);
    if merger.add_bytes("first", data, 1).is_err() {
        assert_eq!(merger.finish().unwrap().records().count(), 0, "part of a refused input was merged");
        return None;
    }
    merger.add_bytes("second", data, 3).expect("an input was accepted once but not twice");
    let profile = merger.finish().ok()?;
    let mut options = WriteOptions::lossless();
    written(&profile, &options);
    options.format = Format::Text;
    written(&profile, &options);
    crate::overlap_with_itself(data);
    Some(profile)
}

fn read(data: &[u8]) -> profweld::Result<Profile> {
    let mut merger = merger(&Binaries::default());
    merger.add_bytes("input", data, 1)?;
    merger.finish()
}

/// Writes `data` for a release that depends on it, in both formats. Returns whether it is a profile.
pub fn round_trip(data: &[u8]) -> bool {
    name_round_trip(&data[..data.len().min(NAME_BYTES)]);
    let Ok(profile) = read(data) else { return false };
    for format in [Format::Indexed, Format::Text] {
        let mut options = WriteOptions::lossless();
        options.format = format;
        options.release = crate::release_for(data);
        let Some(first) = written(&profile, &options) else { continue };
        let reread = read(&first).unwrap_or_else(|error| panic!("{options:?} wrote what cannot be read: {error}"));
        let second = written(&reread, &options).expect("what was written once cannot be written again");
        // The order of a hash chain and of tied values depends on the order of arrival, so only sizes must agree.
        // Text leaves a gap in a trace for a function without a record, and reading closes it.
        assert!(first.len() == second.len() || format == Format::Text && !profile.traces().is_empty(), "{options:?}");
        if options.release.is_none() {
            assert_eq!(counts(&profile), counts(&reread));
        }
    }
    true
}

/// Text must refuse `name`, or give it back, wherever it stands.
fn name_round_trip(name: &[u8]) {
    // Records are written in order of their names, so with the neighbour `!` this one is seldom first.
    for (neighbour, is_traced) in [(None, false), (Some("!"), false), (Some("!"), true)] {
        let mut record = Record::new(name, 1, [1]);
        record.call_targets = vec![vec![ValueCount::named(name, 1)]];
        let mut merger = merger(&Binaries::default());
        if merger.add_record(&record, 1).is_err() {
            return;
        }
        neighbour.into_iter().for_each(|name| merger.add_record(&Record::new(name, 2, [1]), 1).unwrap());
        is_traced.then(|| merger.add_traces(vec![Trace::new(1, [name])], 1));
        let profile = merger.finish().unwrap();
        let mut text = WriteOptions::default();
        text.format = Format::Text;
        let Some(text) = written(&profile, &text) else { continue };
        let reread = read(&text).unwrap_or_else(|error| panic!("{name:?} was written and cannot be read: {error}"));
        assert!(written(&reread, &WriteOptions::default()) == written(&profile, &WriteOptions::default()), "{name:?}");
    }
}

fn counts(profile: &Profile) -> impl PartialEq + Debug {
    let records = profile
        .records()
        .map(Result::unwrap)
        .map(|record| ((record.name, record.hash), (record.counters, record.bitmap)));
    records.collect::<BTreeMap<_, _>>()
}
