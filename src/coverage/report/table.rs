//! The tables of `llvm-cov report`: a row for each file, or for each function of some files.

use std::io::Write;

use super::append::{Append, Color};
use super::{DisplayOptions, Report};
use crate::coverage::path;
use crate::coverage::summary::{Summary, Tally};
use crate::diagnostic::Result;

/// The least width of the first column.
pub(super) const NAME_WIDTH: usize = 25;

type Measure = fn(&Summary) -> Tally;

/// The three columns of one measure: how many there are, how many were missed, and the share that ran.
struct Columns {
    measure: Measure,
    headings: [&'static str; 3],
    widths: [usize; 3],
    /// The measures whose colours the last two columns have. LLVM gives several of them that of the lines.
    colored_by: [Option<Measure>; 2],
}

const LINES: Measure = |summary| summary.lines;
const REGIONS: Measure = |summary| summary.regions;
const FUNCTIONS: Measure = |summary| summary.functions;
const INSTANTIATIONS: Measure = |summary| summary.instantiations;
const BRANCHES: Measure = |summary| summary.branches;
const MCDC: Measure = |summary| summary.mcdc;

pub(super) struct Row<'a> {
    pub name: &'a [u8],
    pub summary: Summary,
}

/// The first column only ever grows, from one table to the next.
pub(super) struct Table<'a> {
    columns: Vec<Columns>,
    name_width: usize,
    options: &'a DisplayOptions,
    /// What stands for the share of nothing, if not `0.00%`.
    empty_share: Option<&'static str>,
}

impl<'a> Table<'a> {
    pub fn of_files(options: &'a DisplayOptions) -> Self {
        let columns = |measure, headings, widths, colored_by| Columns { measure, headings, widths, colored_by };
        let usual = [12, 18, 10];
        let by_lines = [Some(LINES); 2];
        let instantiation_headings = ["Instantiations", "Missed Insts.", "Executed"];
        let all = [
            (
                options.region_summary,
                columns(REGIONS, ["Regions", "Missed Regions", "Cover"], usual, [Some(REGIONS); 2]),
            ),
            (true, columns(FUNCTIONS, ["Functions", "Missed Functions", "Executed"], usual, [None, Some(FUNCTIONS)])),
            (
                options.instantiation_summary,
                columns(INSTANTIATIONS, instantiation_headings, [16, 16, 10], [None, Some(INSTANTIATIONS)]),
            ),
            (true, columns(LINES, ["Lines", "Missed Lines", "Cover"], usual, by_lines)),
            (options.branch_summary, columns(BRANCHES, ["Branches", "Missed Branches", "Cover"], usual, by_lines)),
            (
                options.mcdc_summary,
                columns(MCDC, ["MC/DC Conditions", "Missed Conditions", "Cover"], [20, 21, 10], by_lines),
            ),
        ];
        let columns = all.into_iter().filter_map(|(is_shown, columns)| is_shown.then_some(columns)).collect();
        Self { columns, name_width: NAME_WIDTH, options, empty_share: Some("-") }
    }

    fn of_functions(options: &'a DisplayOptions) -> Self {
        let columns = |measure, heading, width, missed_colored_by| Columns {
            measure,
            headings: [heading, "Miss", "Cover"],
            widths: [width, 8, 8],
            colored_by: [Some(missed_colored_by), Some(measure)],
        };
        let mut all = vec![columns(REGIONS, "Regions", 10, REGIONS), columns(LINES, "Lines", 10, LINES)];
        all.extend(options.branch_summary.then(|| columns(BRANCHES, "Branches", 10, LINES)));
        all.extend(options.mcdc_summary.then(|| columns(MCDC, "MC/DC Conditions", 20, LINES)));
        Self { columns: all, name_width: NAME_WIDTH, options, empty_share: None }
    }

    /// A whole table. The rows that have no functions come last, or are left out of a report on chosen functions.
    pub fn write_files(&mut self, out: &mut Vec<u8>, rows: &[Row<'_>], total_name: &[u8], report: &Report<'_>) {
        self.write_heading(out, "Filename", rows);
        let (with_functions, without): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.summary.functions.total > 0);
        let write_all = |out: &mut Vec<u8>, rows: &[&Row<'_>]| {
            rows.iter().for_each(|row| self.write_row(out, &path::tidied(row.name), &row.summary));
        };
        write_all(out, &with_functions);
        if !without.is_empty() && report.filter.is_none() {
            write_all(out.text("\nFiles which contain no functions:\n"), &without);
        }
        self.write_total(out, &path::tidied(total_name), rows);
    }

    fn write_heading(&mut self, out: &mut Vec<u8>, first: &str, rows: &[Row<'_>]) {
        self.name_width = rows.iter().map(|row| row.name.len()).fold(self.name_width, usize::max);
        out.text(first).repeated(b' ', self.name_width - first.len());
        for (heading, width) in self.columns.iter().flat_map(|it| it.headings.into_iter().zip(it.widths)) {
            out.format(format_args!("{heading:>width$}"));
        }
        self.write_divider(out.text("\n"));
    }

    fn write_divider(&self, out: &mut Vec<u8>) {
        out.repeated(b'-', self.name_width + self.columns.iter().flat_map(|it| it.widths).sum::<usize>()).text("\n");
    }

    fn write_total(&self, out: &mut Vec<u8>, name: &[u8], rows: &[Row<'_>]) {
        self.write_divider(out);
        self.write_row(out, name, &rows.iter().map(|row| row.summary).sum());
    }

    fn write_row(&self, out: &mut Vec<u8>, name: &[u8], summary: &Summary) {
        let name = self.options.shown(name);
        out.text(&*name).repeated(b' ', self.name_width.saturating_sub(name.len()));
        for &Columns { measure, widths: [total_width, missed_width, share_width], colored_by, .. } in &self.columns {
            let tally = measure(summary);
            let [missed_color, share_color] =
                colored_by.map(|by| by.filter(|_| self.options.color).map(|by| color_of(by(summary))));
            out.format(format_args!("{:>total_width$}", tally.total));
            out.colored(missed_color, |out| out.format(format_args!("{:>missed_width$}", tally.missed())));
            match self.empty_share.filter(|_| tally.total == 0) {
                Some(sign) => out.format(format_args!("{sign:>share_width$}")),
                None => out.colored(share_color, |out| {
                    out.format(format_args!("{:>1$.2}%", tally.percent(), share_width - 1))
                }),
            };
        }
        out.text("\n");
    }
}

fn color_of(tally: Tally) -> Color {
    match tally.percent() {
        _ if tally.missed() == 0 => Color::Green,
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
        let rows = self.files.iter().zip(self.summaries());
        let rows: Vec<_> = rows.map(|(file, &summary)| Row { name: &file.path()[shared..], summary }).collect();
        let mut text = Vec::new();
        Table::of_files(options).write_files(&mut text, &rows, b"TOTAL", self);
        text
    }

    /// Writes a table for each file, with a row for each instantiation of each function.
    pub fn write_function_tables(&self, options: &DisplayOptions, out: &mut dyn Write) -> Result<()> {
        let mut table = Table::of_functions(options);
        for (index, file) in self.files.iter().enumerate() {
            let names: Vec<_> = file.functions().map(|function| options.names.in_text(function.name())).collect();
            let rows =
                names.iter().zip(file.functions()).map(|(name, function)| Row { name, summary: function.summary() });
            let rows = rows.collect::<Vec<_>>();
            let mut text = Vec::new();
            text.text(if index == 0 { "File '" } else { "\nFile '" }).text(file.path()).text("':\n");
            table.write_heading(&mut text, "Name", &rows);
            rows.iter().for_each(|row| table.write_row(&mut text, row.name, &row.summary));
            if !rows.is_empty() {
                table.write_total(&mut text, b"TOTAL", &rows);
            }
            out.write_all(&text)?;
        }
        Ok(())
    }
}
