//! Instrumentation profiles, through the library.

#[path = "../common/mod.rs"]
mod common;

mod forge;

mod damage;
mod golden;
mod kinds;
mod merging;
mod properties;
mod raw;
mod releases;
mod text;

use profweld::instr::{Format, MergeOptions, Merger, Profile, Record, WriteOptions};
use profweld::{Output, Result, Warning};

/// Merges inputs that are named `0`, `1` and so on.
fn try_merge(options: MergeOptions, inputs: &[impl AsRef<[u8]>]) -> Result<Profile> {
    let mut merger = Merger::new(options);
    for (index, input) in inputs.iter().enumerate() {
        merger.add_bytes(&index.to_string(), input.as_ref(), 1)?;
    }
    merger.finish()
}

fn merge(inputs: &[impl AsRef<[u8]>]) -> Profile {
    try_merge(MergeOptions::default(), inputs).unwrap()
}

fn merge_records(records: &[(Record, u64)]) -> Profile {
    let mut merger = Merger::new(MergeOptions::default());
    records.iter().for_each(|(record, weight)| merger.add_record(record, *weight).unwrap());
    merger.finish().unwrap()
}

/// The records, sorted by name and hash.
fn records(profile: &Profile) -> Vec<Record> {
    let mut records: Vec<_> = profile.records().collect();
    records.sort_by(|a, b| (&a.name, a.hash).cmp(&(&b.name, b.hash)));
    records
}

fn write(profile: &Profile, choose: impl FnOnce(&mut WriteOptions)) -> (Vec<u8>, Vec<String>) {
    let mut bytes = Vec::new();
    let mut options = WriteOptions::default();
    choose(&mut options);
    let written = profile.write(Output::stream(&mut bytes), &options).unwrap();
    assert_eq!(written.size, bytes.len() as u64);
    (bytes, messages(&written.warnings))
}

fn indexed(profile: &Profile) -> Vec<u8> {
    write(profile, |_| {}).0
}

fn as_text(profile: &Profile) -> String {
    String::from_utf8(write(profile, |options| options.format = Format::Text).0).unwrap()
}

fn messages(warnings: &[Warning]) -> Vec<String> {
    warnings.iter().map(Warning::to_string).collect()
}

fn fixture(path: &str) -> Vec<u8> {
    std::fs::read(common::fixture("instr").join(path)).unwrap()
}

/// Both runs of a fixture's program.
fn runs(mode: &str) -> [Vec<u8>; 2] {
    [1, 2].map(|run| fixture(&format!("{mode}/{run}.profraw")))
}
