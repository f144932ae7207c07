//! Finding the reasons why a report may be wrong, and dropping the warnings about sources that are not in it.

use bstr::ByteSlice;

use super::models::SourceFacts;
use crate::coverage::files::{Coverage, SourceFile};
use crate::coverage::findings::{Doubt, DoubtKind, Findings, Mismatch, MismatchCause, Rules};
use crate::coverage::instance::PathId;
use crate::coverage::lines::LineSet;
use crate::coverage::load::OldestBuild;
use crate::diagnostic::{Remedy, Warning, WarningKind, counted};
use crate::text::demangle;

impl Coverage {
    /// Adds a doubt for each source that has changed since it was compiled, because its line numbers no longer match.
    pub(super) fn doubt_outdated_sources(
        &mut self,
        builds: &[Option<OldestBuild>],
        sources: &[SourceFacts],
        findings: &mut Findings,
    ) {
        for &SourceFacts { id, line_total, .. } in sources {
            let source = &mut self.sources[id as usize];
            let build = builds.get(id as usize).and_then(Option::as_ref);
            let lines_counted = source.model.lines.end().map_or(0, |end| end - 1);
            // `llvm-cov` counts the line after the last of a file that is included in a function.
            let is_too_short = lines_counted > line_total + u32::from(self.rules == Rules::Llvm);
            let lines = counted(line_total, "line");
            let finding = match build {
                Some(build) if is_too_short && source.traced.is_empty() => {
                    format!("it has {lines}, but {} was built from one with {lines_counted}", build.name)
                }
                _ if is_too_short => format!("it has {lines}, but its counts are of one with {lines_counted}"),
                // A moved source is a copy, so its modification time says nothing about the one that was compiled.
                Some(build) if !source.location.is_moved && source.location.modified > Some(build.modified) => {
                    format!("it has changed since {} was built", build.name)
                }
                _ => continue,
            };
            if is_too_short && self.rules == Rules::Exact {
                source.exclude(&LineSet::over(line_total + 1..u32::MAX, ()), &self.tables);
            }
            let warning = Warning::new(WarningKind::HashMismatch, finding).with_remedy(Remedy::RunAgain);
            let warning = warning.in_input(&source.location.shown.to_str_lossy(), 0);
            findings.doubts.push(Doubt::new(DoubtKind::Outdated, warning).about(id, 0..u32::MAX));
        }
    }

    /// Keeps the findings that are about the sources of the report.
    pub(super) fn keep_findings(&mut self, findings: Findings) {
        let Findings { notes, mut warnings, source_warnings, mut doubts, mut mismatches } = findings;
        // The selector decides, and not `files`: `llvm-cov` drops a mismatched function, and with it a source that has
        // no other.
        let is_selected = |path: PathId| self.selector.selects(&self.sources[path as usize].location);
        let relevant = source_warnings.into_iter().filter(|found| found.paths.iter().copied().any(is_selected));
        warnings.extend(relevant.map(|found| found.warning));
        warnings.extend(self.files().filter_map(warning_of_unknown_lines));
        if self.rules == Rules::Exact {
            mismatches.retain(|mismatch| is_selected(mismatch.path));
        }
        let is_counted = |it: &Mismatch| !self.sources[it.path as usize].excluded_lines.contains(it.lines.start);
        for mismatch in
            mismatches.iter().filter(|it| it.cause != MismatchCause::Unused && is_selected(it.path) && is_counted(it))
        {
            let source = self.sources[mismatch.path as usize].location.shown.as_bstr();
            let warning = Warning::new(WarningKind::HashMismatch, mismatch.cause).with_remedy(Remedy::RunAgain);
            let warning = warning.in_input(&format!("{source}:{}", mismatch.lines.start), 0);
            let doubt = Doubt::new(DoubtKind::Mismatched, warning.in_function(demangle(&mismatch.function).as_bytes()));
            doubts.push(doubt.about(mismatch.path, mismatch.lines.clone()));
        }
        self.notes = notes;
        self.warnings = warnings;
        self.doubts = doubts;
        self.mismatches = mismatches;
    }
}

fn warning_of_unknown_lines(file: SourceFile<'_>) -> Option<Warning> {
    let (first, _) = file.model().lines.runs().find(|(_, count)| count.known().is_none())?;
    let finding = format!(
        "counts below zero leave {} unknown and in no total; longjmp causes that, and so do threads without \
         -fprofile-update=atomic",
        counted(file.unknown_lines(), "line")
    );
    Some(
        Warning::new(WarningKind::DataDropped, finding)
            .in_input(&format!("{}:{}", file.path().as_bstr(), first.start), 0),
    )
}
