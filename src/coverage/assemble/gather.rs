//! Gathering the sources of a report: those of the objects, those of tracefiles, and those that no program contains.

use std::path::PathBuf;

use bstr::ByteSlice;
use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use crate::coverage::files::{Coverage, SourceEntry};
use crate::coverage::findings::Findings;
use crate::coverage::instance::PathId;
use crate::coverage::load::Object;
use crate::coverage::path;
use crate::coverage::sources::{FunctionBody, Language, SourceLocation, SyntaxTree, read_source, sources_below};
use crate::coverage::tracefile::{Tracefile, TracefileUse};
use crate::diagnostic::{Remedy, Warning, WarningKind, counted};

/// How many unbuilt sources a warning names. Parsing is slow, so the search ends when it has found more.
const MOST_NAMED: usize = 5;
/// How many sources are parsed at a time in that search.
const PARSED_AT_ONCE: usize = 32;

impl Coverage {
    pub(super) fn index_instances(&mut self) {
        for (index, instance) in (0..).zip(&self.instances) {
            for &path in &self.tables.file_lists[instance.file_list as usize] {
                let known = &mut self.sources[path as usize].instances;
                if known.last() != Some(&index) {
                    known.push(index);
                }
            }
        }
    }

    /// The id of each of `locations`. A source that is not known yet gets one.
    fn ids_of(&mut self, locations: Vec<SourceLocation>) -> Vec<PathId> {
        let known = self.sources.iter().map(|source| self.locator.identity(&source.location));
        let mut ids: HashMap<_, _> = known.zip(0..).collect();
        let id_of = |location: SourceLocation| {
            *ids.entry(self.locator.identity(&location)).or_insert_with(|| {
                self.sources.push(SourceEntry::new(location));
                self.sources.len() as PathId - 1
            })
        };
        locations.into_iter().map(id_of).collect()
    }

    pub(super) fn add_tracefile(&mut self, tracefile: &Tracefile, findings: &mut Findings) {
        let locations = self.tracefile_placer().place(tracefile, TracefileUse::Added, findings);
        let outside: Vec<_> = locations.iter().filter(|source| !self.selector.is_in_root(source)).collect();
        if let Some(first) = outside.first() {
            let records = counted(outside.len(), "record");
            let finding = format!("left out {records} of sources outside the root, such as {}", first.shown.as_bstr());
            let warning = Warning::new(WarningKind::DataDropped, finding).with_remedy(Remedy::MapSourcePaths);
            findings.warnings.push(warning.in_input(&tracefile.name(), 0));
        }
        for (id, (_, traced)) in self.ids_of(locations).into_iter().zip(&tracefile.records) {
            if !traced.lines.is_empty() {
                self.sources[id as usize].traced.push(traced.clone());
            }
        }
    }

    /// The sources in the named folders, or else below the root, that have no coverage.
    pub(super) fn sources_without_coverage(&self) -> Vec<SourceLocation> {
        let checkout = [PathBuf::from(".").join(self.selector.checkout().local.to_path_lossy())];
        let starts = if self.selector.named().is_empty() { &checkout } else { self.selector.named() };
        let paths: Vec<_> = starts.iter().flat_map(|start| sources_below(start)).collect();
        let mut sources: Vec<_> = paths.par_iter().map(|file| self.locator.at(path::bytes_of(file))).collect();
        let covered = self.sources.iter().filter(|source| source.has_coverage());
        let mut seen: HashSet<_> = covered.map(|source| source.location.real.clone()).collect();
        sources.retain(|source| source.modified.is_some() && seen.insert(source.real.clone()));
        sources.iter_mut().for_each(|source| self.selector.show_from_root(source));
        sources
    }

    /// Adds those of `sources` that are selected and have functions, as never run.
    pub(super) fn add_unbuilt(&mut self, sources: &[SourceLocation]) {
        let selected = sources.par_iter().filter(|source| self.selector.selects(source));
        let with_bodies = selected.map(|source| (source.clone(), function_bodies(source)));
        let (locations, bodies): (Vec<_>, Vec<_>) = with_bodies.filter(|(_, bodies)| !bodies.is_empty()).unzip();
        for (id, bodies) in self.ids_of(locations).into_iter().zip(bodies) {
            self.sources[id as usize].unbuilt = bodies;
        }
    }

    pub(super) fn warning_of_unbuilt(&self, sources: &[SourceLocation]) -> Option<Warning> {
        let selected: Vec<_> = sources.iter().filter(|source| self.selector.selects(source)).collect();
        let mut names = Vec::new();
        for batch in selected.chunks(PARSED_AT_ONCE) {
            let unbuilt = batch.par_iter().filter(|source| self.has_counted_code(source));
            names.par_extend(unbuilt.map(|source| source.shown.to_str_lossy()));
            if names.len() > MOST_NAMED {
                names.splice(MOST_NAMED.., ["and more".into()]);
                break;
            }
        }
        let finding = format!("no program contains the functions of {}, so they are in no total", names.join(", "));
        (!names.is_empty()).then(|| Warning::new(WarningKind::DataDropped, finding).with_remedy(Remedy::IncludeUnbuilt))
    }

    fn has_counted_code(&self, source: &SourceLocation) -> bool {
        let text = read_source(&source.local.to_path_lossy()).unwrap_or_default();
        self.lines_if_unbuilt(source, &text).is_some_and(|lines| !lines.is_empty())
    }

    /// Chooses the sources of the report. `others` lists the sources without coverage, which a pattern may be meant
    /// for.
    pub(super) fn select_files(&mut self, others: impl FnOnce(&Self) -> Vec<SourceLocation>, findings: &mut Findings) {
        for source in &mut self.sources {
            self.selector.show_from_root(&mut source.location);
        }
        let with_code = (0..).zip(&self.sources).filter(|(_, source)| source.has_coverage());
        let mut candidates: Vec<_> = with_code.map(|(id, source)| (id, &source.location)).collect();
        candidates.sort_unstable_by_key(|(_, location)| (&location.shown, &location.real));
        let locations: Vec<_> = candidates.iter().map(|&(_, location)| location).collect();
        findings.warnings.extend(self.selector.warnings_of_unmatched_patterns(&locations, || others(self)));
        (self.files, self.ignores_named_sources) = self.selector.select(&candidates, findings);
    }

    /// Adds notes on the sources that naming a build folder has added to the report, and on those that its implied root
    /// has left out.
    pub(super) fn note_effects_of_build_folders(
        &self,
        folders: &[&Object],
        implies_root: bool,
        findings: &mut Findings,
    ) {
        let mut note = |sources: Vec<&SourceLocation>, finding: &str, remedy: Remedy| {
            if let Some(first) = sources.iter().map(|source| &source.shown).min() {
                let finding = format!("{finding}: {}, such as {}", counted(sources.len(), "source"), first.as_bstr());
                findings.notes.push(Warning::new(WarningKind::Notice, finding).with_remedy(remedy));
            }
        };
        if implies_root && !self.files.is_empty() {
            let covered =
                self.sources.iter().filter(|source| !source.instances.is_empty()).map(|source| &source.location);
            let outside = covered.filter(|source| source.modified.is_some() && !self.selector.is_in_root(source));
            note(outside.collect(), "left out what is outside the current folder", Remedy::ChooseRoot);
        }
        let folders: Vec<_> = folders.iter().map(|folder| self.locator.at(path::bytes_of(&folder.path))).collect();
        let is_generated = |source: &&SourceLocation| folders.iter().any(|folder| source.below(folder).is_some());
        let generated: Vec<_> = self.files().map(|file| file.location()).filter(is_generated).collect();
        // If all sources lie in the build folder, the programs were built in the source tree, and no note is needed.
        if generated.len() < self.files.len() {
            note(generated, "counted what is in the build folder", Remedy::ExcludeSources);
        }
    }
}

fn function_bodies(source: &SourceLocation) -> Vec<FunctionBody> {
    let text = read_source(&source.local.to_path_lossy()).unwrap_or_default();
    let tree = Language::of(&source.local).and_then(|language| SyntaxTree::parse(&text, language));
    tree.map(|tree| tree.function_bodies()).unwrap_or_default()
}
