//! Tables for people: figures and names in aligned columns.

use super::append::{Color, Colored, Piece, Spaces, put};

/// The spaces before a column that is as wide as its cells.
const GAP: usize = 2;

/// The heading of a column, and how its cells are laid out. Widths are in bytes, as in LLVM's tables.
#[derive(Clone, Copy)]
pub(crate) struct TableColumn<'a> {
    heading: &'a str,
    aligns_left: bool,
    least_width: usize,
    /// Whether the column grows to its widest cell.
    grows: bool,
}

impl<'a> TableColumn<'a> {
    /// A column of names, aligned to the left.
    pub fn left(heading: &'a str) -> Self {
        Self { heading, aligns_left: true, least_width: 0, grows: true }
    }

    /// A column of figures, aligned to the right.
    pub fn right(heading: &'a str) -> Self {
        Self { aligns_left: false, ..Self::left(heading) }
    }

    pub fn at_least(self, width: usize) -> Self {
        Self { least_width: width, ..self }
    }

    /// Gives the column a width that includes the gap before it, as `llvm-cov` does. A wider cell shifts its own row.
    pub fn fixed(self, width: usize) -> Self {
        Self { least_width: width, grows: false, ..self }
    }
}

/// The text of one cell. Any [`Piece`] converts into it.
pub(crate) struct TableCell {
    text: Vec<u8>,
    color: Option<Color>,
}

impl TableCell {
    pub fn colored(text: impl Piece, color: Option<Color>) -> Self {
        let mut cell = Self { text: Vec::new(), color };
        text.push_to(&mut cell.text);
        cell
    }
}

impl<P: Piece> From<P> for TableCell {
    fn from(text: P) -> Self {
        Self::colored(text, None)
    }
}

enum TableLine {
    Cells(Vec<TableCell>),
    /// Dashes across the whole table.
    Rule,
    /// Text that belongs to no column.
    Remark(&'static str),
}

/// A line of headings and the rows below it. [`put!`] appends a reference to it.
pub(crate) struct TextTable<'a> {
    columns: Vec<TableColumn<'a>>,
    /// The first line holds the headings.
    lines: Vec<TableLine>,
}

impl<'a> TextTable<'a> {
    pub fn new(columns: impl IntoIterator<Item = TableColumn<'a>>) -> Self {
        let columns = Vec::from_iter(columns);
        let headings = columns.iter().map(|column| column.heading.into()).collect();
        Self { columns, lines: vec![TableLine::Cells(headings)] }
    }

    /// Adds a row, with a cell for each column.
    pub fn push(&mut self, cells: impl IntoIterator<Item = impl Into<TableCell>>) {
        self.lines.push(TableLine::Cells(cells.into_iter().map(Into::into).collect()));
    }

    pub fn push_rule(&mut self) {
        self.lines.push(TableLine::Rule);
    }

    pub fn push_remark(&mut self, text: &'static str) {
        self.lines.push(TableLine::Remark(text));
    }

    /// Whether the table has only its headings.
    pub fn is_empty(&self) -> bool {
        self.lines.len() == 1
    }

    /// Makes lines fit into `line_width`. `shorten` gets each cell of the last column, and the room that is left for it.
    pub fn shorten_last_column(&mut self, line_width: usize, shorten: impl Fn(&str, usize) -> String) {
        let Some(last) = self.columns.len().checked_sub(1) else { return };
        let used = (0..last).map(|index| self.gap_before(index) + self.width_of(index)).sum::<usize>();
        let room = line_width.saturating_sub(used + self.gap_before(last));
        for line in &mut self.lines {
            if let TableLine::Cells(cells) = line
                && let Some(cell) = cells.get_mut(last)
            {
                cell.text = shorten(&String::from_utf8_lossy(&cell.text), room).into_bytes();
            }
        }
    }

    fn gap_before(&self, index: usize) -> usize {
        if index != 0 && self.columns[index].grows { GAP } else { 0 }
    }

    fn width_of(&self, index: usize) -> usize {
        let column = self.columns[index];
        let mut width = column.least_width;
        for line in &self.lines {
            if let TableLine::Cells(cells) = line
                && let Some(cell) = cells.get(index)
                && column.grows
            {
                width = width.max(cell.text.len());
            }
        }
        width
    }

    fn push_cells(&self, out: &mut Vec<u8>, cells: &[TableCell], widths: &[usize]) {
        // No line ends in spaces, so those after a cell wait until another cell follows.
        let mut owed_spaces = 0;
        for (index, (cell, width)) in cells.iter().zip(widths).enumerate() {
            let padding = width.saturating_sub(cell.text.len());
            owed_spaces += self.gap_before(index);
            if cell.text.is_empty() {
                owed_spaces += padding;
            } else if self.columns[index].aligns_left {
                put!(out, Spaces(owed_spaces), Colored(cell.color, &cell.text));
                owed_spaces = padding;
            } else {
                put!(out, Spaces(owed_spaces), Colored(cell.color, (Spaces(padding), &cell.text)));
                owed_spaces = 0;
            }
        }
    }
}

impl Piece for &TextTable<'_> {
    fn push_to(self, out: &mut Vec<u8>) {
        let widths: Vec<_> = (0..self.columns.len()).map(|index| self.width_of(index)).collect();
        let whole_width = widths.iter().enumerate().map(|(index, width)| self.gap_before(index) + width).sum();
        for line in &self.lines {
            match line {
                TableLine::Cells(cells) => self.push_cells(out, cells, &widths),
                TableLine::Rule => put!(out, "-".repeat(whole_width)),
                TableLine::Remark(text) => put!(out, *text),
            }
            put!(out, "\n");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(table: &TextTable<'_>) -> String {
        let mut out = Vec::new();
        put!(out, table);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn columns_grow_to_their_cells_and_the_last_one_gives_way() {
        let mut table = TextTable::new([TableColumn::right("N"), TableColumn::left("Name")]);
        table.push(["100", "a long name"]);
        table.push(["7", ""]);
        assert_eq!(printed(&table), "  N  Name\n100  a long name\n  7\n");
        table.shorten_last_column(11, |name, room| name.chars().take(room).collect());
        assert_eq!(printed(&table), "  N  Name\n100  a long\n  7\n");
    }

    #[test]
    fn fixed_columns_are_laid_out_as_by_llvm_cov() {
        let mut table = TextTable::new([TableColumn::left("File").at_least(6), TableColumn::right("N").fixed(3)]);
        table.push_rule();
        table.push([TableCell::from("a.c"), TableCell::colored(7u64, Some(Color::Red))]);
        table.push_remark("Others:");
        table.push(["b.c", "1234"]);
        assert_eq!(printed(&table), "File    N\n---------\na.c   \x1b[0;31m  7\x1b[0m\nOthers:\nb.c   1234\n");
    }
}
