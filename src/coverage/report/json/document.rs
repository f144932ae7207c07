//! The whole export. It can be gigabytes long, so it is written in small pieces, each of which is rendered on its own.

use std::io::Write;

use hashbrown::HashMap;

use super::values::{DecisionWriter, JsonVersion, signed, write_branches, write_region, write_segment, write_summary};
use crate::coverage::count::Count;
use crate::coverage::files::SourceFile;
use crate::coverage::instance::{CountedBranch, CountedRegion, Expansion, Instance, PathId};
use crate::coverage::mapping::{Counter, Position, Region, RegionKind, Span};
use crate::coverage::model::{DecisionSite, FunctionModel};
use crate::coverage::report::options::ExportOptions;
use crate::coverage::report::scope::Report;
use crate::coverage::unite;
use crate::diagnostic::Result;
use crate::system::write_in_order;
use crate::text::{JsonString, put, put_separated};

/// About how many regions a piece holds, which is enough to outweigh handing it to a thread.
const REGIONS_IN_A_PIECE: usize = 4096;
/// The name and the paths of a function take about as much text as this number of regions.
const WEIGHT_OF_NAMES: usize = 8;

enum JsonPiece<'a> {
    Text(&'static str),
    /// A file's object up to its list of expansions.
    FileStart(SourceFile<'a>),
    Expansions(&'a [Expansion<'a>]),
    /// The rest of a file's object.
    FileEnd(SourceFile<'a>),
    /// The instances with these indices.
    Functions(&'a [u32]),
    /// A function that is known only from a tracefile, or from the text of its source.
    OtherFunction(SourceFile<'a>, &'a FunctionModel),
}

impl JsonPiece<'_> {
    fn needs_comma_after(&self, previous: &Self) -> bool {
        matches!(
            (previous, self),
            (Self::FileEnd(_), Self::FileStart(_))
                | (Self::Expansions(_), Self::Expansions(_))
                | (Self::Functions(_) | Self::OtherFunction(..), Self::Functions(_) | Self::OtherFunction(..))
        )
    }
}

/// Cuts `items` into slices that each weigh about as much as a piece should.
fn in_pieces<T>(items: &[T], weight: impl Fn(&T) -> usize) -> impl Iterator<Item = &[T]> {
    let mut so_far = 0;
    items.split_inclusive(move |item| {
        so_far += weight(item) + WEIGHT_OF_NAMES;
        let is_full = so_far >= REGIONS_IN_A_PIECE;
        if is_full {
            so_far = 0;
        }
        is_full
    })
}

impl Report<'_> {
    /// Writes LLVM's JSON. Files are in order of their paths, and functions in that of the objects.
    pub fn write_json(&self, options: &ExportOptions, out: &mut dyn Write) -> Result<()> {
        let version = JsonVersion::of(options.release);
        let lists_unexecuted_vectors = options.unexecuted_vectors;
        let decisions = DecisionWriter { tables: &self.coverage.tables, version, lists_unexecuted_vectors };
        let writer = JsonWriter { report: self, options, decisions };
        let mut files = self.files.clone();
        files.sort_by_key(|file| file.path());
        let expansions: Vec<_> =
            files.iter().map(|it| if writer.lists_expansions() { it.expansions() } else { Vec::new() }).collect();
        let lists_functions = !options.summary_only && !options.skip_functions;
        let instances = if lists_functions { self.exported_instances() } else { Vec::new() };

        let mut pieces = vec![JsonPiece::Text("{\"data\":[{\"files\":[")];
        let weight = |it: &Expansion<'_>| if self.is_exact() { 0 } else { it.instance.mapping().regions.len() };
        for (&file, expansions) in files.iter().zip(&expansions) {
            pieces.push(JsonPiece::FileStart(file));
            pieces.extend(in_pieces(expansions, weight).map(JsonPiece::Expansions));
            pieces.push(JsonPiece::FileEnd(file));
        }
        if lists_functions {
            pieces.push(JsonPiece::Text("],\"functions\":["));
            let weight = |&index: &u32| self.coverage.instance(index).mapping().regions.len();
            pieces.extend(in_pieces(&instances, weight).map(JsonPiece::Functions));
            for &file in &files {
                let others = file.model().functions.iter().filter(|function| function.instances.is_empty());
                pieces.extend(others.map(|function| JsonPiece::OtherFunction(file, function)));
            }
        }
        write_in_order(out, pieces.len(), |index, out| {
            if index > 0 && pieces[index].needs_comma_after(&pieces[index - 1]) {
                put!(out, ",");
            }
            writer.write_piece(out, &pieces[index]);
        })?;
        let mut end = b"],\"totals\":".to_vec();
        write_summary(&mut end, &self.totals(), version);
        put!(end, "}],\"type\":\"llvm.coverage.json.export\",\"version\":\"", version.number(), "\"}");
        Ok(out.write_all(&end)?)
    }

    /// `llvm-cov` lists the functions of all the objects, whichever files the report is about.
    fn exported_instances(&self) -> Vec<u32> {
        if !self.is_exact() {
            return (0..self.coverage.instances.len() as u32).filter(|&index| self.coverage.keeps(index)).collect();
        }
        let mut indices: Vec<_> = self.sorted_files().into_iter().flat_map(SourceFile::own_instance_indices).collect();
        indices.sort_unstable();
        indices
    }
}

struct JsonWriter<'a> {
    report: &'a Report<'a>,
    options: &'a ExportOptions,
    decisions: DecisionWriter<'a>,
}

impl JsonWriter<'_> {
    fn lists_expansions(&self) -> bool {
        !self.options.summary_only && !self.options.skip_expansions
    }

    fn write_piece(&self, out: &mut Vec<u8>, piece: &JsonPiece<'_>) {
        match *piece {
            JsonPiece::Text(text) => put!(out, text),
            JsonPiece::FileStart(file) => self.write_file_start(out, file),
            JsonPiece::Expansions(expansions) => {
                put_separated(out, expansions, ",", |out, it| self.write_expansion(out, it))
            }
            JsonPiece::OtherFunction(file, function) => self.write_other_function(out, file, function),
            JsonPiece::FileEnd(file) => self.write_file_end(out, file),
            JsonPiece::Functions(indices) => put_separated(out, indices, ",", |out, &index| {
                self.write_function(out, self.report.coverage.instance(index));
            }),
        }
    }

    fn write_file_start(&self, out: &mut Vec<u8>, file: SourceFile<'_>) {
        put!(out, "{");
        if !self.options.summary_only {
            write_branches(out, file.written_branches());
            put!(out, if self.lists_expansions() { ",\"expansions\":[" } else { "," });
        }
    }

    fn write_file_end(&self, out: &mut Vec<u8>, file: SourceFile<'_>) {
        put!(out, if self.lists_expansions() { "]," } else { "" }, "\"filename\":", JsonString(file.path()));
        if !self.options.summary_only {
            self.decisions.write_all(out, file.listed_decisions());
            let mut segments = file.segments();
            if self.report.is_exact() {
                segments = unite::agreeing_with_lines(&segments, &file.model().lines);
            }
            put!(out, ",\"segments\":[");
            put_separated(out, segments, ",", write_segment);
            put!(out, "]");
        }
        put!(out, ",\"summary\":");
        write_summary(out, &file.summary(), self.decisions.version);
        put!(out, "}");
    }

    fn write_function(&self, out: &mut Vec<u8>, instance: Instance<'_>) {
        let source = &self.report.coverage.sources[instance.paths()[0] as usize];
        let is_counted = |file_id: u32, span: Span| file_id != 0 || !source.excluded_lines.contains(span.start.line);
        let has_branches = |file_id: u32, span: Span| file_id != 0 || source.counts_branches_on(span.start.line);
        put!(out, "{");
        write_branches(
            out,
            instance.branches().filter(|branch| branch.is_live() && has_branches(branch.file_id, branch.span)),
        );
        put!(out, ",\"count\":", signed(instance.calls()));
        self.write_paths(out, instance.paths().iter().copied());
        self.decisions.write_all(
            out,
            DecisionSite::all_of(instance)
                .filter(|site| has_branches(site.decision(instance.tables).file_id, site.anchor)),
        );
        put!(out, ",\"name\":", JsonString(&self.options.names.in_text(instance.name())), ",\"regions\":[");
        let regions = instance.regions().filter(|it| is_counted(it.region.file_id, it.region.span));
        put_separated(out, regions, ",", |out, CountedRegion { region, count }| write_region(out, region, count));
        put!(out, "]}");
    }

    /// Writes a function that has no instance. It gets one region, because readers take a function's place from that.
    fn write_other_function(&self, out: &mut Vec<u8>, file: SourceFile<'_>, function: &FunctionModel) {
        put!(out, "{\"branches\":[],\"count\":", signed(function.calls));
        self.write_paths(out, [file.id].into_iter());
        self.decisions.write_all(out, []);
        put!(out, ",\"name\":", JsonString(&self.options.names.in_text(&function.name)), ",\"regions\":[");
        let last_line = function.lines.end().map_or(function.start.line, |end| end - 1);
        let span = Span { start: function.start, end: Position { line: last_line, column: Position::END_OF_LINE } };
        let region = Region { span, kind: RegionKind::Code, file_id: 0, expanded_id: 0, counter: Counter::Zero };
        write_region(out, &region, Count::exactly(function.calls));
        put!(out, "]}");
    }

    /// Writes the use of a macro. `llvm-cov` repeats all the paths and regions of the function for each use, which
    /// grows with the square of their number. Under exact rules a use lists only its own, so its file ids are
    /// renumbered.
    fn write_expansion(&self, out: &mut Vec<u8>, expansion: &Expansion<'_>) {
        let instance = expansion.instance;
        let mut file_ids: Vec<u32> = Vec::new();
        let mut first_target = 0;
        if self.report.is_exact() {
            file_ids.push(expansion.site.region.file_id);
            first_target = 1;
            let mut pending = vec![*expansion];
            while let Some(next) = pending.pop() {
                file_ids.push(next.expanded_id());
                pending.extend(next.inner());
            }
        } else {
            file_ids.extend(0..instance.paths().len() as u32);
        }
        let new_ids: HashMap<u32, u32> = file_ids.iter().copied().zip(0..).filter(|(old, new)| old != new).collect();
        let new_id = |old: u32| new_ids.get(&old).copied().unwrap_or(old);
        let write_renumbered = |out: &mut Vec<u8>, CountedRegion { region, count }: CountedRegion<'_>| {
            let expanded_id = if region.expanded_id == 0 { 0 } else { new_id(region.expanded_id) };
            write_region(out, &Region { file_id: new_id(region.file_id), expanded_id, ..*region }, count);
        };

        let mut branches = Vec::new();
        expansion.visit_branches(&mut Vec::new(), &mut |_, branch| {
            branches.push(CountedBranch { file_id: new_id(branch.file_id), ..branch });
        });
        put!(out, "{");
        write_branches(out, branches.into_iter().filter(CountedBranch::is_live));
        self.write_paths(out, file_ids.iter().map(|&id| instance.paths()[id as usize]));
        put!(out, ",\"source_region\":");
        write_renumbered(out, expansion.site);
        put!(out, ",\"target_regions\":[");
        put_separated(
            out,
            file_ids[first_target..].iter().flat_map(|&id| instance.regions_in(id)),
            ",",
            write_renumbered,
        );
        put!(out, "]}");
    }

    fn write_paths(&self, out: &mut Vec<u8>, paths: impl Iterator<Item = PathId>) {
        put!(out, ",\"filenames\":[");
        put_separated(out, paths, ",", |out, id| put!(out, JsonString(self.report.coverage.file(id).path())));
        put!(out, "]");
    }
}
