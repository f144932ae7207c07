//! The table of the lines that a change adds.

use std::io::Write;

use super::figures::LineList;
use super::options::DisplayOptions;
use super::scope::Report;
use super::table::NAME_WIDTH;
use crate::coverage::change::Change;
use crate::coverage::summary::Ratio;
use crate::diagnostic::{Printable, Result};
use crate::text::{Color, Percent, TableCell, TableColumn, TextTable, put};

impl Report<'_> {
    /// Writes a table of the lines of code that `change` adds, and of those that never ran.
    pub fn write_change_table(&self, change: &Change, options: &DisplayOptions, out: &mut dyn Write) -> Result<()> {
        let mut table = TextTable::new([
            TableColumn::left("Filename").at_least(NAME_WIDTH),
            TableColumn::right("Added Lines").fixed(14),
            TableColumn::right("Missed Lines").fixed(14),
            TableColumn::right("Cover").fixed(10),
            TableColumn::left("  Not Run").fixed(9),
        ]);
        let cells = |name: &[u8], ratio: Ratio| {
            let color = options.color.then_some(if ratio.missed() == 0 { Color::Green } else { Color::Red });
            let share = if ratio.total == 0 { "-".into() } else { Percent(ratio.shown_percent(), 2).to_string() };
            let name = Printable::new(name).to_string();
            vec![
                name.into(),
                ratio.total.into(),
                TableCell::colored(ratio.missed(), color),
                TableCell::colored(share, color),
            ]
        };
        table.push_rule();
        for file in &change.files {
            let lines = file.lines(self.coverage);
            if lines.ratio().total == 0 {
                continue;
            }
            let mut row = cells(&file.name, lines.ratio());
            let missed = lines.missed_stretches(&self.coverage.file(file.id).model().lines);
            if !missed.is_empty() {
                row.push(("  ", LineList(&missed)).into());
            }
            table.push(row);
        }
        table.push_rule();
        table.push(cells(b"TOTAL", change.added_lines(self.coverage)));
        let mut text = Vec::new();
        put!(text, &table);
        Ok(out.write_all(&text)?)
    }
}
