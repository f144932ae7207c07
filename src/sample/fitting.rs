//! Fitting a finished sample profile to a new build.

use super::entry::{EntryRole, FunctionBody};
use super::names::{NameId, NameLookup};
use super::options::MergeOptions;
use super::packed::{BodyUnpacker, LookupRate, NameReader, PackedFunction, SpelledNames, functions_in};
use super::profile::Profile;
use super::sum::{CheckedSamples, SampleSum};
use crate::binary::{Fit, Fitting, NameMatcher, NameMatches, NameSources};
use crate::diagnostic::{Error, Result};
use crate::edit::Fitted;
use crate::profile::{Input, Weight};

/// What a warning calls the input when names that have become one do not add up.
const RENAMED_FUNCTIONS: &str = "the renamed functions";

impl Profile {
    /// Renames functions, contexts, inlinees, call targets and listed symbols, and adds up what comes to share a name.
    pub(crate) fn fit_to(mut self, fitting: &Fitting) -> Result<Self> {
        if fitting.build.code.table.is_empty() {
            return Err(Error::usage(
                "the program to fit has no symbols, debug info or pseudo-probes; name it from before it was stripped",
            ));
        }
        let matches = self.match_names(fitting)?;
        let mut fitted = self.judge(&matches, fitting)?;
        fitted.lost += self.displaced_samples;
        let renames = matches.into_renames();
        if renames.is_empty() {
            return Ok(Self { fitted: Some(fitted), ..self });
        }

        let sum = SampleSum::new(MergeOptions::default(), self.rules.clone(), self.functions.resources());
        let sum = sum.with_new_names(fitting.new_names(renames));
        let warnings = std::mem::take(&mut self.warnings);
        let checked = CheckedSamples::of_profile(&self, false)?;
        let Self { origin, has_counts, .. } = self;
        drop(self);
        sum.add_in_order(checked, &Input::new(RENAMED_FUNCTIONS, &[], 0, Weight::ONE))?;
        Ok(Self { origin, has_counts, fitted: Some(fitted), ..sum.finish()?.with_warnings(warnings) })
    }

    fn match_names<'a>(&self, fitting: &'a Fitting) -> Result<NameMatches<'a>> {
        let mut matcher = fitting.code_matcher();
        self.names.for_each(|_, name| {
            matcher.add(name.md5, name.name.spelling(), None);
            Ok(())
        })?;
        if self.kind.probe_based {
            self.add_checksums(&mut matcher, fitting)?;
        }
        if matcher.has_rivals() {
            self.add_callees(&mut matcher)?;
        }
        Ok(matcher.finish(NameSources { inputs: fitting.inputs, always_has_main: false }))
    }

    fn add_checksums(&self, matcher: &mut NameMatcher<'_>, fitting: &Fitting) -> Result<()> {
        SpelledNames::with(&self.names, |names| {
            self.for_each_body(|function, body| {
                // A checksum is the first entry after the function or the inlinee that has it.
                let mut owner = function.name();
                for entry in body.0 {
                    if entry.is(EntryRole::Checksum) {
                        names.reader_of(owner).with_name(owner, |name, md5| {
                            matcher.add(md5, name.spelling().or_else(|| fitting.earlier.name(md5)), Some(entry.count));
                        });
                    }
                    owner = entry.name;
                }
            })
        })
    }

    /// Shows the matcher what each function has inlined or called directly.
    fn add_callees(&self, matcher: &mut NameMatcher<'_>) -> Result<()> {
        NameReader::with(&self.names, LookupRate::Frequent, |names| {
            self.for_each_body(|function, body| {
                let mut callees = Vec::new();
                let mut bodies = vec![body];
                while let Some(body) = bodies.pop() {
                    // An indirect call may reach one function under the names of several builds.
                    let direct_calls = body.lines().filter(|(_, targets)| targets.len() == 1);
                    callees.extend(direct_calls.map(|(_, targets)| names.md5(targets[0].name)));
                    for (inlinee, inner) in body.inlinees() {
                        callees.push(names.md5(inlinee.name));
                        bodies.push(inner);
                    }
                }
                matcher.add_callees(names.md5(function.name()), &callees);
            })
        })
    }

    fn for_each_body(&self, mut visit: impl FnMut(PackedFunction<'_>, FunctionBody<'_>)) -> Result<()> {
        let mut unpacker = BodyUnpacker::default();
        self.functions.for_each(|loaded| {
            functions_in(loaded).for_each(|function| visit(function, unpacker.body(function)));
            Ok(())
        })
    }

    /// Divides the samples by what becomes of them. A compiler reaches an inlinee only through its callers.
    fn judge(&self, matches: &NameMatches<'_>, fitting: &Fitting) -> Result<Fitted> {
        // A function that is always inlined leaves no trace in a build that has only symbols.
        let may_hide_inlinees = fitting.build.code.without_inlinees != 0;
        let parts = NameReader::with(&self.names, LookupRate::Frequent, |names| {
            let fit_of = |name: NameId, body: FunctionBody<'_>| {
                matches.fit(names.md5(name), Some(body.checksum()).filter(|&checksum| checksum != 0))
            };
            self.functions.scan(<(Fitted, BodyUnpacker)>::default, |(fitted, unpacker), loaded| {
                for function in functions_in(loaded) {
                    let body = unpacker.body(function);
                    let mut open = vec![(fit_of(function.name(), body), function.totals().total, body)];
                    while let Some((fit, mut own, body)) = open.pop() {
                        for (inlinee, inner) in body.inlinees() {
                            let inner_fit = match (fit, fit_of(inlinee.name, inner)) {
                                (Fit::Gone | Fit::Reshaped, _) | (_, Fit::AsItIs) => fit,
                                (_, Fit::Gone) if may_hide_inlinees => fit,
                                (_, inner_fit) => inner_fit,
                            };
                            let samples = inlinee.count.min(own);
                            own -= samples;
                            open.push((inner_fit, samples, inner));
                        }
                        fitted.add(fit, own.into());
                    }
                }
                Ok(())
            })
        })?;
        Ok(parts.into_iter().map(|(fitted, _)| fitted).sum())
    }
}
