//! Skipping the programs in a build folder that are copies, or are left from earlier builds.
//!
//! Build tools delete nothing: Cargo keeps a program for each version of a crate, and CMake keeps those of removed
//! targets. The line numbers of such a program refer to a source that no longer exists in that form.

use hashbrown::HashSet;

use super::counts::Counts;
use super::objects::MappedObject;
use super::records::Records;
use crate::coverage::findings::Findings;
use crate::coverage::instance::PathId;
use crate::coverage::sources::SourceLocation;
use crate::diagnostic::{Warning, WarningKind, counted};

/// Removes the copies and the outdated builds from `records`. A program that the user named is never removed.
pub(super) fn skip_outdated(
    records: &mut Records,
    counts: &Counts<'_>,
    root: Option<&SourceLocation>,
    findings: &mut Findings,
) {
    let objects: Vec<_> = records.objects.all().collect();
    if !objects.iter().any(|object| object.was_found) {
        return;
    }
    let mut is_skipped = copies(&objects);
    let outdated = outdated_builds(records, &objects, counts, root);
    let names: Vec<_> = outdated.iter().filter(|&&index| !is_skipped[index]).map(|&it| &objects[it].name).collect();
    if let Some(first) = names.first() {
        let builds = counted(names.len(), "outdated program");
        let finding = format!("passed over {builds} that no profile names, such as {first}");
        findings.notes.push(Warning::new(WarningKind::Notice, finding));
    }
    for index in outdated {
        is_skipped[index] = true;
    }
    records.skip_outdated(&is_skipped);
}

/// Whether each object was found and is a copy of an older one.
fn copies(objects: &[&MappedObject]) -> Vec<bool> {
    let mut oldest_first: Vec<_> = objects.iter().enumerate().collect();
    oldest_first.sort_by_key(|(_, object)| (object.was_found, object.modified));
    let mut seen = HashSet::new();
    let mut is_copy = vec![false; objects.len()];
    for (index, object) in oldest_first {
        let mut record_ids: Vec<_> = object.items.record_ids().filter(|_| object.build_id.is_none()).collect();
        record_ids.sort_unstable();
        is_copy[index] = !seen.insert((&object.build_id, record_ids)) && object.was_found;
    }
    is_copy
}

/// The indices of the objects that were found, are not in the profile, and have a source that has changed or is gone.
fn outdated_builds(
    records: &Records,
    objects: &[&MappedObject],
    counts: &Counts<'_>,
    root: Option<&SourceLocation>,
) -> Vec<usize> {
    let in_profile: HashSet<_> = counts.build_ids().iter().collect();
    let is_suspect =
        |object: &MappedObject| object.was_found && object.build_id.as_ref().is_none_or(|id| !in_profile.contains(id));
    if !objects.iter().any(|object| is_suspect(object)) {
        return Vec::new();
    }
    let sources = records.sources();
    let sources_of: Vec<_> = objects.iter().map(|object| records.defining_sources(object)).collect();
    let has_changed = |path: PathId, object: &MappedObject| {
        let source = &sources[path as usize];
        !source.is_moved && object.modified.is_some() && source.modified > object.modified
    };
    let is_gone = |path: PathId| {
        let source = &sources[path as usize];
        source.modified.is_none() && root.is_some_and(|root| source.below(root).is_some())
    };

    // These sources are in a program that ran, or that was built after their last change.
    let mut in_use = HashSet::new();
    for (&object, paths) in objects.iter().zip(&sources_of) {
        let is_fresh = |path: PathId| !is_gone(path) && !has_changed(path, object);
        in_use.extend(paths.iter().copied().filter(|&path| !is_suspect(object) || is_fresh(path)));
    }
    let mut outdated = Vec::new();
    for (index, (&object, paths)) in objects.iter().zip(&sources_of).enumerate() {
        // Without build ids the program may have run, so it is skipped only if a newer one has the same source.
        let never_ran = object.build_id.is_some() && !counts.lacks_build_ids();
        let is_stale = |&path: &PathId| {
            let is_in_use = in_use.contains(&path);
            (has_changed(path, object) && (never_ran || is_in_use)) || (is_gone(path) && !is_in_use)
        };
        if is_suspect(object) && paths.iter().any(is_stale) {
            outdated.push(index);
        }
    }
    // If all programs are outdated, they are kept, and the report warns of each changed source.
    if outdated.len() == objects.len() { Vec::new() } else { outdated }
}
