//! The tables of `llvm-cov report`: a row for each file, or for each function of some files.

use std::borrow::Cow;
use std::io::Write;

use super::options::DisplayOptions;
use super::scope::Report;
use crate::coverage::files::SourceFile;
use crate::coverage::summary::{CoverageSummary, Ratio};
use crate::coverage::{llvm_cov, path};
use crate::diagnostic::Result;
use crate::text::{Color, Percent, TableCell, TableColumn, TextTable, put};

/// The least width of the first column.
pub(super) const NAME_WIDTH: usize = 25;

type MeasureOf = fn(&CoverageSummary) -> Ratio;

const LINES: MeasureOf = |summary| summary.lines;
const REGIONS: MeasureOf = |summary| summary.regions;
const FUNCTIONS: MeasureOf = |summary| summary.functions;
const INSTANTIATIONS: MeasureOf = |summary| summary.instantiations;
const BRANCHES: MeasureOf = |summary| summary.branches;
const MCDC: MeasureOf = |summary| summary.mcdc;

/// The three columns of one measure: how many there are, how many were missed, and the share that ran.
struct MeasureColumns {
    measure: MeasureOf,
    headings: [&'static str; 3],
    widths: [usize; 3],
    /// The measures whose colours `llvm-cov` gives the last two columns. Several have that of the lines.
    colored_by: [Option<MeasureOf>; 2],
}

pub(super) struct SummaryRow<'a> {
    pub name: Cow<'a, [u8]>,
    pub summary: CoverageSummary,
}

/// Prints tables of one kind. As in `llvm-cov`, the first column only ever grows, from one table to the next.
pub(super) struct SummaryTables<'a> {
    report: &'a Report<'a>,
    options: &'a DisplayOptions,
    columns: Vec<MeasureColumns>,
    name_width: usize,
    /// Whether the share of nothing is `-`, and not `0.00%`.
    has_empty_sign: bool,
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
        let by_lines = [Some(LINES); 2];
        add(options.region_summary, REGIONS, ["Regions", "Missed Regions", "Cover"], usual, [Some(REGIONS); 2]);
        let headings = ["Functions", "Missed Functions", "Executed"];
        add(options.function_summary, FUNCTIONS, headings, usual, [None, Some(FUNCTIONS)]);
        let headings = ["Instantiations", "Missed Insts.", "Executed"];
        add(options.instantiation_summary, INSTANTIATIONS, headings, [16, 16, 10], [None, Some(INSTANTIATIONS)]);
        add(true, LINES, ["Lines", "Missed Lines", "Cover"], usual, by_lines);
        add(options.branch_summary, BRANCHES, ["Branches", "Missed Branches", "Cover"], usual, by_lines);
        add(options.mcdc_summary, MCDC, ["MC/DC Conditions", "Missed Conditions", "Cover"], [20, 21, 10], by_lines);
        Self { report, options, columns, name_width: NAME_WIDTH, has_empty_sign: true }
    }

    fn of_functions(report: &'a Report<'a>, options: &'a DisplayOptions) -> Self {
        let columns_of = |measure, heading, width, missed_colored_by| MeasureColumns {
            measure,
            headings: [heading, "Miss", "Cover"],
            widths: [width, 8, 8],
            colored_by: [Some(missed_colored_by), Some(measure)],
        };
        let mut columns = vec![columns_of(REGIONS, "Regions", 10, REGIONS), columns_of(LINES, "Lines", 10, LINES)];
        if options.branch_summary {
            columns.push(columns_of(BRANCHES, "Branches", 10, LINES));
        }
        if options.mcdc_summary {
            columns.push(columns_of(MCDC, "MC/DC Conditions", 20, LINES));
        }
        Self { report, options, columns, name_width: NAME_WIDTH, has_empty_sign: false }
    }

    /// A table of files. Those without functions come last, or are left out of a report on chosen functions.
    pub fn write_files(&mut self, out: &mut Vec<u8>, rows: &[SummaryRow<'_>], total_name: &[u8]) {
        let mut table = self.start("Filename", rows);
        let (with_functions, without): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.summary.functions.total > 0);
        for row in with_functions {
            table.push(self.cells(&path::tidied(&row.name), &row.summary));
        }
        if !without.is_empty() && !self.report.has_function_filter() {
            table.push_remark("\nFiles which contain no functions:");
            for row in without {
                table.push(self.cells(&path::tidied(&row.name), &row.summary));
            }
        }
        table.push_rule();
        table.push(self.cells(&path::tidied(total_name), &rows.iter().map(|row| row.summary).sum()));
        put!(out, &table);
    }

    fn start(&mut self, first_heading: &'static str, rows: &[SummaryRow<'_>]) -> TextTable<'static> {
        self.name_width = rows.iter().map(|row| row.name.len()).fold(self.name_width, usize::max);
        let mut columns = vec![TableColumn::left(first_heading).fixed(self.name_width)];
        for (heading, width) in self.columns.iter().flat_map(|it| it.headings.into_iter().zip(it.widths)) {
            columns.push(TableColumn::right(heading).fixed(width));
        }
        let mut table = TextTable::new(columns);
        table.push_rule();
        table
    }

    fn cells(&self, name: &[u8], summary: &CoverageSummary) -> Vec<TableCell> {
        let mut cells = vec![TableCell::from(self.options.shown(name))];
        for &MeasureColumns { measure, colored_by, .. } in &self.columns {
            let ratio = measure(summary);
            let color_by = |other: MeasureOf| color_of(if self.report.is_exact() { ratio } else { other(summary) });
            let [missed_color, share_color] = colored_by.map(|by| by.filter(|_| self.options.color).map(color_by));
            cells.push(ratio.total.into());
            cells.push(TableCell::colored(ratio.missed(), missed_color));
            if ratio.total == 0 && self.has_empty_sign {
                cells.push("-".into());
            } else {
                cells.push(TableCell::colored(Percent(self.report.shown_percent(ratio), 2), share_color));
            }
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
    pub fn write_table(&self, options: &DisplayOptions, out: &mut dyn Write) -> Result<()> {
        Ok(out.write_all(&self.file_table(options))?)
    }

    pub(super) fn file_table(&self, options: &DisplayOptions) -> Vec<u8> {
        let shared = match &self.files[..] {
            [] | [_] => 0,
            // For LLVM, all of the path is common to a file that is named twice.
            [first, rest @ ..] if rest.iter().all(|file| file.id == first.id) => first.path().len(),
            files => path::common_folder_length(files.iter().map(|file| file.path())),
        };
        let rows =
            self.files.iter().map(|file| SummaryRow { name: file.path()[shared..].into(), summary: file.summary() });
        let mut text = Vec::new();
        SummaryTables::of_files(self, options).write_files(&mut text, &rows.collect::<Vec<_>>(), b"TOTAL");
        text
    }

    /// Writes a table for each file, with a row for each function.
    pub fn write_function_tables(&self, options: &DisplayOptions, out: &mut dyn Write) -> Result<()> {
        let mut tables = SummaryTables::of_functions(self, options);
        for (index, &file) in self.files.iter().enumerate() {
            let rows = self.function_rows(file, options);
            let mut table = tables.start("Name", &rows);
            for row in &rows {
                table.push(tables.cells(&row.name, &row.summary));
            }
            if !rows.is_empty() {
                // A line that two functions share counts once in the file.
                let total = if self.is_exact() { file.summary() } else { rows.iter().map(|row| row.summary).sum() };
                table.push_rule();
                table.push(tables.cells(b"TOTAL", &total));
            }
            let mut text = Vec::new();
            put!(text, if index == 0 { "File '" } else { "\nFile '" }, options.shown(file.path()), "':\n", &table);
            out.write_all(&text)?;
        }
        Ok(())
    }

    /// `llvm-cov` has a row for each instance.
    fn function_rows<'r>(&self, file: SourceFile<'r>, options: &'r DisplayOptions) -> Vec<SummaryRow<'r>> {
        let row = |name, summary| SummaryRow { name: options.names.in_text(name), summary };
        if self.is_exact() {
            file.model().functions.iter().map(|function| row(&function.name, function.summary)).collect()
        } else {
            file.own_instances().map(|instance| row(instance.name(), llvm_cov::summary_of(instance))).collect()
        }
    }
}
