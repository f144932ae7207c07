//! The differences between two profiles, ranked, as text or JSON.

use std::io::Write;

use hashbrown::HashSet;
use rayon::prelude::*;
use serde::Serialize;

use super::renames::{self, LikelyRename};
use super::{ChangeStatus, Comparison, FunctionPair};
use crate::diagnostic::{Printable, Result, counted};
use crate::inspect::explain::names::{JsonName, readable, shorten};
use crate::inspect::explain::{LEAST_NAME_WIDTH, ListLayout, keep_first, ranking_table};
use crate::inspect::report::NameSearch;
use crate::text::{JsonObject, TextTable, grouped, percent};

/// The statuses that a summary lists.
const DIFFERENT: [ChangeStatus; 4] =
    [ChangeStatus::Changed, ChangeStatus::Reshaped, ChangeStatus::New, ChangeStatus::Gone];

/// What differs between two profiles.
pub(crate) struct Diff<'a> {
    comparison: &'a Comparison<'a>,
    /// The functions that match the pattern, largest change first.
    largest: Vec<FunctionPair<'a>>,
    /// The hottest of the other functions that came, went or changed shape, whose change of share may be small.
    edited: Vec<FunctionPair<'a>>,
    renames: Vec<LikelyRename<'a>>,
    /// The totals of each [`ChangeStatus`].
    tallies: [StatusTotals; 5],
}

/// Some functions, and the sums of their shares.
#[derive(Clone, Copy, Default, Serialize)]
struct StatusTotals {
    functions: u64,
    base_share: f64,
    test_share: f64,
}

#[derive(Serialize)]
struct ChangeJson<'a> {
    #[serde(flatten)]
    name: JsonName<'a>,
    status: &'static str,
    base_share: f64,
    test_share: f64,
    base_total: u64,
    test_total: u64,
}

#[derive(Serialize)]
struct RenameJson<'a> {
    from: JsonName<'a>,
    to: JsonName<'a>,
}

impl<'a> Diff<'a> {
    /// Ranks the differences. Text output leaves out the functions that have no counts in either profile, while JSON
    /// and patterns need them, so the profiles must then have been read with all names.
    pub fn new(comparison: &'a Comparison<'a>, pattern: Option<&NameSearch>, layout: ListLayout) -> Self {
        let rows = layout.rows;
        let matches = |pair: &FunctionPair<'_>| pattern.is_none_or(|pattern| comparison.is_found(pair, pattern));
        let mut largest: Vec<_> = comparison.pairs().filter(|pair| pair.status != ChangeStatus::Same).collect();
        let mut renames = renames::find(comparison, &largest);
        if pattern.is_some() {
            renames.retain(|rename| matches(&rename.gone) || matches(&rename.new));
            largest = largest.into_par_iter().filter(matches).collect();
        }
        let mut tallies = [StatusTotals::default(); 5];
        for pair in &largest {
            let tally = &mut tallies[pair.status as usize];
            tally.functions += 1;
            tally.base_share += comparison.base_share(pair);
            tally.test_share += comparison.test_share(pair);
        }
        if !layout.json {
            largest.retain(|pair| pair.has_counts());
        }
        let is_edited = |pair: &&FunctionPair<'_>| pair.status != ChangeStatus::Changed && rows < largest.len();
        let mut edited: Vec<_> = largest.iter().filter(is_edited).copied().collect();
        keep_first(&mut largest, rows, |a, b| comparison.by_change(a, b));
        if !edited.is_empty() {
            let listed: HashSet<_> = largest.iter().map(FunctionPair::md5).collect();
            edited.retain(|pair| !listed.contains(&pair.md5()));
            keep_first(&mut edited, rows, |a, b| comparison.by_share(a, b));
        }
        Self { comparison, largest, edited, renames, tallies }
    }

    /// Whether no function that matches the pattern differs.
    pub fn is_empty(&self) -> bool {
        self.tallies.iter().all(|tally| tally.functions == 0)
    }

    pub fn print(&self, layout: ListLayout, out: &mut dyn Write) -> Result<()> {
        if layout.json { self.print_json(out) } else { self.print_text(layout, out) }
    }

    fn print_text(&self, layout: ListLayout, out: &mut dyn Write) -> Result<()> {
        let comparison = self.comparison;
        for (title, profile) in [("Old", comparison.base), ("New", comparison.test)] {
            let total = counted(grouped(profile.total(comparison.by)), profile.subject.unit());
            writeln!(out, "{title}: {} ({total})", Printable::new(&profile.file))?;
        }
        if self.is_empty() {
            return Ok(writeln!(out, "\nNo function differs in share or shape.")?);
        }
        let mut summary = ranking_table(&["Functions", "Old", "New"], "Status");
        for status in DIFFERENT {
            if let StatusTotals { functions: count @ 1.., base_share, test_share } = self.tallies[status as usize] {
                // A sum of floating-point shares can fall just short of 1.
                let [old, new] = [base_share, test_share].map(|sum| percent(if sum > 1.0 - 1e-9 { 1.0 } else { sum }));
                summary.push([grouped(count).to_string(), old, new, status.name().to_owned()]);
            }
        }
        layout.print_table(summary, out)?;
        layout.print_table(self.table(&self.largest, "Function, by change of share"), out)?;
        layout.print_table(self.table(&self.edited, "Also reshaped, new or gone"), out)?;
        // The two names share what the figures and the arrow leave of a line.
        let room = |width: usize| width.saturating_sub("100.00%  100.00%   -> ".len()) / 2;
        let name_width = layout.width.map_or(usize::MAX, |width| room(width).max(LEAST_NAME_WIDTH));
        let mut renames = ranking_table(&["Old", "New"], "Probably renamed");
        for LikelyRename { gone, new } in self.renames.iter().take(layout.rows) {
            let [old_name, new_name] = [gone, new].map(|pair| shorten(&readable(comparison.name(pair)), name_width));
            let [old, new] = [comparison.base_share(gone), comparison.test_share(new)].map(percent);
            renames.push([old, new, format!("{old_name} -> {new_name}")]);
        }
        ListLayout { width: None, ..layout }.print_table(renames, out)
    }

    fn table<'h>(&self, pairs: &[FunctionPair<'_>], heading: &'h str) -> TextTable<'h> {
        let comparison = self.comparison;
        let mut table = ranking_table(&["Change", "Old", "New", "Status"], heading);
        for pair in pairs {
            let cell = |share, absent| if pair.status == absent { "-".to_owned() } else { percent(share) };
            table.push([
                format!("{:+.2}", pair.change * 100.0),
                cell(comparison.base_share(pair), ChangeStatus::New),
                cell(comparison.test_share(pair), ChangeStatus::Gone),
                pair.status.name().to_owned(),
                readable(comparison.name(pair)),
            ]);
        }
        table
    }

    fn print_json(&self, out: &mut dyn Write) -> Result<()> {
        let comparison = self.comparison;
        let Comparison { base, test, by, .. } = *comparison;
        let name = |pair| JsonName::new(comparison.name(pair));
        let mut object = JsonObject::new(out);
        object.field("kind", test.subject.name())?.field("base", &base.file)?.field("test", &test.file)?;
        object.field("base_total", base.total(by))?.field("test_total", test.total(by))?;
        for status in DIFFERENT {
            object.field(status.name(), self.tallies[status as usize])?;
        }
        object
            .list("renames", &self.renames, |LikelyRename { gone, new }| RenameJson {
                from: name(gone),
                to: name(new),
            })?
            .list("functions", &self.largest, |pair| ChangeJson {
                name: name(pair),
                status: pair.status.name(),
                base_share: comparison.base_share(pair),
                test_share: comparison.test_share(pair),
                base_total: pair.base.map_or(0, |function| function.count(by)),
                test_total: pair.test.map_or(0, |function| function.count(by)),
            })?
            .end()
    }
}
