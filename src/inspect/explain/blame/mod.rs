//! `blame`: which inputs of a merge give the counts of some functions.

mod weigh;

use std::cmp::Reverse;
use std::io::Write;

use serde::Serialize;

pub(crate) use self::weigh::BlameQuestion;
use self::weigh::{InputContribution, InputWeigher};
use super::{ListLayout, keep_first, share};
use crate::diagnostic::{Error, ErrorKind, Fault, Printable, Result, Warning, counted, shortened};
use crate::ingest::{Ingest, Inputs, Outcome, Verdict};
use crate::inspect::explain::ranking_table;
use crate::inspect::report::ReportSubject;
use crate::profile::Input;
use crate::text::{JsonObject, grouped, percent};

/// Inputs are outliers if each gives at least this many times as much as any other.
const OUTLIER_FACTOR: u128 = 10;
/// The most inputs that are called outliers. More than this are a second kind of workload, and not an accident.
const MOST_OUTLIERS: usize = 10;
/// The most errors, and the most warnings, that are kept for printing.
const MOST_FINDINGS: usize = 10;

/// The inputs that give the most. It holds only as many as are to be printed.
#[derive(Default)]
pub(crate) struct Blame {
    /// The kind of the first input that holds any data.
    subject: Option<ReportSubject>,
    /// The inputs that gave the most, largest first.
    rows: Vec<BlameRow>,
    total: u128,
    /// How many inputs were counted, and how many of those gave anything.
    pub inputs: u64,
    pub contributors: u64,
    /// How many could not be counted, and what is wrong with the first few.
    pub rejected: u64,
    pub rejections: Vec<Error>,
    pub warnings: Vec<Warning>,
}

struct BlameRow {
    path: String,
    total: u128,
    /// The position among the inputs, which breaks ties.
    order: u64,
}

#[derive(Serialize)]
struct BlameJson<'a> {
    path: &'a str,
    total: u128,
    share: f64,
    outlier: bool,
}

impl Blame {
    /// Reads `inputs` in parallel, and keeps the largest `rows` of them.
    pub fn new(ingest: &Ingest, inputs: &Inputs, question: BlameQuestion<'_>, rows: usize) -> Result<Self> {
        let weigher = InputWeigher::new(question);
        let mut blame = Self::default();
        let kept = rows.max(MOST_OUTLIERS + 1);
        ingest.run(
            inputs,
            |input: &Input<'_>| weigher.weigh(input),
            |outcome| {
                if blame.rows.len() >= kept.saturating_mul(2) {
                    blame.keep_largest(kept);
                }
                blame.add(outcome)
            },
        )?;
        blame.keep_largest(kept);
        Ok(blame)
    }

    fn add(&mut self, Outcome { name, verdict, .. }: Outcome<InputContribution>) -> Result<()> {
        let error = match verdict {
            Verdict::Done(InputContribution { subject: Some(this), .. })
                if self.subject.is_some_and(|first| first != this) =>
            {
                let this = this.description();
                let first = self.subject.map(ReportSubject::description).unwrap_or_default();
                let cause = format!("{this} counts cannot be added to the {first} counts of earlier inputs");
                Error::new(ErrorKind::Incompatible, cause).in_file(&name)
            }
            Verdict::Done(InputContribution { subject, total, warnings }) => {
                for warning in warnings {
                    self.warn(warning);
                }
                self.subject = self.subject.or(subject);
                self.count(name, total);
                return Ok(());
            }
            Verdict::Skipped(warning) => {
                self.warn(warning);
                return Ok(());
            }
            Verdict::Failed(error) if error.fault() == Fault::System => return Err(error),
            Verdict::Failed(error) | Verdict::Suspect(error) => error,
        };
        self.rejected += 1;
        if self.rejections.len() < MOST_FINDINGS {
            self.rejections.push(error);
        }
        Ok(())
    }

    fn count(&mut self, path: String, total: u128) {
        self.inputs += 1;
        if total != 0 {
            self.contributors += 1;
            self.total = self.total.saturating_add(total);
            self.rows.push(BlameRow { path: shortened(path), total, order: self.inputs });
        }
    }

    fn warn(&mut self, warning: Warning) {
        if self.warnings.len() < MOST_FINDINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    fn keep_largest(&mut self, count: usize) {
        let key = |row: &BlameRow| (Reverse(row.total), row.order);
        keep_first(&mut self.rows, count, |a, b| key(a).cmp(&key(b)));
    }

    /// How many of the first rows are outliers. They must be far above all the others, and a minority.
    fn outliers(&self) -> usize {
        let most = MOST_OUTLIERS.min(self.contributors.saturating_sub(1) as usize / 2);
        let has_gap = |&count: &usize| self.rows[count - 1].total / OUTLIER_FACTOR >= self.rows[count].total;
        (1..=most).rfind(has_gap).unwrap_or(0)
    }

    pub fn print(&self, layout: ListLayout, out: &mut dyn Write) -> Result<()> {
        let rows = &self.rows[..self.rows.len().min(layout.rows)];
        if layout.json { self.print_json(rows, out) } else { self.print_text(rows, layout, out) }
    }

    fn print_text(&self, rows: &[BlameRow], layout: ListLayout, out: &mut dyn Write) -> Result<()> {
        let subject = self.subject.unwrap_or(ReportSubject::Instr);
        let total = counted(grouped(self.total), subject.unit());
        let inputs = counted(grouped(self.inputs), "input");
        writeln!(out, "{total} from {} of {inputs}", grouped(self.contributors))?;
        let mut table = ranking_table(&["Share", "Running", subject.heading()], "Input");
        let mut running = 0u128;
        for row in rows {
            running = running.saturating_add(row.total);
            let [own, so_far] = [row.total, running].map(|count| percent(share(count, self.total)));
            table.push([own, so_far, grouped(row.total).to_string(), Printable::new(&row.path).to_string()]);
        }
        // Paths are never shortened to fit, because the user needs them whole.
        ListLayout { width: None, ..layout }.print_table(table, out)?;
        let left_out = self.contributors - rows.len() as u64;
        if left_out != 0 {
            let rest = percent(share(self.total - running, self.total));
            writeln!(out, "\n{} with {rest}", counted(grouped(left_out), "more input"))?;
        }
        let outliers = self.outliers();
        if outliers != 0 {
            let last = &self.rows[outliers - 1];
            let next = &self.rows[outliers];
            let who = match outliers {
                1 => format!("{} is far above the rest: it gives", Printable::new(&last.path)),
                _ => format!("The first {outliers} inputs are far above the rest: each gives at least"),
            };
            writeln!(out, "\n{who} {} times as much as the next.", grouped(last.total / next.total))?;
        }
        Ok(())
    }

    fn print_json(&self, rows: &[BlameRow], out: &mut dyn Write) -> Result<()> {
        let largest_ordinary = self.rows.get(self.outliers()).map_or(0, |row| row.total);
        JsonObject::new(out)
            .field("kind", self.subject.map(ReportSubject::name))?
            .field("total", self.total)?
            .field("counted", self.inputs)?
            .field("rejected", self.rejected)?
            .list("inputs", rows, |BlameRow { path, total, .. }| BlameJson {
                path,
                total: *total,
                share: share(*total, self.total),
                outlier: *total > largest_ordinary,
            })?
            .end()
    }
}
