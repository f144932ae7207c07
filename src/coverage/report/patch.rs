//! The coverage of the lines that a change adds.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use diffy::patch_set::{FileOperation, ParseOptions, PatchSet};
use hashbrown::{HashMap, HashSet};

use super::append::{Append, Color};
use super::table::NAME_WIDTH;
use super::{DisplayOptions, Report};
use crate::coverage::file::SourceFile;
use crate::coverage::lines::LineCount;
use crate::coverage::model::Coverage;
use crate::coverage::path;
use crate::coverage::summary::Tally;
use crate::diagnostic::{Error, Printable, Result, Warning, WarningKind};
use crate::text;

/// The lines that a unified diff adds, such as the output of `git diff` or `diff -ru`.
#[derive(Clone, Debug, Default)]
pub struct Patch {
    /// By the path in the diff, and numbered as in the new file.
    added: BTreeMap<Vec<u8>, BTreeSet<u32>>,
    root: Option<PathBuf>,
}

impl Patch {
    /// Reads a diff. An empty one adds nothing.
    pub fn parse(diff: &[u8]) -> Result<Self> {
        // Only the first byte of a hunk's lines matters, so their ends can be trimmed. An empty line is then context.
        let decoded = text::decode(diff)?;
        let tidy: Vec<u8> =
            decoded.lines().flat_map(|line| [line.trim_ascii_end(), b"\n"]).flatten().copied().collect();
        let has_line = |start: &str| tidy.lines().any(|line| line.starts_with_str(start));
        let mut patch = Self::default();
        if has_line("@@@ ") {
            return Err(Error::unsupported("this is the combined diff of a merge; give the diff against one parent"));
        }
        if !has_line("@@ ") {
            // Git has no hunks for a change that only renames files, sets their modes or touches binary ones.
            return if tidy.trim_ascii().is_empty() || has_line("diff --git ") {
                Ok(patch)
            } else {
                Err(Error::malformed("not a unified diff; make one with `git diff --no-color` or `diff -u`"))
            };
        }
        for file in PatchSet::parse_bytes(&tidy, ParseOptions::unidiff()) {
            let file = file.map_err(|error| Error::malformed(format_args!("not a sound unified diff: {error}")))?;
            let (FileOperation::Create(path) | FileOperation::Modify { modified: path, .. }) = file.operation() else {
                continue;
            };
            // The line numbers of the two would be those of different versions.
            if patch.added.contains_key(&path[..]) {
                let name = path.as_bstr();
                return Err(Error::unsupported(format_args!(
                    "the diff changes {name} twice, as a series of commits does; give one diff, such as `git diff BASE`"
                )));
            }
            let added = patch.added.entry(path.to_vec()).or_default();
            for hunk in file.patch().as_text().map_or(&[][..], |patch| patch.hunks()) {
                let new_lines = hunk.lines().iter().filter(|line| !matches!(line, diffy::Line::Delete(_)));
                let numbered = new_lines.zip(hunk.new_range().start().min(u32::MAX as usize) as u64..);
                let inserted = numbered.filter(|(line, _)| matches!(line, diffy::Line::Insert(_)));
                added.extend(inserted.filter_map(|(_, number)| u32::try_from(number).ok()));
            }
        }
        Ok(patch)
    }

    /// Says that the diff's paths start from `folder` or from one above it, which tells files of one name apart.
    pub fn made_in(self, folder: impl Into<PathBuf>) -> Self {
        Self { root: Some(folder.into()), ..self }
    }
}

/// The added lines of one file that hold code.
struct ChangedFile<'a> {
    name: &'a [u8],
    lines: Vec<LineCount>,
    /// The first and last line of each stretch that never ran.
    missed: Vec<(u32, u32)>,
}

impl<'a> ChangedFile<'a> {
    fn new(name: &'a [u8], file: SourceFile<'_>, added: &BTreeSet<u32>) -> Self {
        let all = file.lines();
        let is_missed = |line: &LineCount| line.count == 0 && added.contains(&line.line);
        let stretches =
            all.chunk_by(|left, right| is_missed(left) == is_missed(right)).filter(|lines| is_missed(&lines[0]));
        let missed = stretches.map(|lines| (lines[0].line, lines[lines.len() - 1].line)).collect();
        Self { name, missed, lines: all.iter().copied().filter(|line| added.contains(&line.line)).collect() }
    }

    fn tally(&self) -> Tally {
        Tally::count(self.lines.iter().map(|line| line.count > 0))
    }
}

impl Report<'_> {
    /// Writes a table of the lines of code that `patch` adds and of those that never ran, and returns its total.
    pub fn write_patch_table(&self, patch: &Patch, options: &DisplayOptions, out: &mut dyn Write) -> Result<Tally> {
        let changed = self.changed_files(patch, options);
        let names: Vec<_> = changed.iter().map(|file| Printable::new(file.name).to_string()).collect();
        let width = names.iter().map(|name| name.chars().count()).fold(NAME_WIDTH, usize::max);
        let row = |text: &mut Vec<u8>, name: &str, tally: Tally| {
            let color = options.color.then_some(if tally.missed() == 0 { Color::Green } else { Color::Red });
            let share = if tally.total == 0 { "-".into() } else { format!("{:.2}%", tally.percent()) };
            text.text(name).repeated(b' ', width - name.chars().count()).format(format_args!("{:>14}", tally.total));
            text.colored(color, |text| text.format(format_args!("{:>14}{share:>10}", tally.missed())));
        };
        let mut text = Vec::new();
        let headings = "   Added Lines  Missed Lines     Cover  Not Run";
        let divider = "-".repeat(width + headings.len()) + "\n";
        text.text("Filename").repeated(b' ', width - "Filename".len()).text(headings).text("\n").text(&divider);
        for (name, file) in names.iter().zip(&changed) {
            row(&mut text, name, file.tally());
            text.text(if file.missed.is_empty() { "" } else { "  " }).list(
                file.missed.iter(),
                ", ",
                |text, &(first, last)| {
                    if first == last {
                        text.number(first)
                    } else {
                        text.number(first).text("-").number(last)
                    };
                },
            );
            text.text("\n");
        }
        let total = changed.iter().map(ChangedFile::tally).sum();
        row(text.text(divider), "TOTAL", total);
        out.write_all(text.text("\n"))?;
        Ok(total)
    }

    fn changed_files<'p>(&self, patch: &'p Patch, options: &DisplayOptions) -> Vec<ChangedFile<'p>> {
        let places = Places::new(self.coverage, options);
        let reported = self.files.iter().map(|file| file.id);
        let reported = reported.collect::<HashSet<_>>();
        let mut changed = Vec::new();
        for (written, added) in patch.added.iter().filter(|(_, added)| !added.is_empty()) {
            let finding = match places.find(written, patch.root.as_deref())[..] {
                [Found { name, file }] => {
                    changed.extend(reported.contains(&file.id).then(|| ChangedFile::new(name, file, added)));
                    continue;
                }
                [] if !places.extensions.contains(extension(written)) => continue,
                // Such as a new source that no test program links. Which of its lines hold code is not known.
                [] => "no object has code from a source that the diff adds to",
                _ => "a path in the diff fits several sources, so it is left out",
            };
            self.warn(Warning::new(WarningKind::DataDropped, format_args!("{finding}: {}", written.as_bstr())));
        }
        changed.retain(|file| !file.lines.is_empty());
        changed.sort_by_key(|file| file.name);
        changed
    }
}

/// Where the sources of a coverage are now.
struct Places<'a> {
    /// By the last name of the path, then by all of it.
    files: HashMap<Vec<u8>, BTreeMap<Vec<u8>, SourceFile<'a>>>,
    extensions: HashSet<&'a [u8]>,
}

/// A source that a path in a diff may mean.
#[derive(Clone, Copy)]
struct Found<'p, 'a> {
    /// The part of the diff's path that fits it.
    name: &'p [u8],
    file: SourceFile<'a>,
}

impl<'a> Places<'a> {
    fn new(coverage: &'a Coverage, options: &DisplayOptions) -> Self {
        let mut files = HashMap::<_, BTreeMap<_, _>>::new();
        for file in coverage.files() {
            let local = path::without_dots(&options.moved_sources.locate(file.path()));
            files.entry(file_name(&local).to_vec()).or_default().insert(local, file);
        }
        let extensions = coverage.files().map(|file| extension(file.path())).filter(|it| !it.is_empty()).collect();
        Self { files, extensions }
    }

    /// `root` is the folder that the path starts from, or one below it.
    fn find<'p>(&self, written: &'p [u8], root: Option<&Path>) -> Vec<Found<'p, 'a>> {
        let Some(namesakes) = self.files.get(file_name(written)) else { return Vec::new() };
        // Git puts `b/` before each path, and `diff -r` the name of a copy of the tree.
        let spellings = || [written].into_iter().chain(written.split_once_str("/").map(|(_, rest)| rest));
        let in_folder = |folder: &Path| {
            let place = |name| path::joined(folder.as_os_str().as_encoded_bytes(), name);
            spellings().find_map(|name| Some(vec![Found { name, file: *namesakes.get(&place(name))? }]))
        };
        // Another project's `src/lib.rs` ends in the same way, but has other text.
        let read = |path: &Path| path.is_file().then(|| std::fs::read(path).ok()).flatten();
        let in_tree = |folder: &Path| spellings().find_map(|name| read(&folder.join(name.to_path_lossy())));
        let changed = LazyCell::new(|| root.into_iter().flat_map(Path::ancestors).find_map(in_tree));
        let may_be_it = |local: &[u8]| read(&local.to_path_lossy()).zip(changed.as_ref()).is_none_or(|(a, b)| a == *b);
        // If the build was elsewhere, or recorded relative paths, only the ends of paths can be compared.
        let by_ending = |name: &'p [u8]| {
            let tidy = path::without_dots(name);
            let ending: Vec<_> = path::components(&tidy).collect();
            let fitting = namesakes.iter().filter(|(local, _)| {
                path::components(local).collect::<Vec<_>>().ends_with(&ending) && may_be_it(local)
            });
            Some(fitting.map(|(_, &file)| Found { name, file }).collect::<Vec<_>>()).filter(|found| !found.is_empty())
        };
        let exact = root.into_iter().flat_map(Path::ancestors).find_map(in_folder);
        exact.or_else(|| spellings().find_map(by_ending)).unwrap_or_default()
    }
}

fn file_name(path: &[u8]) -> &[u8] {
    path::components(path).next_back().unwrap_or_default()
}

fn extension(path: &[u8]) -> &[u8] {
    file_name(path).rsplit_once_str(".").unwrap_or_default().1
}
