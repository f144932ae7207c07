//! Finding the sources that the paths of a tracefile mean, although it may have been written in another checkout.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;
use hashbrown::HashSet;

use super::read::Tracefile;
use crate::coverage::findings::{Doubt, DoubtKind, Findings};
use crate::coverage::path;
use crate::coverage::sources::{Locator, SourceLocation, read_source};
use crate::diagnostic::{Remedy, Warning, WarningKind};

/// How many of a tracefile's paths are tried, to tell where they all start from.
const MOST_TRIED: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::coverage) enum TracefileUse {
    /// The tracefile's counts are added, so its sources must have the same text as ours.
    Added,
    /// The tracefile is compared with, so its sources may be of an earlier version.
    Baseline,
}

pub(in crate::coverage) struct TracefilePlacer<'a> {
    pub locator: &'a Locator,
    /// The root of the project, or else the current folder.
    pub checkout: &'a SourceLocation,
    /// The real paths of the sources that have coverage, which need not exist here.
    pub known: HashSet<&'a [u8]>,
}

impl TracefilePlacer<'_> {
    /// The source of each record.
    pub fn place(&self, tracefile: &Tracefile, purpose: TracefileUse, findings: &mut Findings) -> Vec<SourceLocation> {
        let paths: Vec<_> = tracefile.records.iter().map(|(written, _)| path::tidied(written)).collect();
        let distinct: BTreeSet<_> = paths.iter().map(Vec::as_slice).collect();
        let tried: Vec<_> = distinct.iter().copied().step_by(distinct.len().div_ceil(MOST_TRIED).max(1)).collect();
        let folder = self.start_of_relative_paths(tracefile, &tried);
        let as_written = |written: &Vec<u8>| self.locator.moved(written).unwrap_or_else(|| self.at(&folder, written));
        let sources: Vec<_> = paths.iter().map(as_written).collect();
        if sources.iter().any(|source| source.is_moved || self.is_in_checkout(source)) {
            return sources;
        }

        let about = |finding: String| Warning::new(WarningKind::Notice, finding).in_input(&tracefile.name(), 0);
        let Some(other) = self.other_checkout(&tried, purpose) else {
            let names: HashSet<_> = self.known.iter().map(|known| path::file_name(known)).collect();
            let is_stray =
                |source: &&SourceLocation| source.modified.is_none() && names.contains(path::file_name(&source.real));
            let is_any_known = sources.iter().any(|source| self.known.contains(&source.real[..]));
            if let Some(stray) = sources.iter().find(is_stray).filter(|_| !is_any_known) {
                let warning =
                    about(format!("none of its paths is that of a source here, such as {}", stray.shown.as_bstr()));
                findings
                    .doubts
                    .push(Doubt::new(DoubtKind::MissingSources, warning.with_remedy(Remedy::MapSourcePaths)));
            }
            return sources;
        };
        let here = self.checkout.absolute.as_bstr();
        findings.notes.push(about(format!("its sources in {} are taken for those in {here}", other.as_bstr())));
        let moved_here = |(written, source): (&Vec<u8>, SourceLocation)| match path::below(written, other) {
            Some(rest) => self.at(&self.checkout.local, rest),
            None => source,
        };
        paths.iter().zip(sources).map(moved_here).collect()
    }

    fn at(&self, folder: &[u8], written: &[u8]) -> SourceLocation {
        let folder = if path::is_absolute_on_windows(written) { &[] } else { folder };
        self.locator.at(&path::joined(folder, written))
    }

    fn is_in_checkout(&self, source: &SourceLocation) -> bool {
        source.below(self.checkout).is_some() && (source.modified.is_some() || self.known.contains(&source.real[..]))
    }

    /// The folder that the tracefile's relative paths start from. The tools of other languages write them from the top
    /// of their own part of a project.
    fn start_of_relative_paths(&self, tracefile: &Tracefile, tried: &[&[u8]]) -> Vec<u8> {
        let mut folders = vec![self.checkout.local.clone(), Vec::new()];
        for above in tracefile.path.iter().flat_map(|path| path.ancestors().skip(1)) {
            let folder = self.locator.at(path::bytes_of(above));
            if folder.below(self.checkout).is_some() {
                folders.push(folder.local);
            }
        }
        let is_found = |folder: &[u8], written: &[u8]| {
            !path::is_absolute(written) && self.is_in_checkout(&self.at(folder, written))
        };
        let found_in = |folder: &Vec<u8>| tried.iter().filter(|written| is_found(folder, written)).count();
        folders.into_iter().min_by_key(|folder| Reverse(found_in(folder))).unwrap_or_default()
    }

    /// The folder of the tracefile's paths that has the most sources in the same places as this checkout.
    fn other_checkout<'p>(&self, tried: &[&'p [u8]], purpose: TracefileUse) -> Option<&'p [u8]> {
        let mut votes = BTreeMap::<&[u8], usize>::new();
        for &written in tried {
            let their_text = read_source(&written.to_path_lossy()).ok().filter(|_| purpose == TracefileUse::Added);
            for folder in path::with_ancestors(written).skip(1) {
                let ours = self.at(&self.checkout.local, path::below(written, folder).unwrap_or_default());
                let is_same = |theirs: &Vec<u8>| read_source(&ours.local.to_path_lossy()).is_ok_and(|it| it == *theirs);
                if self.is_in_checkout(&ours) && their_text.as_ref().is_none_or(is_same) {
                    *votes.entry(folder).or_default() += 1;
                }
            }
        }
        // A folder inside the best one may fit as well, as `crates/a` does where the top has a `src/lib.rs` too.
        let (&best, &most) = votes.iter().min_by_key(|&(folder, votes)| (Reverse(votes), folder.len()))?;
        let is_rival = |(&folder, &votes): (&&[u8], &usize)| {
            votes == most && folder != best && path::below(folder, best).is_none()
        };
        (!votes.iter().any(is_rival)).then_some(best)
    }
}
