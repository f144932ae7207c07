//! The tables of `llvm-cov report`: a row for each file, or for each function of some files.

use std::borrow::Cow;
use std::io::Write;
use std::ops::RangeInclusive;

use super::change_table::{NAME_WIDTH, write_change_table};
use super::figures::{LineList, ShareChange};
use super::options::DisplayOptions;
use super::scope::Report;
use crate::coverage::files::SourceFile;
use crate::coverage::instance::Instance;
use crate::coverage::lines::LineCounts;
use crate::coverage::summary::{CoverageSummary, Measure, Ratio};
use crate::coverage::{llvm_cov, path};
use crate::diagnostic::Result;
use crate::text::{Color, Percent, TableCell, TableColumn, TextTable, put};

/// The three columns of one measure: how many there are, how many were missed, and the share that ran.
struct MeasureColumns {
    measure: Measure,
    headings: [&'static str; 3],
    widths: [usize; 3],
    /// The measures whose colours `llvm-cov` gives the last two columns. Several have that of the lines.
    colored_by: [Option<Measure>; 2],
}

pub(super) struct SummaryRow<'a> {
    pub name: Cow<'a, [u8]>,
    pub summary: CoverageSummary,
    /// Its lines in the report's baseline, unless that lacks it.
    pub before: Option<Ratio>,
    /// The lines that never ran, if the options ask for them.
    pub missed: Vec<RangeInclusive<u32>>,
}

impl<'a> SummaryRow<'a> {
    fn new(name: impl Into<Cow<'a, [u8]>>, summary: CoverageSummary) -> Self {
        Self { name: name.into(), summary, before: None, missed: Vec::new() }
    }
}

/// Prints tables of one kind. As in `llvm-cov`, the first column only ever grows, from one table to the next.
pub(super) struct SummaryTables<'a> {
    report: &'a Report<'a>,
    options: &'a DisplayOptions,
    columns: Vec<MeasureColumns>,
    name_width: usize,
    /// Whether a measure with nothing to cover prints as `-`, and not as `0.00%`.
    has_empty_sign: bool,
    has_baseline: bool,
}

impl<'a> SummaryTables<'a> {
    pub fn of_files(report: &'a Report<'a>, options: &'a DisplayOptions) -> Self {
        let mut columns = Vec::new();
        let mut add = |is_shown, measure, headings, widths, colored_by| {
            if is_shown {
                columns.push(MeasureColumns { measure, headings, widths, colored_by });
            }
        };
        let usual = [12, 18, 10];
        let by_lines = [Some(Measure::Lines); 2];
        add(
            options.region_summary,
            Measure::Regions,
            ["Regions", "Missed Regions", "Cover"],
            usual,
            [Some(Measure::Regions); 2],
        );
        let headings = ["Functions", "Missed Functions", "Executed"];
        add(options.function_summary, Measure::Functions, headings, usual, [None, Some(Measure::Functions)]);
        let headings = ["Instantiations", "Missed Insts.", "Executed"];
        add(
            options.instantiation_summary,
            Measure::Instantiations,
            headings,
            [16, 16, 10],
            [None, Some(Measure::Instantiations)],
        );
        add(true, Measure::Lines, ["Lines", "Missed Lines", "Cover"], usual, by_lines);
        add(options.branch_summary, Measure::Branches, ["Branches", "Missed Branches", "Cover"], usual, by_lines);
        add(
            options.mcdc_summary,
            Measure::Mcdc,
            ["MC/DC Conditions", "Missed Conditions", "Cover"],
            [20, 21, 10],
            by_lines,
        );
        Self {
            report,
            options,
            columns,
            name_width: NAME_WIDTH,
            has_empty_sign: true,
            has_baseline: report.baseline.is_some(),
        }
    }

    fn of_functions(report: &'a Report<'a>, options: &'a DisplayOptions) -> Self {
        let columns_of = |measure, heading, width, missed_colored_by| MeasureColumns {
            measure,
            headings: [heading, "Miss", "Cover"],
            widths: [width, 8, 8],
            colored_by: [Some(missed_colored_by), Some(measure)],
        };
        let mut columns = vec![
            columns_of(Measure::Regions, "Regions", 10, Measure::Regions),
            columns_of(Measure::Lines, "Lines", 10, Measure::Lines),
        ];
        if options.branch_summary {
            columns.push(columns_of(Measure::Branches, "Branches", 10, Measure::Lines));
        }
        if options.mcdc_summary {
            columns.push(columns_of(Measure::Mcdc, "MC/DC Conditions", 20, Measure::Lines));
        }
        Self { report, options, columns, name_width: NAME_WIDTH, has_empty_sign: false, has_baseline: false }
    }

    /// A table of files. Those without functions come last, or are left out of a report on chosen functions.
    pub fn write_files(
        &mut self,
        out: &mut Vec<u8>,
        rows: &[SummaryRow<'_>],
        total_name: &[u8],
        total_before: Option<Ratio>,
    ) {
        let mut table = self.start("Filename", rows);
        let (with_functions, without): (Vec<_>, Vec<_>) =
            rows.iter().partition(|row| row.summary.known(Measure::Functions) != Some(Ratio::default()));
        for row in with_functions {
            table.push(self.cells(&path::tidied(&row.name), row));
        }
        if !without.is_empty() && !self.report.has_function_filter() {
            table.push_remark("\nFiles which contain no functions:");
            for row in without {
                table.push(self.cells(&path::tidied(&row.name), row));
            }
        }
        table.push_rule();
        let total = SummaryRow {
            before: total_before,
            ..SummaryRow::new(total_name, rows.iter().map(|row| row.summary).sum())
        };
        table.push(self.cells(&path::tidied(total_name), &total));
        put!(out, &table);
    }

    fn start(&mut self, first_heading: &'static str, rows: &[SummaryRow<'_>]) -> TextTable<'static> {
        self.name_width = rows.iter().map(|row| row.name.len()).fold(self.name_width, usize::max);
        let mut columns = vec![TableColumn::left(first_heading).fixed(self.name_width)];
        for (heading, width) in self.columns.iter().flat_map(|it| it.headings.into_iter().zip(it.widths)) {
            columns.push(TableColumn::right(heading).fixed(width));
        }
        columns.extend(self.has_baseline.then(|| TableColumn::right("Line Change").fixed(14)));
        columns.extend(self.options.missed_lines.then(|| TableColumn::left("  Not Run").fixed(9)));
        let mut table = TextTable::new(columns);
        table.push_rule();
        table
    }

    fn cells(&self, name: &[u8], SummaryRow { summary, before, missed, .. }: &SummaryRow<'_>) -> Vec<TableCell> {
        let mut cells = vec![TableCell::from(self.options.shown(name))];
        for &MeasureColumns { measure, colored_by, .. } in &self.columns {
            let Some(ratio) = summary.known(measure) else {
                cells.extend(["-"; 3].map(TableCell::from));
                continue;
            };
            let color_by = |other: Measure| color_of(if self.report.is_exact() { ratio } else { summary.of(other) });
            let [missed_color, share_color] = colored_by.map(|by| by.filter(|_| self.options.color).map(color_by));
            cells.push(ratio.total.into());
            cells.push(TableCell::colored(ratio.missed(), missed_color));
            if ratio.total == 0 && self.has_empty_sign {
                cells.push("-".into());
            } else {
                cells.push(TableCell::colored(Percent(self.report.shown_percent(ratio), 2), share_color));
            }
        }
        if self.has_baseline {
            let change = ShareChange { before: *before, now: summary.lines };
            let has_fallen = self.options.color && change.points().is_some_and(|points| points < 0.0);
            cells.push(TableCell::colored(change, has_fallen.then_some(Color::Red)));
        }
        if !missed.is_empty() {
            cells.push(("  ", LineList(missed)).into());
        }
        cells
    }
}

fn color_of(ratio: Ratio) -> Color {
    match ratio.percent() {
        _ if ratio.missed() == 0 => Color::Green,
        80.0.. => Color::Yellow,
        _ => Color::Red,
    }
}

impl Report<'_> {
    /// Writes a table with a row for each file.
    ///
    /// With a change, it is of the added lines of code. The table of all lines then follows only if there is a baseline.
    pub fn write_table(&self, options: &DisplayOptions, out: &mut dyn Write) -> Result<()> {
        let Some(added) = self.added_lines_of_files() else { return Ok(out.write_all(&self.file_table(options))?) };
        let mut text = Vec::new();
        write_change_table(&mut text, &added, options);
        if self.baseline.is_some() {
            put!(text, "\n", &self.file_table(options));
        }
        Ok(out.write_all(&text)?)
    }

    fn file_row<'r>(&self, file: SourceFile<'_>, name: &'r [u8], options: &DisplayOptions) -> SummaryRow<'r> {
        let lines = &file.model().lines;
        let missed = if options.missed_lines { lines.missed_stretches(lines) } else { Vec::new() };
        let before = self.baseline.and_then(|baseline| baseline.lines_of(file));
        SummaryRow { name: name.into(), summary: file.summary(), before, missed }
    }

    pub(super) fn file_table(&self, options: &DisplayOptions) -> Vec<u8> {
        let shared = match &self.files[..] {
            _ if self.coverage.selector.root().is_some() => 0,
            [] | [_] => 0,
            // For LLVM, all of the path is common to a file that is named twice.
            [first, rest @ ..] if rest.iter().all(|file| file.id == first.id) => first.path().len(),
            files => path::common_folder_length(files.iter().map(|file| file.path())),
        };
        let rows = self.files.iter().map(|file| self.file_row(*file, &file.path()[shared..], options));
        let mut text = Vec::new();
        SummaryTables::of_files(self, options).write_files(
            &mut text,
            &rows.collect::<Vec<_>>(),
            b"TOTAL",
            self.baseline.map(|it| it.lines()),
        );
        text
    }

    /// Writes a table for each file, with a row for each function.
    pub fn write_function_tables(&self, options: &DisplayOptions, out: &mut dyn Write) -> Result<()> {
        let mut tables = SummaryTables::of_functions(self, options);
        for (index, &file) in self.files.iter().enumerate() {
            let rows = self.function_rows(file, options);
            let mut table = tables.start("Name", &rows);
            for row in &rows {
                table.push(tables.cells(&row.name, row));
            }
            if !rows.is_empty() {
                // A line that two functions share counts once in the file.
                let total = if self.is_exact() { file.summary() } else { rows.iter().map(|row| row.summary).sum() };
                table.push_rule();
                table.push(tables.cells(b"TOTAL", &SummaryRow::new(&b"TOTAL"[..], total)));
            }
            let mut text = Vec::new();
            put!(text, if index == 0 { "File '" } else { "\nFile '" }, options.shown(file.path()), "':\n", &table);
            out.write_all(&text)?;
        }
        Ok(())
    }

    /// `llvm-cov` has a row for each instance.
    fn function_rows<'r>(&self, file: SourceFile<'r>, options: &'r DisplayOptions) -> Vec<SummaryRow<'r>> {
        let row = |name, summary, lines: &LineCounts| {
            let missed = if options.missed_lines { lines.missed_stretches(&file.model().lines) } else { Vec::new() };
            SummaryRow { missed, ..SummaryRow::new(options.names.in_text(name), summary) }
        };
        if self.is_exact() {
            file.model()
                .functions
                .iter()
                .map(|function| row(&function.name, function.summary, &function.lines))
                .collect()
        } else {
            let lines_of =
                |instance: Instance<'_>| self.coverage.body_lines(instance, instance.mapping().main_id.unwrap_or(0));
            file.own_instances().map(|it| row(it.name(), llvm_cov::summary_of(it), &lines_of(it))).collect()
        }
    }
}
