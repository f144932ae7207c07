//! What must hold for any input of a sample merge.

use std::collections::HashSet;

use profweld::Output;
use profweld::sample::{Format, Function, Layout, MergeOptions, Merger, Name, Profile, WriteOptions};

fn written(profile: &Profile, options: &WriteOptions) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    profile.write(Output::stream(&mut bytes), options).ok()?;
    Some(bytes)
}

/// Merges `data` twice, and reshapes the result in a way that the data chooses.
///
/// An input that is refused must leave no trace.
pub fn merge(data: &[u8]) {
    let mut merger = Merger::new(MergeOptions::default());
    if merger.add_bytes("first", data, 1).is_err() {
        return assert_eq!(merger.finish().unwrap().functions().len(), 0, "part of a refused input was merged");
    }
    merger.add_bytes("second", data, 3).expect("an input was accepted once but not twice");
    let profile = merger.finish().unwrap();
    let choice = crate::byte_sum(data);
    let mut options = WriteOptions::lossless();
    let layouts = [None, Some(Layout::Flat), Some(Layout::Nested), Some(Layout::NestedWithBases)];
    options.layout = layouts[usize::from(choice % 4)];
    options.cold_contexts.trim = choice & 4 != 0;
    options.cold_contexts.merge_by_frames = usize::from(choice >> 3 & 3).try_into().ok();
    options.md5_names = choice & 32 != 0;
    options.split = choice & 64 != 0;
    options.size_limit = (choice & 128 != 0).then_some(500);
    written(&profile, &options);
    crate::overlap_with_itself(data);
}

fn read(data: &[u8]) -> profweld::Result<Profile> {
    let mut merger = Merger::new(MergeOptions::default());
    merger.add_bytes("input", data, 1)?;
    merger.finish()
}

/// Writes `data` for a release that depends on it, in every format. Returns whether it is a profile.
pub fn round_trip(data: &[u8]) -> bool {
    let Ok(profile) = read(data) else { return false };
    // A position in the last frame of a context sets it apart, but as in LLVM is not spelled out.
    let contexts: HashSet<_> = functions(&profile).map(|function| (function.callers, function.name)).collect();
    if contexts.len() < profile.functions().len() {
        return false;
    }
    for format in [Format::Extensible, Format::Binary, Format::Compact, Format::Text] {
        // As in LLVM, text gives an MD5 in decimal, which is another name or none.
        if format == Format::Text
            && functions(&profile).any(|function| names(&function).iter().any(|name| matches!(name, Name::Md5(_))))
        {
            continue;
        }
        let mut options = WriteOptions::default();
        options.format = Some(format);
        options.release = crate::release_for(data);
        options.vtables = options.release.is_none();
        // Text without functions is an empty file.
        let Some(first) = written(&profile, &options).filter(|bytes| !bytes.is_empty()) else { continue };
        let reread = read(&first).unwrap_or_else(|error| panic!("{options:?} wrote what cannot be read: {error}"));
        assert_eq!(totals(&profile), totals(&reread), "{options:?}");
        if format == Format::Text && options.vtables {
            assert_eq!(all_names(&profile), all_names(&reread), "a name read back as another");
        }
    }
    true
}

fn functions(profile: &Profile) -> impl Iterator<Item = Function> {
    profile.functions().map(Result::unwrap)
}

fn names(function: &Function) -> Vec<Name> {
    let targets = function.lines.iter().flat_map(|line| &line.targets).map(|(name, _)| name);
    let own = targets
        .chain(function.callers.iter().map(|(name, _)| name))
        .chain(function.vtables.iter().map(|(_, name, _)| name))
        .chain([&function.name]);
    own.cloned().chain(function.inlinees.iter().flat_map(|(_, inlinee)| names(inlinee))).collect()
}

fn all_names(profile: &Profile) -> Vec<Name> {
    let mut all: Vec<_> = functions(profile).flat_map(|function| names(&function)).collect();
    all.sort();
    all
}

/// Names may become hashes, and some formats drop metadata, but every format keeps these.
fn totals(profile: &Profile) -> Vec<(u64, u64, Vec<u64>)> {
    let mut totals: Vec<_> = functions(profile)
        .map(|function| (function.total, function.head, function.lines.iter().map(|line| line.count).collect()))
        .collect();
    totals.sort();
    totals
}
