//! Finding the source that each path of a diff means.
//!
//! A diff does not say which folder its paths start from, and a project may have many files named `src/lib.rs`. So the
//! lines that the diff shows are compared with the files that a path could mean.

use std::path::Path;

use bstr::ByteSlice;
use hashbrown::{HashMap, HashSet};

use super::changed::{Change, ChangedFile};
use super::patch::{HiddenChange, Patch, PatchedFile};
use crate::coverage::files::Coverage;
use crate::coverage::findings::{Doubt, DoubtKind};
use crate::coverage::instance::PathId;
use crate::coverage::path;
use crate::coverage::sources::{Language, SourceLocation, read_source};
use crate::diagnostic::{Remedy, Warning, WarningKind};

/// The most lines of a source that are reconstructed from a diff. A damaged diff may have any line number.
const MOST_RECONSTRUCTED_LINES: u32 = 1 << 20;

impl Patch {
    /// Finds the sources of `coverage` that the diff adds to.
    pub fn apply_to(&self, coverage: &Coverage) -> Change {
        let matcher = DiffMatcher::new(self, coverage);
        let mut change = Change::default();
        if self.is_blank {
            let finding = "the diff is empty; if the command that made it has failed, the change is not known";
            change.doubts.push(Doubt::new(DoubtKind::UnclearChange, Warning::new(WarningKind::DataDropped, finding)));
        }
        for (written, file) in &self.files {
            if !file.added.is_empty() || file.hidden_as.is_some() {
                matcher.add(written, file, &mut change);
            }
        }
        change.files.sort_by(|left, right| left.name.cmp(&right.name));
        change
    }
}

/// A file on this machine that a path of the diff may mean.
struct LocalFile<'p> {
    /// The part of the diff's path that leads to it from `folder`.
    name: &'p [u8],
    folder: &'p Path,
    location: SourceLocation,
    text: Vec<u8>,
}

struct DiffMatcher<'a> {
    coverage: &'a Coverage,
    /// The folders that the diff's paths may start from, the likeliest first.
    folders: Vec<&'a Path>,
    /// The top of the repository, if git made the diff.
    repository: Option<&'a Path>,
    /// The sources that have coverage, by the last names of their paths.
    by_file_name: HashMap<&'a [u8], Vec<PathId>>,
    by_real_path: HashMap<&'a [u8], Vec<PathId>>,
    extensions: HashSet<&'a [u8]>,
    reported: HashSet<PathId>,
}

impl<'a> DiffMatcher<'a> {
    fn new(patch: &'a Patch, coverage: &'a Coverage) -> Self {
        let ancestors = patch.folder.iter().flat_map(|folder| folder.ancestors());
        let repository = ancestors.clone().find(|folder| patch.is_from_git && folder.join(".git").exists());
        let mut by_file_name = HashMap::<_, Vec<_>>::new();
        let mut by_real_path = HashMap::<_, Vec<_>>::new();
        for (id, source) in (0..).zip(&coverage.sources).filter(|(_, source)| source.has_coverage()) {
            by_file_name.entry(path::file_name(&source.location.local)).or_default().push(id);
            by_real_path.entry(&source.location.real[..]).or_default().push(id);
        }
        Self {
            coverage,
            folders: repository.into_iter().chain(ancestors).collect(),
            repository,
            extensions: by_file_name.keys().map(|name| path::extension(name)).filter(|it| !it.is_empty()).collect(),
            by_file_name,
            by_real_path,
            reported: coverage.files.iter().copied().collect(),
        }
    }

    fn may_be_source(&self, path: &[u8]) -> bool {
        Language::of(path).is_some()
            || self.extensions.contains(path::extension(path))
            || self.by_file_name.contains_key(path::file_name(path))
    }

    fn add(&self, written: &'a [u8], file: &PatchedFile, change: &mut Change) {
        let mut doubt = |name: &[u8], finding: &str, remedy: Option<Remedy>| {
            let warning = Warning::new(WarningKind::DataDropped, finding).in_input(&name.to_str_lossy(), 0);
            let warning = remedy.into_iter().fold(warning, Warning::with_remedy);
            change.doubts.push(Doubt::new(DoubtKind::UnclearChange, warning));
        };
        if !self.may_be_source(written) {
            if file.hidden_as.is_some() && self.is_folder_of_sources(written) {
                doubt(written, "the diff does not show what is in this new folder; give diff the flag -N", None);
            }
            return;
        }
        let local_files = self.local_files(written, file);
        let local = local_files.first();
        let sources = self.sources_of(written, file, &local_files);
        let is_reported = |&(_, id): &(&[u8], PathId)| self.reported.contains(&id);
        let (name, id) = match sources[..] {
            [] => {
                let name = local.map_or_else(|| self.without_prefix(written), |local| local.name);
                match file.hidden_as {
                    _ if !self.has_unbuilt_code(name, file, local) => {}
                    Some(hidden_as) => doubt(name, explain(hidden_as), None),
                    None => doubt(
                        name,
                        "it has changed, but none of the programs contains it",
                        Some(Remedy::BuildOrExclude),
                    ),
                }
                return;
            }
            _ if !sources.iter().any(is_reported) => return,
            [only] => only,
            [(name, first), (_, second), ..] => {
                let [first, second] = [first, second].map(|id| self.coverage.file(id).path().as_bstr());
                let finding = format!("this path of the diff fits both {first} and {second}");
                return doubt(name, &finding, Some(Remedy::MapSourcePaths));
            }
        };
        if let Some(hidden_as) = file.hidden_as {
            return doubt(name, explain(hidden_as), None);
        }
        let text = read_source(&self.coverage.file(id).location().local.to_path_lossy());
        match text.ok().and_then(|text| first_difference(file, &text)) {
            Some(line) if file.may_be_cut && file.shown_lines.last().is_some_and(|&(last, _)| last == line) => {
                doubt(name, &format!("the diff is cut short in line {line}"), None);
            }
            Some(line) => {
                doubt(name, &format!("the diff is of another version: its line {line} is not the source's"), None)
            }
            None => {}
        }
        change.files.push(ChangedFile { name: name.to_vec(), id, added: file.added.clone() });
    }

    /// The paths that `written` may stand for, with and without its first folder, the likelier first. Git puts `b/`
    /// before each path, and `diff -r` the name of a copy of the tree.
    fn spellings(&self, written: &'a [u8]) -> Vec<&'a [u8]> {
        let shortened = written.split_once_str("/").map(|(_, rest)| rest).filter(|_| !path::is_absolute(written));
        match shortened {
            Some(shortened) if written.starts_with(b"b/") => vec![shortened, written],
            Some(shortened) => vec![written, shortened],
            None => vec![written],
        }
    }

    fn without_prefix(&self, written: &'a [u8]) -> &'a [u8] {
        self.spellings(written)[0]
    }

    /// The files that `written` may mean, the likeliest first.
    fn local_files(&self, written: &'a [u8], file: &PatchedFile) -> Vec<LocalFile<'a>> {
        let mut found: Vec<LocalFile<'a>> = Vec::new();
        for &folder in &self.folders {
            for name in self.spellings(written) {
                let whole = path::concatenated(path::bytes_of(folder), name);
                let Ok(text) = read_source(&whole.to_path_lossy()) else { continue };
                let location = self.coverage.locator.at(&whole);
                if found.iter().all(|other| other.location.real != location.real) {
                    found.push(LocalFile { name, folder, location, text });
                }
            }
        }
        let fits = |local: &LocalFile<'_>| first_difference(file, &local.text).is_none();
        if found.iter().any(fits) {
            found.retain(fits);
        }
        if found.first().is_some_and(|first| Some(first.folder) == self.repository) {
            found.truncate(1);
        }
        found
    }

    /// The sources with coverage that `written` may mean, each with the part of `written` that fits it.
    fn sources_of(
        &self,
        written: &'a [u8],
        file: &PatchedFile,
        local_files: &[LocalFile<'a>],
    ) -> Vec<(&'a [u8], PathId)> {
        let mut sources = Vec::new();
        for local in local_files {
            let ids = self.by_real_path.get(&local.location.real[..]).into_iter().flatten();
            sources.extend(ids.map(|&id| (local.name, id)));
        }
        // If the programs were built in another checkout, only the ends of paths can be compared.
        let local = local_files.first();
        let checkout = local.map(|local| self.coverage.locator.at(path::bytes_of(local.folder)));
        let may_be_copy = |source: &SourceLocation| match read_source(&source.local.to_path_lossy()) {
            Ok(_) if checkout.as_ref().is_some_and(|checkout| source.below(checkout).is_some()) => false,
            Ok(text) => local.map_or_else(|| first_difference(file, &text).is_none(), |local| local.text == text),
            Err(_) => true,
        };
        for name in self.spellings(written) {
            if !sources.is_empty() {
                break;
            }
            let tidy = path::without_dots(name);
            let ending: Vec<_> = path::components(&tidy).collect();
            for &id in self.by_file_name.get(path::file_name(name)).into_iter().flatten() {
                let source = self.coverage.file(id).location();
                if path::components(&source.local).collect::<Vec<_>>().ends_with(&ending) && may_be_copy(source) {
                    sources.push((name, id));
                }
            }
        }
        sources.sort_by_key(|&(_, id)| self.coverage.file(id).path());
        sources
    }

    /// Whether the change adds to a function of a source that would be in the report if a program contained it.
    fn has_unbuilt_code(&self, name: &[u8], file: &PatchedFile, local: Option<&LocalFile<'_>>) -> bool {
        let location = local.map_or_else(|| self.coverage.locator.at(name), |local| local.location.clone());
        if !self.coverage.selector.selects(&location) {
            return false;
        }
        let reconstructed = match (local, file.hidden_as) {
            (Some(_), _) => Vec::new(),
            (None, None) => text_from_diff(file),
            (None, Some(hidden_as)) => return hidden_as != HiddenChange::Remark,
        };
        let text = local.map_or(&reconstructed, |local| &local.text);
        let Some(lines) = self.coverage.lines_if_unbuilt(&location, text) else { return true };
        lines.runs().any(|(lines, ())| file.hidden_as.is_some() || file.added.overlaps(lines))
    }

    fn is_folder_of_sources(&self, written: &'a [u8]) -> bool {
        let is_selected_source = |entry: walkdir::DirEntry| {
            let path = path::bytes_of(entry.path());
            self.may_be_source(path) && self.coverage.selector.selects(&self.coverage.locator.at(path))
        };
        let places = self.folders.iter().map(|folder| folder.join(written.to_path_lossy()));
        places
            .take(1)
            .any(|place| place.is_dir() && walkdir::WalkDir::new(place).into_iter().flatten().any(is_selected_source))
    }
}

fn explain(hidden_as: HiddenChange) -> &'static str {
    match hidden_as {
        HiddenChange::Binary => {
            "the diff shows this source as binary, without its lines; give git diff the flag --text"
        }
        HiddenChange::OnlyIn => {
            "the diff has only \"Only in\" for this source, without its lines; give diff the flag -N"
        }
        HiddenChange::Remark => "the diff mentions this source without its lines; give diff the flags -N and --text",
    }
}

/// The first line that the diff shows in another form than `text` has it.
///
/// Only ASCII letters, digits and signs are compared, since the diff may have been saved in another encoding.
fn first_difference(file: &PatchedFile, text: &[u8]) -> Option<u32> {
    if file.shown_lines.is_empty() {
        return None;
    }
    let lines: Vec<_> = text.lines().collect();
    let is_compared = |byte: &&u8| byte.is_ascii_graphic() && **byte != b'?';
    let differs = |(number, shown): &&(u32, Vec<u8>)| match lines.get((*number as usize).wrapping_sub(1)) {
        Some(line) => !line.iter().filter(is_compared).eq(shown.iter().filter(is_compared)),
        None => true,
    };
    file.shown_lines.iter().find(differs).map(|&(number, _)| number)
}

/// Reconstructs a source from the lines that the diff shows, with empty lines in place of the others.
fn text_from_diff(file: &PatchedFile) -> Vec<u8> {
    let mut text = Vec::new();
    let mut next_number = 1;
    for (number, line) in file.shown_lines.iter().filter(|(number, _)| *number <= MOST_RECONSTRUCTED_LINES) {
        text.extend(std::iter::repeat_n(b'\n', number.saturating_sub(next_number) as usize));
        text.extend(line);
        text.push(b'\n');
        next_number = next_number.max(*number) + 1;
    }
    text
}
