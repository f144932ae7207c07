//! `stale`: how much of a profile a build can still use.

mod counters;
mod judgement;
mod stacks;

use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;

use self::judgement::{Judgement, LossCause, LostCounts, sum};
use super::names::{JsonName, readable};
use super::{Attribution, Breakdown, ListLayout, keep_first, ranking_table, share};
use crate::binary::{CodeFunctions, CountedFunctions, FunctionTable};
use crate::diagnostic::{Printable, Remedy, Result, Warning, WarningKind, counted};
use crate::inspect::report::ReportSubject;
use crate::instr::Kind;
use crate::text::{JsonObject, Percent, grouped, percent};

/// A profile's total, divided by what a build can do with it.
pub(crate) struct Staleness<'a> {
    profile: &'a Breakdown,
    programs: &'a [PathBuf],
    /// The build's functions. They supply the names that the profile has only as MD5s.
    build: FunctionTable,
    judgement: Judgement<'a>,
}

#[derive(Serialize)]
struct LossJson<'a> {
    #[serde(flatten)]
    name: JsonName<'a>,
    total: u64,
    share: f64,
}

/// The functions of a build, as a profile of one kind knows them.
pub(crate) enum JudgedBuild {
    Counted(CountedFunctions),
    Code(CodeFunctions),
}

impl JudgedBuild {
    pub fn read(programs: &[PathBuf], subject: ReportSubject) -> Result<Self> {
        match subject {
            ReportSubject::Instr => CountedFunctions::read(programs).map(Self::Counted),
            ReportSubject::Sample | ReportSubject::Memory => CodeFunctions::read(programs).map(Self::Code),
        }
    }

    /// Whether its counters are those from after inlining.
    pub fn is_context_sensitive(&self) -> bool {
        let Self::Counted(build) = self else { return false };
        counters::instrumentation_of(build).is_some_and(|kind| kind.contains(Kind::CONTEXT_SENSITIVE))
    }
}

impl<'a> Staleness<'a> {
    /// Compares `profile` with the build that `programs` make up. The profile must have been read with the names of all
    /// functions, even those that never ran.
    pub fn new(profile: &'a Breakdown, build: JudgedBuild, programs: &'a [PathBuf]) -> Result<Self> {
        let (judgement, build) = match build {
            JudgedBuild::Counted(build) => (counters::judge(profile, &build), build.table),
            JudgedBuild::Code(build) => (stacks::judge(profile, &build)?, build.table),
        };
        Ok(Self { profile, programs, build, judgement })
    }

    /// What explains a poor result, and what would help.
    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = self.judgement.warnings.clone();
        let ignored = self.lost(LossCause::Ignored);
        if ignored != 0 {
            let share = percent(self.share(ignored));
            let finding = format!("the compiler would ignore {share} of the profile: {}", self.judgement.why_ignored);
            warnings.push(Warning::new(WarningKind::Notice, finding));
        }
        if self.recoverable() != 0 {
            let share = percent(self.share(self.recoverable()));
            let finding = format!("{share} of the profile is lost only to names that the compiler made up");
            warnings.push(Warning::new(WarningKind::Notice, finding).with_remedy(Remedy::FitToProgram));
        }
        warnings
    }

    /// The reason why the build is not known to use `least` percent of the profile, or `None` if it is.
    pub fn shortfall(&self, least: f64) -> Option<String> {
        let rounded_down = |count| Percent((self.share(count) * 1e4).floor() / 1e2, 2);
        let usable = self.usable_total();
        let verified = usable.saturating_sub(self.judgement.unverified);
        if !self.reaches(usable, least) {
            Some(format!("the build can use {} of the profile, below the minimum of {least}%", rounded_down(usable)))
        } else if !self.reaches(verified, least) {
            Some(format!(
                "the build is known to use only {} of the profile, below the minimum of {least}%; \
                 it needs debug info (-g) to show whether it has the inlined functions",
                rounded_down(verified)
            ))
        } else {
            None
        }
    }

    /// Whether `count` is at least `percent` of the total. Only the whole total reaches 100.
    fn reaches(&self, count: u128, percent: f64) -> bool {
        let total = self.total();
        // A single division rounds in the same way as the parsing of the percentage, so an exact tie passes.
        let reached = if total == 0 { 0.0 } else { count as f64 * 100.0 / total as f64 };
        reached >= percent && (percent < 100.0 || count == total)
    }

    /// The share that the build can use. It is 0 for a profile without counts.
    fn usable(&self) -> f64 {
        self.share(self.usable_total())
    }

    fn total(&self) -> u128 {
        self.profile.total(Attribution::Own)
    }

    fn usable_total(&self) -> u128 {
        self.total().saturating_sub(sum(&self.judgement.losses))
    }

    /// The lost counts that fitting the profile's names to the build would make usable.
    fn recoverable(&self) -> u128 {
        sum(&self.judgement.losses).saturating_sub(self.judgement.lost_after_renaming)
    }

    fn losses(&self, cause: LossCause) -> impl Iterator<Item = &LostCounts<'a>> {
        self.judgement.losses.iter().filter(move |loss| loss.cause == cause)
    }

    fn lost(&self, cause: LossCause) -> u128 {
        sum(self.losses(cause))
    }

    fn share(&self, count: impl Into<u128>) -> f64 {
        share(count, self.total())
    }

    fn name(&self, loss: &LostCounts<'a>) -> &[u8] {
        match self.build.name(loss.function.md5) {
            Some(name) if !loss.function.is_named => name,
            _ => self.profile.name(loss.function),
        }
    }

    fn hottest(&self, cause: LossCause, rows: usize) -> Vec<LostCounts<'a>> {
        let mut losses = Vec::from_iter(self.losses(cause).copied());
        keep_first(&mut losses, rows, |a, b| b.count.cmp(&a.count).then_with(|| self.name(a).cmp(self.name(b))));
        losses
    }

    pub fn print(&self, layout: ListLayout, out: &mut dyn Write) -> Result<()> {
        if layout.json { self.print_json(layout, out) } else { self.print_text(layout, out) }
    }

    fn print_text(&self, layout: ListLayout, out: &mut dyn Write) -> Result<()> {
        let programs = Vec::from_iter(self.programs.iter().map(|path| path.to_string_lossy())).join(", ");
        let file = Printable::new(&self.profile.file);
        writeln!(out, "{} can use {} of {file}", Printable::new(&programs), percent(self.usable()))?;
        self.print_verdicts(layout, out)?;
        for cause in LossCause::ALL {
            let mut table = ranking_table(&["Share", self.profile.subject.heading()], cause.heading());
            for loss in self.hottest(cause, layout.rows) {
                let name = readable(self.name(&loss));
                table.push([percent(self.share(loss.count)), grouped(loss.count).to_string(), name]);
            }
            layout.print_table(table, out)?;
        }
        let checked = Vec::from_iter(self.judgement.checked.iter().map(|evidence| evidence.description()));
        writeln!(out, "\nChecked: {}", checked.join(", "))?;
        for (missing, consequence) in &self.judgement.unchecked {
            writeln!(out, "Not checked: {}, {consequence}", missing.description())?;
        }
        Ok(())
    }

    fn print_verdicts(&self, layout: ListLayout, out: &mut dyn Write) -> Result<()> {
        let mut table = ranking_table(&["Share", self.profile.subject.heading()], "Verdict");
        let mut push = |count, verdict| table.push([percent(self.share(count)), grouped(count).to_string(), verdict]);
        push(self.usable_total(), "usable".to_owned());
        for cause in LossCause::ALL {
            let functions = self.losses(cause).count();
            if functions != 0 || cause != LossCause::Ignored {
                let functions = counted(grouped(functions), "function");
                push(self.lost(cause), format!("{}: {functions} {}", cause.name(), cause.description()));
            }
        }
        if self.recoverable() != 0 {
            push(self.recoverable(), "of those gone, usable again under the build's names".to_owned());
        }
        ListLayout { width: None, ..layout }.print_table(table, out)
    }

    fn print_json(&self, layout: ListLayout, out: &mut dyn Write) -> Result<()> {
        let mut object = JsonObject::new(out);
        object.field("path", &self.profile.file)?;
        object.field("kind", self.profile.subject.name())?;
        object.field("total", self.total())?;
        object.field("usable", self.usable())?;
        for cause in LossCause::ALL {
            object.field(cause.name(), self.share(self.lost(cause)))?;
        }
        object.field("recoverable", self.share(self.recoverable()))?;
        object.field("checked", &self.judgement.checked)?;
        object.field("unchecked", Vec::from_iter(self.judgement.unchecked.iter().map(|&(missing, _)| missing)))?;
        for cause in LossCause::ALL {
            object.list(&format!("{}_functions", cause.name()), &self.hottest(cause, layout.rows), |loss| {
                LossJson { name: JsonName::new(self.name(loss)), total: loss.count, share: self.share(loss.count) }
            })?;
        }
        object.end()
    }
}
