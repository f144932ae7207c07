//! Writing a merged profile: converting it, and choosing its functions.

use super::plan::WritePlan;
use super::sized::PreparedOutput;
use super::symbols::SymbolList;
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::profile::store::Cells;
use crate::profile::{FileFormat, FunctionFilter, Input, Weight, refuse_to_erase, since};
use crate::sample::kind::Kind;
use crate::sample::loaded::LoadedSamples;
use crate::sample::names::{NameId, NameLookup};
use crate::sample::node::TopFunction;
use crate::sample::options::{Format, Layout, MergeOptions, WriteOptions};
use crate::sample::packed::{OrderedFunctions, SpelledNames, retain_functions, summary_of};
use crate::sample::profile::Profile;
use crate::sample::reshape::Reshaper;
use crate::sample::sum::{CheckedSamples, SampleSum};
use crate::system::{Output, Written};

/// An old output of more than this size is taken to hold counts, without a look at them.
const LARGEST_EMPTY_FILE: usize = 256 << 10;

impl Profile {
    /// Writes the profile. Its warnings say what the output could not hold.
    pub fn write(&self, output: Output<'_>, options: &WriteOptions) -> Result<Written> {
        options.check()?;
        if self.rules.exact && !self.has_counts {
            refuse_to_erase(&output, holds_counts)?;
        }
        let spells_names = matches!(options.format, Some(Format::Text | Format::Binary));
        if self.rules.exact && spells_names && self.names.spellings()?.is_some() {
            let spelled = self.with_spelled_names()?;
            let mut written = spelled.write_as_named(output, options)?;
            written.warnings.splice(..0, spelled.warnings.into_iter().map(Warning::without_file));
            return Ok(written);
        }
        self.write_as_named(output, options)
    }

    /// The same profile with a name in the place of each bare MD5 that another input has spelled.
    ///
    /// A format that has no MD5s would give it as a number, and the compiler would never find those counts.
    fn with_spelled_names(&self) -> Result<Self> {
        let sum = SampleSum::new(MergeOptions::default(), self.rules.clone(), self.functions.resources());
        let without_warnings = Self { warnings: Vec::new(), ..self.clone() };
        let input = Input { is_result: true, ..Input::new("", &[], 0, Weight::ONE) };
        sum.add_in_order(CheckedSamples::of_profile(&without_warnings, true)?, &input)?;
        sum.finish()
    }

    fn write_as_named(&self, output: Output<'_>, options: &WriteOptions) -> Result<Written> {
        let mut reshaper = Reshaper::new(&self.names, &self.rules);
        let (mut functions, kind) = self.reshape(&mut reshaper, options)?;
        let mut warnings = reshaper.into_warnings();
        let mut filtered = None;
        if options.filter.is_active() {
            let all = functions.records() as u64;
            functions = self.filter(functions, &options.filter, &mut warnings)?;
            filtered = Some((all - functions.records() as u64, all));
        }

        let table = self.has_symbols().then_some(&*self.names);
        let keeps_bare = !options.names_release_before(since::MD5_SYMBOLS);
        let symbols = SymbolList::new(table, &options.symbols, keeps_bare, &mut warnings);
        let plan = WritePlan::new(options, kind, self.rules.exact, &self.names, &symbols)?;
        let prepared = PreparedOutput::within_limit(plan, OrderedFunctions::new(functions)?, &self.rules)?;
        let written = prepared.write(output)?;
        warnings.extend(prepared.warnings);
        Ok(Written { warnings, filtered, ..written })
    }

    fn reshape(&self, reshaper: &mut Reshaper<'_>, options: &WriteOptions) -> Result<(Cells, Kind)> {
        let mut functions = self.functions.clone();
        let has_contexts = self.kind.context_sensitive;
        let mut cold = options.cold_contexts;
        cold.merge_by_frames = cold.merge_by_frames.filter(|_| has_contexts);
        if cold.trim || cold.merge_by_frames.is_some() {
            functions = reshaper.reduce_cold_contexts(functions, self.cold_threshold(options)?, cold)?;
        }
        let converted = match options.layout {
            Some(Layout::Flat) if has_contexts => reshaper.merge_by_name(&OrderedFunctions::new(functions)?)?,
            Some(Layout::Flat) => reshaper.flatten_inlinees(&OrderedFunctions::new(functions)?)?,
            Some(layout) if has_contexts => reshaper.nest(functions, layout)?,
            _ => return Ok((functions, self.kind)),
        };
        Ok((converted, Kind { context_sensitive: false, ..self.kind }))
    }

    /// A total below this is cold.
    fn cold_threshold(&self, options: &WriteOptions) -> Result<u64> {
        if let Some(count) = options.cold_contexts.count {
            return Ok(count);
        }
        let summary = if options.summarize_contexts { summary_of(&self.functions) } else { self.summary() };
        let threshold = summary?.min_count(options.cold_contexts.cutoff.into());
        threshold.ok_or_else(|| Error::usage("the cutoff for cold counts cannot be above 999999"))
    }

    /// The functions that `filter` keeps.
    ///
    /// A name that one input gives as an MD5 is matched as any other input spells it. As in LLVM, a pattern also matches
    /// an MD5 in decimal, and the MD5 of its own text.
    fn filter(&self, functions: Cells, filter: &FunctionFilter, warnings: &mut Vec<Warning>) -> Result<Cells> {
        let all = functions.records();
        let is_bare = |name: NameId| name.index() <= self.names.counts.bare;
        let (kept, bare) = SpelledNames::with(&self.names, |names| {
            retain_functions(functions, |bare: &mut usize, function| {
                let context = function.context();
                let name = context.name();
                let has_md5s = context.frames().any(|frame| is_bare(frame.name));
                let text = context.text(&names.as_stored);
                let spelled = has_md5s.then(|| context.text(names));
                let md5 = (has_md5s && context.callers().is_empty()).then(|| names.md5(name));
                *bare += usize::from(
                    is_bare(name) && names.reader_of(name).with_name(name, |name, _| name.spelling().is_none()),
                );
                filter.keeps_if(|pattern| {
                    pattern.is_match(&text)
                        || spelled.as_ref().is_some_and(|spelled| pattern.is_match(spelled))
                        || md5 == Some(pattern.md5)
                })
            })
        })?;
        let bare: usize = bare.into_iter().sum();
        if bare != 0 && (kept.records() == 0 || kept.records() == all) {
            let finding = format_args!("{bare} functions are known only by MD5, so only a whole name can match them");
            warnings.push(Warning::new(WarningKind::Notice, finding));
        }
        Ok(kept)
    }
}

/// Whether an old output holds any count, if it is a sound sample profile.
fn holds_counts(old: &[u8], format: FileFormat) -> Option<bool> {
    if !format.is_sample() {
        return None;
    }
    if old.len() > LARGEST_EMPTY_FILE {
        return Some(true);
    }
    Some(LoadedSamples::read("", old, &MergeOptions::default()).ok()?.functions.iter().any(TopFunction::has_counts))
}
