//! The table of the lines that a change adds.

use super::figures::{LineList, Share};
use super::options::DisplayOptions;
use super::overview::CountedLines;
use crate::coverage::summary::Ratio;
use crate::diagnostic::Printable;
use crate::text::{Color, TableCell, TableColumn, TextTable, put};

/// The least width of the first column, here and in the table of files.
pub(super) const NAME_WIDTH: usize = 25;

pub(super) fn write_change_table(out: &mut Vec<u8>, files: &[CountedLines<'_>], options: &DisplayOptions) {
    let mut table = TextTable::new([
        TableColumn::left("Filename").at_least(NAME_WIDTH),
        TableColumn::right("Added Lines").fixed(14),
        TableColumn::right("Missed Lines").fixed(14),
        TableColumn::right("Cover").fixed(10),
        TableColumn::left("  Not Run").fixed(9),
    ]);
    let cells = |name: &[u8], ratio: Ratio| {
        let color = options.color.then_some(if ratio.missed() == 0 { Color::Green } else { Color::Red });
        let name = Printable::new(name).to_string();
        vec![
            name.into(),
            ratio.total.into(),
            TableCell::colored(ratio.missed(), color),
            TableCell::colored(Share(ratio), color),
        ]
    };
    table.push_rule();
    for file in files {
        let mut row = cells(file.name, file.ratio());
        let missed = file.missed_stretches();
        if !missed.is_empty() {
            row.push(("  ", LineList(&missed)).into());
        }
        table.push(row);
    }
    table.push_rule();
    table.push(cells(b"TOTAL", files.iter().map(CountedLines::ratio).sum()));
    put!(out, &table);
}
