//! An instrumentation profile in the words of llvm-profdata.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Mutex;

use super::{InstrView, RecordRole, max_count};
use crate::codec::vector::Word;
use crate::diagnostic::Result;
use crate::inspect::show::summary::{SummaryTotals, push_cutoffs, push_totals};
use crate::instr::{Encoding, Kind, PSEUDO_HOT, RecordRef, Summary, ValueEntry, ValueKind, push_text_record};
use crate::system::{into_inner, lock, write_in_order};
use crate::text::{Hex, Percent, push_decimal_list, put};

/// The kinds of site in printing order, with the titles of their values and of their statistics.
const SITE_TITLES: [(ValueKind, &str, &str); 3] = [
    (ValueKind::CallTarget, "Indirect Target", "indirect call sites"),
    (ValueKind::Vtable, "VTable", "vtable"),
    (ValueKind::MemopSize, "Memory Intrinsic Size", "memory intrinsic calls sizes"),
];

/// What was printed in detail.
#[derive(Default)]
struct ShownTotals {
    functions: u64,
    /// For each kind, how many sites have each number of values.
    sites: [BTreeMap<usize, usize>; 3],
}

impl ShownTotals {
    fn add(&mut self, other: Self) {
        self.functions += other.functions;
        for (ours, theirs) in self.sites.iter_mut().zip(other.sites) {
            for (values, sites) in theirs {
                *ours.entry(values).or_default() += sites;
            }
        }
    }
}

pub(super) fn print(view: &InstrView<'_>, out: &mut dyn Write) -> Result<()> {
    let options = view.options;
    if options.as_text_profile && view.is_ir() {
        writeln!(out, ":ir")?;
    } else if !options.as_text_profile && options.list_below_cutoff {
        writeln!(out, "The list of functions with the maximum counter less than {}:", options.value_cutoff)?;
    }
    let shown = view.print_records(out)?;
    if !options.as_text_profile && !options.covered {
        let text = &mut Vec::new();
        view.push_summary(text, &shown);
        view.push_sections(text);
        out.write_all(text)?;
    }
    Ok(())
}

impl InstrView<'_> {
    fn print_records(&self, out: &mut dyn Write) -> Result<ShownTotals> {
        let has_details = self.options.selects_functions() && !self.options.as_text_profile;
        let first = has_details.then(|| self.first_with(|role| role == RecordRole::Detailed)).flatten();
        let all_shown = Mutex::new(ShownTotals::default());
        write_in_order(out, self.listed_parts(), |part, out| {
            let mut shown = ShownTotals::default();
            self.file.visit(part, |records| {
                for (index, record) in records.iter().enumerate() {
                    if first == Some((part, index)) {
                        put!(out, "Counters:\n");
                    }
                    self.push_record(out, record, &mut shown);
                }
            });
            lock(&all_shown).add(shown);
        })?;
        Ok(into_inner(all_shown))
    }

    #[inline]
    fn push_record(&self, out: &mut Vec<u8>, record: &RecordRef<'_>, shown: &mut ShownTotals) {
        let name = || self.options.spelling.of(record.name);
        match self.role(record) {
            RecordRole::Hidden => {}
            RecordRole::Dumped => push_text_record(out, record, None, &|hash| self.symbols.get(hash)),
            RecordRole::Covered => put!(out, name(), "\n"),
            RecordRole::BelowCutoff => {
                let sum = record.counts().fold(0, u64::wrapping_add);
                put!(out, "  ", name(), ": (Max = ", max_count(record), " Sum = ", sum, ")\n");
            }
            RecordRole::Detailed => {
                shown.functions += 1;
                put!(out, "  ", name(), ":\n    Hash: ", Hex(record.hash), "\n    Counters: ", record.counters.len());
                match record.counts().next() {
                    Some(PSEUDO_HOT) => put!(out, "    <PseudoHot>\n"),
                    _ if record.is_pseudo() => put!(out, "    <PseudoWarm>\n"),
                    _ => self.push_details(out, record, shown),
                }
            }
        }
    }

    #[inline]
    fn push_details(&self, out: &mut Vec<u8>, record: &RecordRef<'_>, shown: &mut ShownTotals) {
        let options = self.options;
        let mut counts = record.counters;
        put!(out, "\n");
        if !self.is_ir() {
            put!(out, "    Function count: ", counts.split_off_first().map_or(0, |first| first.get()), "\n");
        }
        let shows_sites = options.call_targets || options.vtables || options.memop_sizes;
        if shows_sites {
            self.push_site_counts(out, record);
        }
        if options.counts {
            put!(out, "    Block counts: [");
            push_counts(out, counts);
            put!(out, "]\n");
        }
        if shows_sites {
            self.push_sites(out, record, shown);
        }
    }

    fn has_section(&self, record: &RecordRef<'_>, kind: ValueKind) -> bool {
        self.options.shows_sites(kind) && (kind != ValueKind::MemopSize || record.sites(kind).len() != 0)
    }

    fn push_site_counts(&self, out: &mut Vec<u8>, record: &RecordRef<'_>) {
        for (kind, title) in [
            (ValueKind::CallTarget, "    Indirect Call Site Count: "),
            (ValueKind::Vtable, "    Number of instrumented vtables: "),
            (ValueKind::MemopSize, "    Number of Memory Intrinsics Calls: "),
        ] {
            if self.has_section(record, kind) {
                put!(out, title, record.sites(kind).len(), "\n");
            }
        }
    }

    fn push_sites(&self, out: &mut Vec<u8>, record: &RecordRef<'_>, shown: &mut ShownTotals) {
        for (kind, title, _) in SITE_TITLES.into_iter().filter(|&(kind, ..)| self.has_section(record, kind)) {
            put!(out, "    ", title, " Results:\n");
            for (index, site) in record.sites(kind).enumerate() {
                *shown.sites[kind as usize].entry(site.len()).or_default() += 1;
                self.push_site(out, kind, index, site);
            }
        }
    }

    fn push_site(&self, out: &mut Vec<u8>, kind: ValueKind, index: usize, site: &[ValueEntry]) {
        let sum = site.iter().fold(0u64, |sum, entry| sum.wrapping_add(entry.count)).max(1);
        for entry in site {
            put!(out, format_args!("\t[ {index:2}, "));
            match kind {
                ValueKind::MemopSize => put!(out, format_args!("{:4}", entry.value)),
                _ => put!(out, self.name_of(entry.value)),
            }
            let percent = Percent(entry.count as f64 * 100.0 / sum as f64, 2);
            put!(out, format_args!(", {:10} ] (", entry.count.cast_signed()), percent, ")\n");
        }
    }

    fn name_of(&self, hash: u64) -> Cow<'_, [u8]> {
        self.options.spelling.of(self.symbols.get(hash).unwrap_or_default())
    }

    fn push_summary(&self, out: &mut Vec<u8>, shown: &ShownTotals) {
        let options = self.options;
        let summary = self.summary();
        let flag = |flag| u64::from(self.contents.kind.contains(flag));
        if self.is_ir() {
            put!(out, "Instrumentation level: IR  entry_first = ", flag(Kind::ENTRY_FIRST));
            put!(out, "  instrument_loop_entries = ", flag(Kind::LOOP_ENTRIES), "\n");
        } else {
            put!(out, "Instrumentation level: Front-end\n");
        }
        if options.selects_functions() {
            put!(out, "Functions shown: ", shown.functions, "\n");
        }
        push_totals(out, SummaryTotals::from(&summary));
        self.push_ranking(out, &summary);
        for (kind, _, title) in SITE_TITLES {
            if shown.functions != 0 && options.shows_sites(kind) {
                push_site_statistics(out, title, &shown.sites[kind as usize]);
            }
        }
        if options.detailed_summary {
            push_cutoffs(out, summary.counters, summary.cutoffs.iter().take(options.listed_cutoffs().len()));
        }
    }

    fn push_ranking(&self, out: &mut Vec<u8>, summary: &Summary) {
        let options = self.options;
        let ranking = self.ranking(summary);
        if options.value_cutoff != 0 {
            let others = summary.functions.saturating_sub(ranking.below_cutoff);
            for (relation, count) in [("<", ranking.below_cutoff), (">=", others)] {
                put!(out, "Number of functions with maximum count (", relation, " ", options.value_cutoff, "): ");
                put!(out, count, "\n");
            }
        }
        if options.top != 0 {
            put!(out, "Top ", options.top, " functions with the largest internal block counts: \n");
            for (name, max) in ranking.top(options.top) {
                put!(out, "  ", options.spelling.of(name), ", max count = ", *max, "\n");
            }
        }
        if options.hot_functions {
            put!(out, "# Hot count threshold: ", ranking.hot_threshold, "\n");
            for (name, _) in ranking.hot().iter() {
                put!(out, options.spelling.of(name), "\n");
            }
        }
    }

    /// What the file holds beside its records.
    fn push_sections(&self, out: &mut Vec<u8>) {
        let options = self.options;
        let contents = self.contents;
        let is_indexed = matches!(contents.encoding, Encoding::Indexed(_));
        if options.binary_ids && (is_indexed || !contents.binary_ids.is_empty()) {
            put!(out, "Binary IDs: \n");
            for id in &contents.binary_ids {
                put!(out, hex::encode(id), "\n");
            }
        }
        if options.version {
            let version = if is_indexed { u64::from(contents.version_word as u32) } else { contents.version_word };
            put!(out, "Profile version: ", version, "\n");
        }
        if options.traces {
            let traces = &contents.traces;
            put!(out, "Temporal Profile Traces (samples=", traces.traces.len(), " seen=", traces.stream_size, "):\n");
            for (index, trace) in traces.traces.iter().enumerate() {
                put!(out, "  Temporal Profile Trace ", index, " (weight=", trace.weight);
                put!(out, " count=", trace.functions.len(), "):\n");
                for &hash in &trace.functions {
                    put!(out, "    ", self.name_of(hash), "\n");
                }
            }
        }
    }
}

/// Appends a list of counts, with a fast path for all zeros, since most functions never ran.
#[inline]
fn push_counts(out: &mut Vec<u8>, counts: &[Word]) {
    static ZEROS: [[u8; 3]; 256] = [*b", 0"; 256];
    let are_zero = counts.iter().fold(0, |bits, count| bits | count.get()) == 0;
    if are_zero && (1..=ZEROS.len()).contains(&counts.len()) {
        put!(out, &ZEROS[..counts.len()].as_flattened()[", ".len()..]);
    } else {
        push_decimal_list(out, counts);
    }
}

fn push_site_statistics(out: &mut Vec<u8>, title: &str, sites: &BTreeMap<usize, usize>) {
    let with_values = || sites.range(1..);
    put!(out, "Statistics for ", title, " profile:\n  Total number of sites: ", sites.values().sum::<usize>());
    put!(out, "\n  Total number of sites with values: ", with_values().map(|(_, sites)| sites).sum::<usize>());
    let values: usize = with_values().map(|(values, sites)| values * sites).sum();
    put!(out, "\n  Total number of profiled values: ", values, "\n  Value sites histogram:\n\tNumTargets, SiteCount\n");
    for (&values, &sites) in with_values() {
        put!(out, "\t", values, ", ", sites, "\n");
    }
}
