//! Writing a merged profile: converting it, choosing its functions and fitting them in a size limit.

use std::borrow::Cow;

use rayon::prelude::*;

use super::kind::Kind;
use super::names::{Lookup, NameRef};
use super::node::Node;
use super::options::{Format, Layout, WriteOptions};
use super::plan::{Pieces, Plan, size};
use super::profile::Profile;
use super::reshape::Reshaper;
use super::summary::Summary;
use super::survey::Survey;
use super::{binary, text};
use crate::diagnostic::{Error, Printable, Remedy, Result, Warning, WarningKind};
use crate::profile::{FunctionFilter, since};
use crate::system::{Output, Written};

/// An output that is still in memory.
struct Encoded {
    pieces: Pieces,
    warnings: Vec<Warning>,
}

impl Profile {
    /// Writes the profile. Its warnings say what the output could not hold.
    pub fn write(&self, output: Output<'_>, options: &WriteOptions) -> Result<Written> {
        options.check()?;
        let mut reshaper = Reshaper::new(&self.names);
        let (functions, kind) = self.reshape(&mut reshaper, options)?;
        let mut warnings = reshaper.into_warnings();
        let mut kept = self.filter(&functions, &options.filter, &mut warnings);
        kept.par_sort_unstable_by(|a, b| a.output_order(b));
        let symbols = self.symbols_to_write(options, &mut warnings);

        let plan = Plan { functions: &kept, symbols: &symbols, ..Plan::new(options, kind, &self.names)? };
        let written = if plan.format == Format::Text && options.size_limit.is_none() {
            warnings.extend(Survey::new(&plan)?.warnings(&plan));
            output.produce(|out| text::stream(&plan, out))?
        } else {
            let encoded = encode_within_limit(plan)?;
            warnings.extend(encoded.warnings);
            output.produce(|out| Ok(encoded.pieces.iter().try_for_each(|piece| out.write_all(piece))?))?
        };
        let filtered =
            options.filter.is_active().then(|| ((functions.len() - kept.len()) as u64, functions.len() as u64));
        Ok(Written { warnings, filtered, ..written })
    }

    fn reshape(&self, reshaper: &mut Reshaper<'_>, options: &WriteOptions) -> Result<(Cow<'_, [Node]>, Kind)> {
        let mut functions = Cow::Borrowed(&self.functions[..]);
        let mut cold = options.cold_contexts;
        let contexts = self.kind.context_sensitive;
        cold.merge_by_frames = cold.merge_by_frames.filter(|_| contexts);
        if cold.trim || cold.merge_by_frames.is_some() {
            let summary = || if options.summarize_contexts { Summary::of(&self.functions) } else { self.summary() };
            let threshold = cold.count.or_else(|| summary().min_count(cold.cutoff.into()));
            let threshold =
                threshold.ok_or_else(|| Error::usage("the cutoff for cold counts cannot be above 999999"))?;
            functions = reshaper.reduce_cold_contexts(&functions, threshold, cold).into();
        }
        let converted = match options.layout {
            Some(Layout::Flat) if contexts => reshaper.merge_by_name(&functions),
            Some(Layout::Flat) => reshaper.flatten_inlinees(&functions),
            Some(layout) if contexts => reshaper.nest(&functions, layout)?,
            _ => return Ok((functions, self.kind)),
        };
        Ok((converted.into(), Kind { context_sensitive: false, ..self.kind }))
    }

    /// The functions that `filter` keeps.
    ///
    /// A name that one input gives as an MD5 is matched as any other input spells it. As in LLVM, a pattern also matches
    /// an MD5 in decimal, and the MD5 of its own text.
    fn filter<'a>(&self, functions: &'a [Node], filter: &FunctionFilter, warnings: &mut Vec<Warning>) -> Vec<&'a Node> {
        if !filter.is_active() {
            return functions.iter().collect();
        }
        let names = &*self.names;
        let spelled_ids = self.names.spelled_ids();
        let keeps = |function: &&Node| {
            let context = &function.context;
            let has_md5s = context.frames().any(|frame| names.get(frame.name).spelling().is_none());
            let text = context.text(names);
            let spelled = has_md5s.then(|| context.relabeled(&spelled_ids).text(names));
            let md5 = (has_md5s && context.callers().is_empty()).then(|| names.md5(context.name()));
            filter.keeps_if(|pattern| {
                pattern.is_match(&text)
                    || spelled.as_ref().is_some_and(|spelled| pattern.is_match(spelled))
                    || md5 == Some(pattern.md5)
            })
        };
        let kept: Vec<_> = functions.par_iter().filter(keeps).collect();
        let is_bare = |function: &&Node| names.get(spelled_ids[function.context.name().index()]).spelling().is_none();
        if let bare @ 1.. = functions.iter().filter(is_bare).count()
            && (kept.is_empty() || kept.len() == functions.len())
        {
            let finding = format_args!("{bare} functions are known only by MD5, so only a whole name can match them");
            warnings.push(Warning::new(WarningKind::Notice, finding));
        }
        kept
    }

    /// Sorted and unique.
    fn symbols_to_write<'a>(&'a self, options: &'a WriteOptions, warnings: &mut Vec<Warning>) -> Vec<NameRef<'a>> {
        let added = options.symbols.iter().map(|symbol| NameRef::Text(symbol));
        let mut symbols: Vec<_> = self.symbols.iter().map(|&id| self.names.get(id)).chain(added).collect();
        symbols.sort();
        symbols.dedup();
        if let bare @ 1.. = self.md5_symbols().count()
            && options.names_release_before(since::MD5_SYMBOLS)
        {
            symbols.drain(..bare);
            let finding = format_args!("dropped {bare} symbols that are known only by MD5, which needs LLVM 24");
            warnings.push(Warning::new(WarningKind::DataDropped, finding).with_remedy(Remedy::ChooseRelease));
        }
        symbols
    }
}

fn encode(plan: &mut Plan<'_>) -> Result<Encoded> {
    let survey = Survey::new(plan)?;
    plan.unique_suffixes |= plan.marks_unique_suffixes() && survey.has_unique_suffixes(plan.names);
    let pieces = if plan.format == Format::Text {
        text::encode(plan)
    } else {
        let summary = if plan.kind.context_sensitive && !plan.options.summarize_contexts {
            Reshaper::new(plan.names).summary_by_name(plan.functions)
        } else {
            Summary::of(plan.functions)
        };
        binary::encode(plan, &survey.names, &summary)?
    };
    Ok(Encoded { pieces, warnings: survey.warnings(plan) })
}

/// Drops the coldest functions until the output fits, in the steps that LLVM takes.
///
/// Those steps can go past the hottest function although it fits. Then bisection finds how many do.
fn encode_within_limit(mut plan: Plan<'_>) -> Result<Encoded> {
    let all = plan.functions;
    let limit = plan.options.size_limit.unwrap_or(u64::MAX);
    let mut fitting = 0;
    let mut too_many = all.len() + 1;
    let mut best = None;
    let mut count = all.len();
    let mut is_bisecting = false;
    let mut last_size = 0;
    while count > fitting || too_many > all.len() && best.is_none() {
        plan.functions = &all[..count];
        let encoded = encode(&mut plan)?;
        last_size = size(&encoded.pieces) as u64;
        if last_size <= limit {
            fitting = count;
            best = Some(encoded);
        } else {
            let ratio = limit as f64 / last_size as f64;
            too_many = count;
            count = ((count as f64 * ratio * ratio).round() as usize).min(count.saturating_sub(1));
            is_bisecting |= count == 0;
        }
        if is_bisecting {
            count = fitting.midpoint(too_many);
        }
    }
    let Some(mut encoded) = best else {
        let smallest = all.first().map_or("an empty profile".into(), |hottest| {
            format!("the hottest function alone, {},", Printable::name(&hottest.context.text(plan.names)))
        });
        let cause = format_args!("Too much profile data: {smallest} takes {last_size} bytes, and the limit is {limit}");
        return Err(Error::limit(cause));
    };
    if fitting < all.len() {
        let total = |functions: &[&Node]| functions.iter().map(|node| u128::from(node.totals.total)).sum::<u128>();
        let dropped = all.len() - fitting;
        let count = all.len();
        let lost = total(&all[fitting..]);
        let whole = total(all);
        let finding = format_args!(
            "dropped the {dropped} coldest of {count} functions to stay within {limit} bytes; they had {lost} of {whole} samples"
        );
        encoded.warnings.push(Warning::new(WarningKind::DataDropped, finding));
    }
    Ok(encoded)
}
