//! A summary in Markdown, for a comment on a pull request.

use std::cmp::Reverse;
use std::io::Write;

use bstr::ByteSlice;

use super::figures::{LineList, Share, ShareChange, shown_measures};
use super::options::DisplayOptions;
use super::overview::CountedLines;
use super::scope::Report;
use crate::coverage::summary::{Measure, Ratio};
use crate::diagnostic::{Printable, Result};
use crate::text::{Piece, put};

/// GitHub takes 65,536 characters in a comment. This leaves room for what a workflow adds.
const MOST_BYTES: usize = 60_000;
/// How many stretches of missed lines a row lists.
const MOST_STRETCHES: usize = 20;
/// How many doubts are listed, and how many letters of each.
const MOST_DOUBTS: usize = 10;
const MOST_LETTERS_OF_DOUBT: usize = 300;

/// A name or a message, which stays text whatever it holds, even in the cell of a table.
struct MarkdownCode<'a>(&'a [u8]);

impl Piece for MarkdownCode<'_> {
    fn push_to(self, out: &mut Vec<u8>) {
        let text = Printable::new(self.0).to_string();
        if text.chars().all(|letter| letter.is_alphanumeric() || "./_-+ ,:;".contains(letter)) {
            return put!(out, "`", &text, "`");
        }
        // Renderers differ on backticks and backslashes in a table, but never take an entity for markup.
        put!(out, "<code>");
        for letter in text.chars() {
            if letter.is_ascii_punctuation() && !"./".contains(letter) {
                put!(out, "&#", u32::from(letter), ";");
            } else {
                put!(out, &*letter.encode_utf8(&mut [0; 4]));
            }
        }
        put!(out, "</code>");
    }
}

struct MarkdownRow {
    text: Vec<u8>,
    /// If not all rows fit, those with the most missed lines are kept.
    missed: u64,
}

impl Report<'_> {
    /// Writes the totals and a table of the files, in at most 60,000 bytes.
    ///
    /// With a change, the table is of the lines that it adds. With a baseline too, a second has the files whose share differs.
    pub fn write_markdown(&self, options: &DisplayOptions, out: &mut dyn Write) -> Result<()> {
        let added = self.added_lines_of_files();
        let mut text = Vec::new();
        self.write_markdown_totals(&mut text, added.as_deref());
        let mut files = self.lines_of_files();
        if let Some(added) = &added {
            let rows = added.iter().map(|file| row(file, |_| {})).collect();
            write_table(&mut text, "Added lines", &[], rows);
            let has_moved = |file: &CountedLines<'_>| {
                self.baseline.is_some_and(|baseline| baseline.lines_of(file.file) != Some(file.ratio()))
            };
            files.retain(has_moved);
        }

        let mut measures = shown_measures(&self.totals(), options);
        measures.retain(|&measure| measure != Measure::Lines);
        let headings: Vec<_> =
            self.baseline.map(|_| "Change").into_iter().chain(measures.iter().map(|it| it.label())).collect();
        let whole_row = |file: &CountedLines<'_>| {
            row(file, |out| {
                if let Some(baseline) = self.baseline {
                    put!(out, ShareChange { before: baseline.lines_of(file.file), now: file.ratio() }, " | ");
                }
                for &measure in &measures {
                    put!(out, Share(file.file.summary().of(measure)), " | ");
                }
            })
        };
        write_table(&mut text, "Lines", &headings, files.iter().map(whole_row).collect());
        Ok(out.write_all(&text)?)
    }

    fn write_markdown_totals(&self, out: &mut Vec<u8>, added: Option<&[CountedLines<'_>]>) {
        let write_share = |out: &mut Vec<u8>, ratio: Ratio, things: &str| {
            put!(out, "- **", Share(ratio), "** of ", things, " ran (", ratio.covered, " of ", ratio.total, ")");
        };
        put!(out, "### Coverage\n\n");
        match added {
            Some([]) => put!(out, "- The change adds no lines of code\n"),
            Some(added) => {
                write_share(out, added.iter().map(CountedLines::ratio).sum(), "the added lines");
                put!(out, "\n");
            }
            None => {}
        }
        let now = self.totals().lines;
        write_share(out, now, "all lines");
        if let Some(before) = self.baseline.map(|baseline| baseline.lines()) {
            put!(out, ", a change of **", ShareChange { before: Some(before), now }, "** points from ", Share(before));
        }
        put!(out, "\n");

        // A reader of the comment does not see the messages of the command.
        let of_change = self.change.iter().flat_map(|change| change.doubts());
        let of_baseline = self.baseline.iter().flat_map(|baseline| baseline.doubts());
        for doubt in of_change.chain(of_baseline).chain(self.coverage.doubts()).take(MOST_DOUBTS) {
            let message: String = doubt.warning.to_string().chars().take(MOST_LETTERS_OF_DOUBT).collect();
            put!(out, "- Warning: ", MarkdownCode(message.as_bytes()), "\n");
        }
    }
}

/// A row of the table. `write_more_cells` adds any cells before the last one.
fn row(file: &CountedLines<'_>, write_more_cells: impl Fn(&mut Vec<u8>)) -> MarkdownRow {
    let ratio = file.ratio();
    let name = if cfg!(windows) { file.name.replace("\\", "/") } else { file.name.to_vec() };
    let mut text = Vec::new();
    put!(text, "| ", MarkdownCode(&name), " | ", ratio.total, " | ", ratio.missed(), " | ", Share(ratio), " | ");
    write_more_cells(&mut text);
    let stretches = file.missed_stretches();
    let (listed, unlisted) = stretches.split_at(stretches.len().min(MOST_STRETCHES));
    put!(text, LineList(listed), if unlisted.is_empty() { "" } else { ", …" }, " |\n");
    MarkdownRow { text, missed: ratio.missed() }
}

fn write_table(out: &mut Vec<u8>, lines_heading: &str, more_headings: &[&str], rows: Vec<MarkdownRow>) {
    if rows.is_empty() {
        return;
    }
    put!(out, "\n| File | ", lines_heading, " | Missed | Cover | ");
    for &heading in more_headings {
        put!(out, heading, " | ");
    }
    put!(out, "Not run |\n|:--|", "--:|".repeat(3 + more_headings.len()), ":--|\n");

    // The closing sentence, and the headings of a further table, must fit too.
    let mut room = MOST_BYTES.saturating_sub(out.len() + 500);
    let mut by_need: Vec<_> = (0..rows.len()).collect();
    by_need.sort_by_key(|&index| Reverse(rows[index].missed));
    let mut kept = Vec::new();
    for index in by_need {
        let Some(left) = room.checked_sub(rows[index].text.len()) else { break };
        room = left;
        kept.push(index);
    }
    kept.sort_unstable();
    for &index in &kept {
        put!(out, &rows[index].text);
    }
    if kept.len() < rows.len() {
        put!(out, "\nThese are the ", kept.len(), " of ", rows.len(), " files with the most missed lines.\n");
    }
}
