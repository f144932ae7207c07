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
use profweld::{Memory, MergeRules, Output, Result, Warning};

/// Merges inputs that are named `0`, `1` and so on.
fn try_merge(options: MergeOptions, inputs: &[impl AsRef<[u8]>]) -> Result<Profile> {
    try_merge_into(Merger::new(options), inputs)
}

/// The same under the rules that `choose` makes of the default ones.
fn try_merge_with(choose: impl FnOnce(&mut MergeRules), inputs: &[impl AsRef<[u8]>]) -> Result<Profile> {
    let mut rules = MergeRules::default();
    choose(&mut rules);
    try_merge_into(Merger::with_rules(MergeOptions::default(), rules, &Memory::default()), inputs)
}

fn try_merge_into(mut merger: Merger, inputs: &[impl AsRef<[u8]>]) -> Result<Profile> {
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
    let mut records: Vec<_> = profile.records().map(Result::unwrap).collect();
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

/// The bytes for LLVM 22, which wrote the fixtures, whatever release made the inputs.
fn indexed(profile: &Profile) -> Vec<u8> {
    let is_older = profile.default_release().is_some_and(|release| release.major() < 22);
    write(profile, |options| options.release = is_older.then(|| "22".parse().unwrap())).0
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
