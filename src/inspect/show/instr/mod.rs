//! `show` for instrumentation profiles: which functions are shown, and what is found on the way.

mod json;
mod text;

use std::cmp::Reverse;
use std::io::Write;

use bstr::ByteSlice;
use rayon::prelude::*;

use super::{ShowFormat, ShowOptions};
use crate::binary::Binaries;
use crate::codec::summary::CUTOFFS;
use crate::diagnostic::{Error, Result};
use crate::inspect::report::{Spelling, TargetNames, Warn, search_failure};
use crate::inspect::source::InstrFile;
use crate::inspect::{HotRule, NamedProfile};
use crate::instr::{Contents, IndexedHeader, Kind, RecordRef, Summary, SummaryBuilder, ValueKind};

/// The stored summary of an older version counts the markers of hot and warm functions as if they were counts.
const FIRST_VERSION_WITH_EXACT_SUMMARY: u32 = 9;

pub(super) fn show(input: NamedProfile<'_>, options: &ShowOptions, out: &mut dyn Write, warn: Warn<'_>) -> Result<()> {
    let bytes = input.bytes;
    let print = match options.format {
        ShowFormat::Text => text::print,
        ShowFormat::Json => json::print,
        ShowFormat::Yaml => return Err(Error::usage("YAML output is not supported for instr profiles")),
    };
    let header = IndexedHeader::read(bytes).ok();
    let stored = header.as_ref().and_then(|header| stored_summary(header, options));
    let file = &match header.filter(|_| stored.is_some() && !options.needs_records()) {
        Some(header) => InstrFile::new(bytes, header.sections(bytes)?),
        None => InstrFile::read_as_stored(bytes, &Binaries::default())?,
    };
    warn(&file.contents.warnings);
    let symbols = if options.needs_symbols() { TargetNames::of(file) } else { TargetNames::default() };
    let mut view =
        InstrView { file, contents: &file.contents, has_selection: options.all_functions, options, stored, symbols };
    if !options.all_functions && !options.function.is_empty() {
        let any_selected = |records: &[RecordRef<'_>]| records.iter().any(|record| view.is_selected(record.name));
        view.has_selection = (0..file.contents.parts()).into_par_iter().any(|part| file.visit(part, any_selected));
        if !view.has_selection {
            warn(search_failure(input, &options.function, "add --demangle")?.as_slice());
        }
    }
    print(&view, out)
}

/// The stored summary, if it is what a pass over the records would give.
///
/// That of a front-end profile may not be: it leaves out every function whose hash happens to have
/// the bit that marks context-sensitive IR functions, and nothing says whether there are any.
fn stored_summary(header: &IndexedHeader, options: &ShowOptions) -> Option<Summary> {
    let summary = if options.context_sensitive { &header.context_summary } else { &header.summary };
    let is_exact = header.kind.contains(Kind::IR) && header.version >= FIRST_VERSION_WITH_EXACT_SUMMARY;
    let summary = summary.as_ref().filter(|_| is_exact)?;
    let entry = |cutoff| summary.cutoffs.iter().find(|entry| entry.cutoff == cutoff).copied();
    let cutoffs = options.needed_cutoffs().into_iter().map(entry).collect::<Option<_>>()?;
    Some(Summary { cutoffs, ..*summary })
}

impl ShowOptions {
    fn selects_functions(&self) -> bool {
        self.all_functions || !self.function.is_empty()
    }

    fn lists_functions(&self) -> bool {
        self.selects_functions() || self.covered || self.list_below_cutoff
    }

    fn needs_records(&self) -> bool {
        self.selects_functions() || self.ranks_functions() || self.covered || self.value_cutoff != 0 || self.traces
    }

    fn needs_symbols(&self) -> bool {
        let prints_targets =
            self.call_targets || self.vtables || self.as_text_profile || self.format == ShowFormat::Json;
        self.traces || (self.lists_functions() && prints_targets)
    }

    /// The cutoffs of the detailed summary, ascending.
    fn listed_cutoffs(&self) -> Vec<u64> {
        let mut cutoffs = if self.cutoffs.is_empty() { CUTOFFS.to_vec() } else { self.cutoffs.clone() };
        cutoffs.sort_unstable();
        cutoffs
    }

    /// The listed cutoffs, and after them the hot one if none reaches it.
    fn needed_cutoffs(&self) -> Vec<u64> {
        let mut cutoffs = self.listed_cutoffs();
        if let HotRule::Cutoff(hot) = self.hot
            && self.hot_functions
            && cutoffs.last() < Some(&hot)
        {
            cutoffs.push(hot);
        }
        cutoffs
    }

    fn shows_sites(&self, kind: ValueKind) -> bool {
        match kind {
            ValueKind::CallTarget => self.call_targets,
            ValueKind::MemopSize => self.memop_sizes,
            ValueKind::Vtable => self.vtables,
        }
    }
}

/// A profile together with the options that choose what is shown of it.
struct InstrView<'a> {
    file: &'a InstrFile<'a>,
    contents: &'a Contents<'a>,
    /// Whether the options choose any function to describe.
    has_selection: bool,
    options: &'a ShowOptions,
    stored: Option<Summary>,
    symbols: TargetNames,
}

/// How a record is shown, if at all.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RecordRole {
    Hidden,
    /// Printed as a record of a text profile.
    Dumped,
    Covered,
    Detailed,
    BelowCutoff,
}

/// The functions ranked by their largest count, for `--topn`, `--hot-func-list` and `--value-cutoff`.
#[derive(Default)]
struct FunctionRanking {
    below_cutoff: u64,
    /// Names with their largest counts, in descending order. It has at least all the top and the hot functions.
    functions: Vec<(Vec<u8>, u64)>,
    hot_threshold: u64,
}

impl FunctionRanking {
    fn top(&self, count: usize) -> &[(Vec<u8>, u64)] {
        &self.functions[..count.min(self.functions.len())]
    }

    fn hot(&self) -> &[(Vec<u8>, u64)] {
        self.top(self.functions.partition_point(|&(_, max)| max >= self.hot_threshold))
    }
}

impl InstrView<'_> {
    fn is_ir(&self) -> bool {
        self.contents.kind.contains(Kind::IR)
    }

    /// An IR profile is shown either before or after inlining.
    #[inline]
    fn includes(&self, record: &RecordRef<'_>) -> bool {
        !self.is_ir() || record.is_context_sensitive() == self.options.context_sensitive
    }

    #[inline(always)]
    fn is_selected(&self, name: &[u8]) -> bool {
        self.options.all_functions || self.holds_searched_text(name)
    }

    fn holds_searched_text(&self, name: &[u8]) -> bool {
        let ShowOptions { function, spelling, .. } = self.options;
        let as_printed = || *spelling == Spelling::Demangled && spelling.of(name).contains_str(function);
        !function.is_empty() && (name.contains_str(function) || as_printed())
    }

    #[inline(always)]
    fn role(&self, record: &RecordRef<'_>) -> RecordRole {
        let options = self.options;
        let selected = self.is_selected(record.name);
        if !self.includes(record) {
            return RecordRole::Hidden;
        }
        let (role, is_shown) = if selected && options.as_text_profile {
            (RecordRole::Dumped, true)
        } else if options.covered {
            (RecordRole::Covered, record.counts().any(|count| count != 0))
        } else if record.is_pseudo() {
            (RecordRole::Detailed, selected)
        } else if options.value_cutoff != 0 && max_count(record) < options.value_cutoff {
            (RecordRole::BelowCutoff, options.list_below_cutoff)
        } else {
            (RecordRole::Detailed, selected && !options.list_below_cutoff)
        };
        if is_shown { role } else { RecordRole::Hidden }
    }

    /// The summary, with an entry for each of the needed cutoffs.
    fn summary(&self) -> Summary {
        let add_part = |mut builder: SummaryBuilder, part| {
            self.file.visit(part, |records| {
                for record in records.iter().filter(|record| self.includes(record)) {
                    builder.add(record);
                }
            });
            builder
        };
        self.stored.clone().unwrap_or_else(|| {
            let builders = (0..self.contents.parts()).into_par_iter().fold(SummaryBuilder::default, add_part);
            builders.reduce(SummaryBuilder::default, SummaryBuilder::combine).finish(&self.options.needed_cutoffs())
        })
    }

    fn ranking(&self, summary: &Summary) -> FunctionRanking {
        let options = self.options;
        let mut whole =
            FunctionRanking { hot_threshold: options.hot.threshold(&summary.cutoffs), ..FunctionRanking::default() };
        if options.ranks_functions() || options.value_cutoff != 0 {
            let hot_threshold = whole.hot_threshold;
            for mut part in self.file.in_parts(|records| self.rank_part(records, hot_threshold)) {
                whole.below_cutoff += part.below_cutoff;
                whole.functions.append(&mut part.functions);
            }
            whole.functions.par_sort_by_key(|&(_, max)| Reverse(max));
        }
        whole
    }

    fn rank_part(&self, records: &[RecordRef<'_>], hot_threshold: u64) -> FunctionRanking {
        let options = self.options;
        let counted = records.iter().filter(|record| self.includes(record) && !record.is_pseudo());
        let mut ranked: Vec<_> = counted.map(|record| (Reverse(max_count(record)), record.name)).collect();
        let all = ranked.len();
        ranked.retain(|&(Reverse(max), _)| max >= options.value_cutoff);
        let below_cutoff = (all - ranked.len()) as u64;
        if options.list_below_cutoff || !options.ranks_functions() {
            ranked.clear();
        }
        ranked.sort_by_key(|&(max, _)| max);
        let hot = ranked.partition_point(|&(Reverse(max), _)| options.hot_functions && max >= hot_threshold);
        let kept = ranked.iter().take(hot.max(options.top)).map(|&(Reverse(max), name)| (name.to_vec(), max));
        FunctionRanking { below_cutoff, functions: kept.collect(), hot_threshold }
    }

    /// The part and index of the first record that has a role for which `wanted` holds.
    fn first_with(&self, wanted: impl Fn(RecordRole) -> bool + Sync) -> Option<(usize, usize)> {
        let find = |records: &[RecordRef<'_>]| records.iter().position(|record| wanted(self.role(record)));
        (0..self.listed_parts()).into_par_iter().find_map_first(|part| Some((part, self.file.visit(part, find)?)))
    }

    /// The number of parts that may have records with a role.
    fn listed_parts(&self) -> usize {
        let lists_any = self.has_selection || self.options.covered || self.options.list_below_cutoff;
        if lists_any { self.contents.parts() } else { 0 }
    }
}

#[inline]
fn max_count(record: &RecordRef<'_>) -> u64 {
    record.counts().max().unwrap_or(0)
}
