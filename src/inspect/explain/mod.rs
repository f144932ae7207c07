//! The questions that people ask of a profile: what is hot, what changed, what is stale, and which run gave it.
//!
//! Each report but [`blame`] works on a [`Breakdown`], which is the same for every kind of profile.

mod breakdown;
mod names;

pub(crate) mod blame;
pub(crate) mod diff;
pub(crate) mod export;
pub(crate) mod html;
pub(crate) mod stale;
pub(crate) mod top;

use std::cmp::Ordering;
use std::io::Write;

use rayon::prelude::*;

pub(crate) use self::breakdown::{AliasRule, Attribution, Breakdown, BreakdownOptions};
use super::share::share;
use crate::diagnostic::Result;
use crate::text::{TableColumn, TextTable, put};

/// A name keeps this many columns even if its line then wraps.
const LEAST_NAME_WIDTH: usize = 24;

/// How a report's lists are printed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ListLayout {
    pub json: bool,
    /// The most rows of each list.
    pub rows: usize,
    /// The columns of the terminal, if text goes to one.
    pub width: Option<usize>,
}

impl ListLayout {
    /// Prints a blank line and the table, unless it has no rows. The names in its last column are cut to fit.
    fn print_table(self, mut table: TextTable<'_>, out: &mut dyn Write) -> Result<()> {
        if table.is_empty() {
            return Ok(());
        }
        if let Some(width) = self.width {
            table.shorten_last_column(width, |name, room| names::shorten(name, room.max(LEAST_NAME_WIDTH)));
        }
        let mut text = Vec::new();
        put!(text, "\n", &table);
        Ok(out.write_all(&text)?)
    }
}

/// A table with columns of figures, and last a column of names.
fn ranking_table<'a>(figures: &[&'a str], names: &'a str) -> TextTable<'a> {
    let figures = figures.iter().map(|heading| TableColumn::right(heading));
    TextTable::new(figures.chain([TableColumn::left(names)]))
}

/// Keeps the first `count` of `rows` in the given order, sorted, without sorting the rest.
fn keep_first<T: Send>(rows: &mut Vec<T>, count: usize, order: impl Fn(&T, &T) -> Ordering + Sync) {
    if count < rows.len() {
        rows.select_nth_unstable_by(count, &order);
        rows.truncate(count);
    }
    rows.par_sort_unstable_by(order);
}
