//! `top`: the functions with the largest shares of a profile.

use std::borrow::Cow;
use std::io::Write;

use rayon::prelude::*;
use serde::Serialize;

use super::breakdown::ProfiledFunction;
use super::{Attribution, Breakdown, ListLayout, keep_first, share};
use crate::diagnostic::{Printable, Result, counted};
use crate::inspect::explain::names::{JsonName, readable};
use crate::inspect::explain::ranking_table;
use crate::inspect::report::{NameSearch, ReportSubject};
use crate::text::{JsonObject, grouped, percent};

/// The hottest functions, in order.
pub(crate) struct Top<'a> {
    profile: &'a Breakdown,
    by: Attribution,
    rows: Vec<TopRow<'a>>,
    /// How many functions that have counts match the pattern, and the sum of their counts.
    pub matching: usize,
    matching_total: u128,
}

struct TopRow<'a> {
    function: &'a ProfiledFunction,
    /// The counts of this row and those above it.
    running_total: u128,
}

#[derive(Serialize)]
struct TopJson<'a> {
    #[serde(flatten)]
    name: JsonName<'a>,
    share: f64,
    running_share: f64,
    total: u64,
    own: u64,
    /// The other mangled names that were counted as this function.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    aliases: Vec<Cow<'a, str>>,
}

impl<'a> Top<'a> {
    pub fn new(profile: &'a Breakdown, by: Attribution, pattern: Option<&NameSearch>, rows: usize) -> Self {
        let is_chosen = |function: &&ProfiledFunction| {
            function.count(by) != 0 && pattern.is_none_or(|pattern| profile.is_found(function, pattern))
        };
        let with_count = |function: &'a ProfiledFunction| (function.count(by), function);
        let mut chosen: Vec<_> = profile.functions.par_iter().filter(is_chosen).map(with_count).collect();
        let matching = chosen.len();
        let matching_total = chosen.iter().map(|&(count, _)| u128::from(count)).sum();
        keep_first(&mut chosen, rows, |a, b| b.0.cmp(&a.0).then_with(|| profile.name(a.1).cmp(profile.name(b.1))));
        let mut rows = Vec::with_capacity(chosen.len());
        let mut running_total = 0;
        for (count, function) in chosen {
            running_total += u128::from(count);
            rows.push(TopRow { function, running_total });
        }
        Self { profile, by, rows, matching, matching_total }
    }

    pub fn print(&self, layout: ListLayout, out: &mut dyn Write) -> Result<()> {
        if layout.json { self.print_json(out) } else { self.print_text(layout, out) }
    }

    fn print_text(&self, layout: ListLayout, out: &mut dyn Write) -> Result<()> {
        let Self { profile, by, .. } = *self;
        let total = profile.total(by);
        let counts = counted(grouped(total), profile.subject.unit());
        let functions = counted(grouped(profile.counted(by)), "function");
        writeln!(out, "{}: {counts} in {functions}", Printable::new(&profile.file))?;
        let has_inlinees = profile.subject != ReportSubject::Instr;
        let mut table = if has_inlinees {
            ranking_table(&["Share", "Running", "With inlinees", "Without"], "Function")
        } else {
            ranking_table(&["Share", "Running", "Counts"], "Function")
        };
        for &TopRow { function, running_total } in &self.rows {
            let mut cells = vec![percent(profile.share(function, by)), percent(share(running_total, total))];
            cells.push(grouped(function.total).to_string());
            if has_inlinees {
                cells.push(grouped(function.own).to_string());
            }
            cells.push(readable(profile.name(function)));
            table.push(cells);
        }
        layout.print_table(table, out)?;
        let left_out = self.matching - self.rows.len();
        if left_out != 0 {
            let rest = self.matching_total - self.rows.last().map_or(0, |row| row.running_total);
            writeln!(out, "\n{} with {}", counted(grouped(left_out), "more function"), percent(share(rest, total)))?;
        }
        Ok(())
    }

    fn print_json(&self, out: &mut dyn Write) -> Result<()> {
        let Self { profile, by, .. } = *self;
        JsonObject::new(out)
            .field("path", &profile.file)?
            .field("kind", profile.subject.name())?
            .field("total", profile.total(by))?
            .list("functions", &self.rows, |&TopRow { function, running_total }| TopJson {
                name: JsonName::new(profile.name(function)),
                share: profile.share(function, by),
                running_share: share(running_total, profile.total(by)),
                total: function.total,
                own: function.own,
                aliases: profile.aliases(function).map(String::from_utf8_lossy).collect(),
            })?
            .end()
    }
}
