//! The edits of a finished profile, and their order.

use super::change::{Change, Step};
use super::editable::{Amount, Callee, Editable, Function};
use super::hottest::{Cutoff, Hottest};
use super::names::NameList;
use super::programs::Programs;
use super::unmatched;
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::profile::{FunctionFilter, Weight};

/// Edits for a finished profile of type `P`. They apply in the order of the fields; the default changes nothing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Edits<P> {
    /// Scales the profile to this total, unless its total is 0.
    pub normalize_to: Option<u64>,
    /// Takes the counts of this profile away, each stopping at 0.
    pub subtract: Option<P>,
    /// Removes the inlinees and call targets that this filter or the two lists leave out.
    ///
    /// The default filter, which keeps everything, leaves that to the lists.
    pub filter_callees: Option<FunctionFilter>,
    /// Keeps only the functions with these names.
    pub keep_functions: Option<NameList>,
    /// Drops the functions with these names.
    pub drop_functions: Option<NameList>,
    /// Keeps only the functions that one of these programs has.
    pub only_in: Option<Programs>,
    /// Removes each inlinee whose total is below this. The totals of its callers stay.
    pub trim_inlinees: Option<u64>,
    /// Keeps only the functions with the largest totals. Ties go by name.
    pub keep_hottest: Option<Hottest>,
}

impl<P> Default for Edits<P> {
    fn default() -> Self {
        Self {
            normalize_to: None,
            subtract: None,
            filter_callees: None,
            keep_functions: None,
            drop_functions: None,
            only_in: None,
            trim_inlinees: None,
            keep_hottest: None,
        }
    }
}

impl<P: Editable> Edits<P> {
    /// Edits `profile`, and says what each edit did. If an edit fails, the earlier ones remain applied.
    pub fn apply(&self, profile: &mut P) -> Result<Vec<Change>> {
        let mut editor = Editor { profile, changes: Vec::new() };
        if let Some(total) = self.normalize_to {
            editor.normalize(total)?;
        }
        if let Some(other) = &self.subtract {
            editor.subtract(other)?;
        }
        self.select_by_name(&mut editor)?;
        if let Some(programs) = &self.only_in {
            editor.keep_only_in(programs)?;
        }
        if let Some(least) = self.trim_inlinees {
            editor
                .retain_callees(Step::TrimInlinees, |role, callee| role != Callee::Inlinee || callee.total >= least)?;
        }
        if let Some(hottest) = self.keep_hottest {
            let cutoff = hottest.cutoff(editor.profile, editor.amount()?.total)?;
            editor.retain(Step::KeepHottest, |function| cutoff.keeps(function))?;
        }
        Ok(editor.changes)
    }

    fn select_by_name(&self, editor: &mut Editor<'_, P>) -> Result<()> {
        let keep = self.keep_functions.as_ref();
        let drop = self.drop_functions.as_ref();
        // Both lists are judged on the whole profile, before one has removed what the other names.
        let keep_warning = editor.check_list(keep, "the list to keep")?;
        let mut drop_warning = editor.check_list(drop, "the list to drop")?;
        // Callees go first, since an instrumentation profile knows the name of a call target only by its record.
        if let Some(filter) = &self.filter_callees {
            let removed = editor.retain_callees(Step::FilterCallees, |_, callee| {
                filter.keeps_function(callee.name, callee.md5)
                    && keep.is_none_or(|list| list.contains(callee))
                    && !drop.is_some_and(|list| list.contains(callee))
            })?;
            drop_warning = drop_warning.filter(|_| removed.functions == 0);
        }
        if let Some(list) = keep {
            editor.retain(Step::KeepFunctions, |function| list.contains(function))?.warnings.extend(keep_warning);
        }
        if let Some(list) = drop {
            editor.retain(Step::DropFunctions, |function| !list.contains(function))?.warnings.extend(drop_warning);
        }
        Ok(())
    }
}

/// Drops the coldest functions until the output has at most `limit` bytes.
///
/// `size_with` gives the size of the output if only the functions that a cutoff keeps were written.
pub(crate) fn limit_size<P: Editable>(
    profile: &mut P,
    limit: u64,
    size_with: impl Fn(&P, &Cutoff) -> Result<u64>,
) -> Result<Change> {
    let cutoff = Cutoff::lowest(profile, |cutoff, _| Ok(size_with(profile, cutoff)? <= limit))?;
    if cutoff.keeps_nothing() {
        let cause = format_args!("Too much profile data: not even the hottest function fits in {limit} bytes");
        return Err(Error::limit(cause));
    }
    let mut editor = Editor { profile, changes: Vec::new() };
    editor.retain(Step::LimitSize, |function| cutoff.keeps(function)).cloned()
}

/// A profile, and the changes made to it so far.
struct Editor<'a, P> {
    profile: &'a mut P,
    changes: Vec<Change>,
}

impl<P: Editable> Editor<'_, P> {
    fn amount(&self) -> Result<Amount> {
        self.changes.last().map_or_else(|| self.profile.amount(), |change| Ok(change.after))
    }

    fn record(&mut self, step: Step, before: Amount, after: Amount, removed: Amount) -> &mut Change {
        let index = self.changes.len();
        self.changes.push(Change { step, before, after, removed, warnings: Vec::new() });
        &mut self.changes[index]
    }

    fn normalize(&mut self, total: u64) -> Result<()> {
        let before = self.amount()?;
        let weight = if before.total == 0 { Weight::ONE } else { Weight::ratio(total.into(), before.total)? };
        let warnings = self.profile.scale(weight)?;
        let after = self.profile.amount()?;
        self.record(Step::Normalize, before, after, Amount::default()).warnings = warnings;
        Ok(())
    }

    fn subtract(&mut self, other: &P) -> Result<()> {
        let before = self.amount()?;
        let asked = other.amount()?.total;
        let removed = self.profile.subtract(other)?;
        let after = Amount { total: before.total.saturating_sub(removed.total), ..before };
        let change = self.record(Step::Subtract, before, after, removed);
        if removed.total < asked {
            let finding = format!(
                "{} of the {asked} counts to subtract were not there: their functions are missing, have another shape or ran less",
                asked - removed.total
            );
            change.warnings.push(Warning::new(WarningKind::Notice, finding));
        }
        Ok(())
    }

    fn keep_only_in(&mut self, programs: &Programs) -> Result<()> {
        let change = self.retain(Step::OnlyIn, |function| programs.contains(function))?;
        let finding = match (change.removed.functions, change.after.functions) {
            (1.., 0) => "the program has none of the profile's functions; is it the right one?",
            (1.., _) if programs.may_hide_inlined_functions() => {
                "the program has no debug info, so functions that it has only as inlined code were dropped too"
            }
            _ => return Ok(()),
        };
        change.warnings.push(Warning::new(WarningKind::Notice, finding));
        Ok(())
    }

    fn retain(&mut self, step: Step, keep: impl Fn(Function<'_>) -> bool + Sync) -> Result<&mut Change> {
        let before = self.amount()?;
        let removed = self.profile.retain(keep)?;
        let after = Amount { functions: before.functions - removed.functions, total: before.total - removed.total };
        Ok(self.record(step, before, after, removed))
    }

    fn retain_callees(&mut self, step: Step, keep: impl Fn(Callee, Function<'_>) -> bool + Sync) -> Result<Amount> {
        let amount = self.amount()?;
        let removed = self.profile.retain_callees(keep)?;
        self.record(step, amount, amount, removed);
        Ok(removed)
    }

    /// The warning for a list that names no function of the profile.
    fn check_list(&self, list: Option<&NameList>, what: &str) -> Result<Option<Warning>> {
        let Some(list) = list else { return Ok(None) };
        let mut is_matched = false;
        self.profile.visit(|function| is_matched |= list.contains(function))?;
        (!is_matched).then(|| unmatched::of_list(self.profile, list, what)).transpose()
    }
}
