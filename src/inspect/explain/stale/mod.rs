//! `stale`: how much of a profile a build can still use.

mod judge;

use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;

use self::judge::{Evidence, Judgement, Loss};
use super::{Attribution, Breakdown, ListLayout, keep_first, share};
use crate::binary::{CodeFunctions, CountedFunctions};
use crate::diagnostic::{Printable, Result, Warning, counted};
use crate::inspect::explain::names::{JsonName, readable};
use crate::inspect::explain::ranking_table;
use crate::inspect::report::ReportSubject;
use crate::text::{JsonObject, grouped, percent};

/// A profile's total, divided by what a build can do with it.
pub(crate) struct Staleness<'a> {
    profile: &'a Breakdown,
    programs: &'a [PathBuf],
    /// Gives names to functions that the profile knows only by their MD5.
    code: CodeFunctions,
    judgement: Judgement<'a>,
}

#[derive(Serialize)]
struct JsonRow<'a> {
    #[serde(flatten)]
    name: JsonName<'a>,
    total: u64,
    share: f64,
}

impl<'a> Staleness<'a> {
    /// Compares `profile` with a build, which consists of `programs`.
    pub fn new(profile: &'a Breakdown, programs: &'a [PathBuf]) -> Result<Self> {
        let (judgement, code) = match profile.subject {
            ReportSubject::Instr => {
                (judge::counters(profile, &CountedFunctions::read(programs)?), CodeFunctions::default())
            }
            ReportSubject::Sample | ReportSubject::Memory => {
                let code = CodeFunctions::read(programs)?;
                (judge::stacks(profile, &code)?, code)
            }
        };
        Ok(Self { profile, programs, code, judgement })
    }

    /// What may explain a poor result.
    pub fn warnings(&self) -> &[Warning] {
        &self.judgement.warnings
    }

    /// The share that the build can use. It is 0 for a profile without counts.
    pub fn usable(&self) -> f64 {
        self.share(self.usable_total())
    }

    /// Whether the usable share is at least so many percent. Only a profile that loses nothing reaches 100.
    pub fn reaches(&self, percent: f64) -> bool {
        let total = self.profile.total(Attribution::Own);
        // One division rounds just as the parsing of the percentage did, so an exact tie passes.
        let usable = if total == 0 { 0.0 } else { self.usable_total() as f64 * 100.0 / total as f64 };
        usable >= percent && (percent < 100.0 || self.usable_total() == total)
    }

    fn usable_total(&self) -> u128 {
        self.profile.total(Attribution::Own).saturating_sub(sum(&self.judgement.reshaped) + sum(&self.judgement.gone))
    }

    fn share(&self, count: impl Into<u128>) -> f64 {
        share(count, self.profile.total(Attribution::Own))
    }

    fn name(&self, loss: &Loss<'a>) -> &[u8] {
        let from_program = || self.code.name(loss.function.md5).filter(|_| !loss.function.is_named);
        from_program().unwrap_or_else(|| self.profile.name(loss.function))
    }

    fn hottest(&self, losses: &[Loss<'a>], rows: usize) -> Vec<Loss<'a>> {
        let mut losses = losses.to_vec();
        keep_first(&mut losses, rows, |a, b| b.count.cmp(&a.count).then_with(|| self.name(a).cmp(self.name(b))));
        losses
    }

    pub fn print(&self, layout: ListLayout, out: &mut dyn Write) -> Result<()> {
        if layout.json { self.print_json(layout, out) } else { self.print_text(layout, out) }
    }

    fn print_text(&self, layout: ListLayout, out: &mut dyn Write) -> Result<()> {
        let Judgement { reshaped, gone, checked, unchecked, .. } = &self.judgement;
        let programs: Vec<_> = self.programs.iter().map(|path| path.to_string_lossy()).collect();
        let file = Printable::new(&self.profile.file);
        let usable = percent(self.usable());
        writeln!(out, "{} can use {usable} of {file}", Printable::new(&programs.join(", ")))?;
        let heading = self.profile.subject.heading();
        let functions = |losses: &[Loss<'_>]| counted(grouped(losses.len()), "function");
        let mut summary = ranking_table(&["Share", heading], "Verdict");
        for (count, verdict) in [
            (self.usable_total(), "usable".to_owned()),
            (sum(reshaped), format!("reshaped: {} with other control flow", functions(reshaped))),
            (sum(gone), format!("gone: {} not in the build", functions(gone))),
        ] {
            summary.push([percent(self.share(count)), grouped(count).to_string(), verdict]);
        }
        ListLayout { width: None, ..layout }.print_table(summary, out)?;
        for (losses, title) in [(reshaped, "Reshaped"), (gone, "Gone")] {
            let mut table = ranking_table(&["Share", heading], title);
            for loss in self.hottest(losses, layout.rows) {
                table.push([
                    percent(self.share(loss.count)),
                    grouped(loss.count).to_string(),
                    readable(self.name(&loss)),
                ]);
            }
            layout.print_table(table, out)?;
        }
        writeln!(out, "\nChecked: {}", Vec::from_iter(checked.iter().map(|found| found.description())).join(", "))?;
        for (missing, consequence) in unchecked {
            writeln!(out, "Not checked: {}, {consequence}", missing.description())?;
        }
        Ok(())
    }

    fn print_json(&self, layout: ListLayout, out: &mut dyn Write) -> Result<()> {
        let Judgement { reshaped, gone, checked, unchecked, .. } = &self.judgement;
        let row = |loss: &Loss<'a>| JsonRow {
            name: JsonName::new(self.name(loss)),
            total: loss.count,
            share: self.share(loss.count),
        };
        JsonObject::new(out)
            .field("path", &self.profile.file)?
            .field("kind", self.profile.subject.name())?
            .field("total", self.profile.total(Attribution::Own))?
            .field("usable", self.usable())?
            .field("reshaped", self.share(sum(reshaped)))?
            .field("gone", self.share(sum(gone)))?
            .field("checked", checked)?
            .field("unchecked", unchecked.iter().map(|&(missing, _)| missing).collect::<Vec<Evidence>>())?
            .list("reshaped_functions", &self.hottest(reshaped, layout.rows), row)?
            .list("gone_functions", &self.hottest(gone, layout.rows), row)?
            .end()
    }
}

fn sum(losses: &[Loss<'_>]) -> u128 {
    losses.iter().map(|loss| u128::from(loss.count)).sum()
}
