//! Sample profiles, through the command and the library.

#[path = "../common/mod.rs"]
mod common;

mod accumulating;
mod damage;
mod defaults;
mod depth;
mod editing;
mod golden;
mod memory;
mod merging;
mod properties;
mod releases;
mod text;

use profweld::sample::{Format, Function, MergeOptions, Merger, Profile, WriteOptions};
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

fn refusal(inputs: &[impl AsRef<[u8]>]) -> String {
    try_merge(MergeOptions::default(), inputs).unwrap_err().to_string()
}

/// The bytes and the warnings.
fn try_write(profile: &Profile, choose: impl FnOnce(&mut WriteOptions)) -> Result<(Vec<u8>, Vec<String>)> {
    let mut bytes = Vec::new();
    let mut options = WriteOptions::lossless();
    choose(&mut options);
    let written = profile.write(Output::stream(&mut bytes), &options)?;
    Ok((bytes, messages(&written.warnings)))
}

fn extensible(profile: &Profile) -> Vec<u8> {
    try_write(profile, |_| {}).unwrap().0
}

fn as_text(profile: &Profile) -> String {
    String::from_utf8(try_write(profile, |options| options.format = Some(Format::Text)).unwrap().0).unwrap()
}

fn functions(profile: &Profile) -> Vec<Function> {
    profile.functions().collect::<Result<_>>().unwrap()
}

fn symbols(profile: &Profile) -> Vec<Vec<u8>> {
    profile.symbols().collect::<Result<_>>().unwrap()
}

fn messages(warnings: &[Warning]) -> Vec<String> {
    warnings.iter().map(Warning::to_string).collect()
}

fn fixture(path: &str) -> Vec<u8> {
    std::fs::read(common::fixture("sample").join(path)).unwrap()
}
