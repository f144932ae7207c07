//! Editing a merged profile and writing it, as the flags say.

use super::edit_flags::account_of;
use super::sample_flags::Supplement;
use crate::cli::flags::ReleaseChoice;
use crate::cli::messages;
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::edit::{self, Change, Edits, Step};
use crate::fleet::{Kind, Profile};
use crate::profile::Release;
use crate::system::{Output, Written};
use crate::{instr, sample};

/// Edits and writes the result of a merge. It is made before the merge, so that a mistake in the flags shows at once.
pub(in crate::cli) struct Writer {
    pub(super) edits: Edits<Profile>,
    pub(super) supplement: Option<Supplement>,
    /// The options for instrumentation profiles, or `None` if the chosen format exists only for samples.
    pub(super) instr: Option<instr::WriteOptions>,
    /// The options for sample profiles. Their filter and size limit also apply to instrumentation profiles.
    pub(super) sample: sample::WriteOptions,
    pub(super) release: ReleaseChoice,
    pub(super) is_lossless: bool,
    pub(super) idle_flags: IdleFlags,
}

/// The typed flags that have no effect on each kind of profile.
#[derive(Default)]
pub(super) struct IdleFlags {
    pub for_instr: Vec<String>,
    pub for_samples: Vec<String>,
}

/// A written profile, and the edits that came before.
pub(super) struct WrittenProfile {
    changes: Vec<Change>,
    written: Written,
    /// The line that says what `--for-program` did.
    fitted: Option<String>,
}

impl WrittenProfile {
    /// Prints what the edits did and what the output could not hold.
    pub fn print(self) -> Written {
        self.changes.iter().map(account_of).for_each(messages::note);
        if let Some((dropped, all)) = self.written.filtered {
            messages::plain(format_args!("{dropped} of {all} functions in the original profile are filtered."));
        }
        messages::warnings(&self.written.warnings);
        self.fitted.into_iter().for_each(messages::note);
        self.written
    }
}

impl Writer {
    /// The release to write for. `oldest` is the oldest that could have made the inputs, and `of_inputs` is their
    /// default.
    pub fn release(&self, oldest: Release, of_inputs: Option<Release>) -> Option<Release> {
        match self.release {
            ReleaseChoice::Named(release) => Some(release),
            ReleaseChoice::Auto => Some(oldest),
            ReleaseChoice::Default if self.sample.format == Some(sample::Format::Text) => None,
            ReleaseChoice::Default => of_inputs,
        }
    }

    /// Edits and writes `profile` for `release`, and prints nothing. What the edits did is among the warnings.
    pub fn write_silently(
        &self,
        profile: &mut Profile,
        release: Option<Release>,
        output: Output<'_>,
    ) -> Result<Written> {
        let WrittenProfile { changes, mut written, fitted } = self.deliver(profile, release, output)?;
        written.warnings.extend(fitted.map(|line| Warning::new(WarningKind::Notice, line)));
        let accounts = changes.iter().map(|change| Warning::new(WarningKind::Notice, account_of(change)));
        written.warnings.splice(0..0, accounts);
        Ok(written)
    }

    /// The warning for the flags that mean nothing to profiles of this kind.
    pub fn check_flags(&self, kind: Kind) -> Option<Warning> {
        let (flags, kind) = match kind {
            Kind::Instr => (&self.idle_flags.for_instr, "instrumentation"),
            Kind::Sample => (&self.idle_flags.for_samples, "sample"),
        };
        let verb = if flags.len() == 1 { "has" } else { "have" };
        let finding = format!("{} {verb} no effect on {kind} profiles", flags.join(", "));
        (!flags.is_empty()).then(|| Warning::new(WarningKind::Notice, finding))
    }

    /// Edits and writes `profile` for `release`.
    pub(super) fn deliver(
        &self,
        profile: &mut Profile,
        release: Option<Release>,
        output: Output<'_>,
    ) -> Result<WrittenProfile> {
        let release = release.filter(|_| !self.is_lossless);
        let mut changes = self.edits.apply(profile)?;
        // `--trim-inlinees` has no effect on instrumentation profiles, and another warning says so.
        changes.retain(|change| change.step != Step::TrimInlinees || profile.kind() == Kind::Sample);
        let mut written = match profile {
            Profile::Instr(profile) => self.write_instr(profile, release, output, &mut changes)?,
            Profile::Sample(_) if self.supplement.is_some() => {
                return Err(Error::usage("-supplement-instr-with-sample can only work with -instr"));
            }
            Profile::Sample(profile) => {
                let oldest_format =
                    profile.oldest_format().filter(|_| self.release == ReleaseChoice::Auto && !self.is_lossless);
                let format = self.sample.format.or(oldest_format);
                let release = self.raised(release, self.sample.first_release());
                profile.write(output, &sample::WriteOptions { release, format, ..self.sample.clone() })?
            }
        };
        let unmatched = self.unmatched_patterns(profile, &changes, &written)?;
        written.warnings.splice(0..0, changes.iter().flat_map(|change| change.warnings.clone()).chain(unmatched));
        let fitted = profile.fitted().map(|fitted| format!("--for-program: of the profile, {fitted}"));
        Ok(WrittenProfile { changes, written, fitted })
    }

    /// Raises a release that was chosen from the inputs to `first`, the oldest that reads what the flags ask for.
    fn raised(&self, release: Option<Release>, first: u32) -> Option<Release> {
        self.release.named().and(release).or(release.map(|release| release.max(Release::at_least(first))))
    }

    fn write_instr(
        &self,
        profile: &mut instr::Profile,
        release: Option<Release>,
        output: Output<'_>,
        changes: &mut Vec<Change>,
    ) -> Result<Written> {
        let options =
            self.instr.clone().ok_or_else(|| Error::usage("--compbinary is a format for sample profiles only"))?;
        let has_heap = profile.kind().contains(instr::Kind::MEMPROF);
        let release = self.raised(release, if has_heap { options.memprof.first_release() } else { 0 });
        let options = instr::WriteOptions { release, ..options };
        let findings =
            self.supplement.as_ref().map(|(samples, options)| profile.supplement(samples, options)).transpose()?;
        if let Some(limit) = self.sample.size_limit {
            changes.extend(profile.shrink_to(limit, &options)?);
        }
        let mut written = profile.write(output, &options)?;
        written.warnings.extend(findings.into_iter().flatten());
        Ok(written)
    }

    /// Warns of patterns that matched nothing. They also apply to contexts and flattened inlinees, which exist only
    /// while the profile is written, so the writer's counts decide.
    fn unmatched_patterns(&self, profile: &Profile, changes: &[Change], written: &Written) -> Result<Vec<Warning>> {
        let Some((dropped, all @ 1..)) = written.filtered else { return Ok(Vec::new()) };
        let filter = &self.sample.filter;
        let dropped_callees =
            changes.iter().any(|change| change.step == Step::FilterCallees && change.removed.functions > 0);
        let sees_other_names = match profile {
            Profile::Sample(profile) => profile.kind().context_sensitive || self.sample.layout.is_some(),
            Profile::Instr(_) => false,
        };
        // With two patterns, the tally does not say which one dropped a function.
        let keep = filter.keep.as_ref().filter(|_| dropped == all && (filter.drop.is_none() || !sees_other_names));
        let may_drop_nothing = dropped == 0 || (filter.keep.is_some() && !sees_other_names);
        let drop = filter.drop.as_ref().filter(|_| may_drop_nothing && !dropped_callees);
        keep.into_iter().chain(drop).filter_map(|pattern| edit::check_pattern(profile, pattern).transpose()).collect()
    }
}
