//! Raising the counts of functions that a training run missed but a sample profile shows to be warm, as `llvm-profdata
//! merge --supplement-instr-with-sample` does.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use hashbrown::{HashMap, HashSet};
use md5::{Digest, Md5};

use super::marker::{MAX_COUNT, PSEUDO_HOT, PSEUDO_WARM};
use super::packed::passes::for_each_name;
use super::profile::Profile;
use crate::codec::name_hash;
use crate::codec::vector::Word;
use crate::diagnostic::{Result, Warning, WarningKind};
use crate::sample::{self, FunctionBody, NameId, NameLookup, UNIQUE_SUFFIX};

const HOT_CUTOFF: u64 = 990_000;
const COLD_CUTOFF: u64 = 999_999;
/// How far above its threshold a function's largest counter is lifted.
const MARGIN: u64 = 3;
/// What the tables of the samples take for each of their names, at most.
const BYTES_PER_SAMPLED_NAME: usize = 128;
/// How LLVM tells the end of the file name in the name of a static function.
const FILE_ENDINGS: [&str; 5] = [".cpp;", "cc;", ".c;", ".hpp;", ".h;"];

/// The thresholds of [`Profile::supplement`]. The defaults are LLVM's.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SupplementOptions {
    /// Above this share of zero counters, a function is marked hot or warm instead of being scaled.
    pub zero_counter_ratio: f32,
    /// A function with fewer counters is left alone, since it is likely to be inlined early.
    pub min_counters: usize,
    /// The largest count of a cold function. Without it, the profile's summary gives one.
    pub cold_count: Option<u64>,
}

impl Default for SupplementOptions {
    fn default() -> Self {
        Self { zero_counter_ratio: 0.7, min_counters: 10, cold_count: None }
    }
}

impl Profile {
    /// Raises the counts of functions that are cold here, and warm or hot in `samples`.
    ///
    /// This is `--supplement-instr-with-sample`. It returns what it could not adjust. It fails only if the system does,
    /// and then changes nothing.
    pub fn supplement(&mut self, samples: &sample::Profile, options: &SupplementOptions) -> Result<Vec<Warning>> {
        let thresholds = self.summary_of(&[HOT_CUTOFF, COLD_CUTOFF], |_| true)?.cutoffs;
        let hot = thresholds[0].min_count;
        let cold = options.cold_count.unwrap_or(thresholds[1].min_count);
        let summary = samples.summary()?;
        let [hot_samples, cold_samples] =
            [HOT_CUTOFF, COLD_CUTOFF].map(|cutoff| summary.min_count(cutoff).unwrap_or(0));

        let memory = samples.name_count().saturating_mul(BYTES_PER_SAMPLED_NAME);
        let _memory = self.cells.budget().reserve("matching the samples with this result", memory)?;
        let sampled = SamplesByFunction::new(self, samples)?;
        let heat_of =
            |function| sampled.heat.get(&function).map(SampledHeat::peak).filter(|&peak| peak >= cold_samples);
        let mut warnings = sampled.warn_of_ambiguous_statics(samples, |function| heat_of(function).is_some())?;
        let warm = |overflowed: &mut bool, name: u64, counters: &mut [Word]| {
            let is_hot = heat_of(name).filter(|_| sampled.functions.contains(&name))? >= hot_samples;
            let largest = counters.iter().map(|count| count.get()).max().filter(|&largest| largest <= cold)?;
            if counters.len() < options.min_counters {
                return None;
            }
            let zeros = counters.iter().filter(|count| count.get() == 0).count();
            if largest == 0 || zeros as f32 / counters.len() as f32 > options.zero_counter_ratio {
                counters[0].set(if is_hot { PSEUDO_HOT } else { PSEUDO_WARM });
                return None;
            }
            let goal = Some(if is_hot { hot } else { cold }.saturating_mul(MARGIN)).filter(|&goal| goal > largest)?;
            let scale = move |count: u64| count.saturating_mul(goal) / largest;
            *overflowed |= largest.checked_mul(goal).is_none();
            counters.iter_mut().for_each(|count| *count = Word::new(scale(count.get()).min(MAX_COUNT)));
            Some(scale)
        };
        let overflows = self.edit_records(|overflowed, name, record| {
            if let Some((scale, extras)) =
                warm(overflowed, name.hash(), &mut record.counters).zip(record.extras.as_mut())
            {
                extras.values.map_counts(scale);
            }
        })?;
        if overflows.contains(&true) {
            warnings.push(Warning::new(WarningKind::Overflow, "counter overflow"));
        }
        Ok(warnings)
    }
}

/// What the samples say of one instrumented function.
#[derive(Default)]
struct SampledHeat {
    entries: u64,
    hottest_line: u64,
}

impl SampledHeat {
    fn peak(&self) -> u64 {
        self.entries.max(self.hottest_line)
    }
}

/// The samples, gathered by instrumented function. All names are MD5s, which some sample profiles are limited to.
struct SamplesByFunction {
    /// The instrumented functions that have a single record.
    functions: HashSet<u64>,
    /// From the name that samples give a static function to its instrumented name, or to `None` if several have that
    /// name.
    statics: HashMap<u64, Option<u64>>,
    heat: HashMap<u64, SampledHeat>,
}

impl SamplesByFunction {
    fn new(profile: &Profile, samples: &sample::Profile) -> Result<Self> {
        let mut has_suffixes = false;
        samples.for_each_node(|node, names| {
            has_suffixes = has_suffixes || node.context.text(names).contains_str(UNIQUE_SUFFIX);
        })?;
        // Only the names that the samples have are kept, so that memory follows the samples.
        let mut has_samples = HashSet::new();
        samples.for_each_md5(|md5| _ = has_samples.insert(md5))?;

        let mut sampled = Self { functions: HashSet::new(), statics: HashMap::new(), heat: HashMap::new() };
        for_each_name(&profile.cells, |name| {
            let alias = sampled_name(name.text(), has_suffixes).map(|alias| name_hash(&alias));
            let alias = alias.filter(|alias| has_samples.contains(alias));
            if name.has_one_record() && (alias.is_some() || has_samples.contains(&name.hash())) {
                sampled.functions.insert(name.hash());
                if let Some(alias) = alias {
                    sampled.statics.entry(alias).and_modify(|known| *known = None).or_insert(Some(name.hash()));
                }
            }
        })?;
        samples.for_each_node(|node, names| {
            let head = if samples.kind().context_sensitive { node.totals.head } else { 0 };
            let entries = if head == 0 { node.body().entry_estimate(node.totals.total) } else { head };
            sampled.add(node.context.name(), entries, node.body(), names.md5(node.context.name()), names);
        })?;
        Ok(sampled)
    }

    /// Names the sampled functions that `is_warm` holds for, but that several static functions could be.
    fn warn_of_ambiguous_statics(
        &self,
        samples: &sample::Profile,
        is_warm: impl Fn(u64) -> bool,
    ) -> Result<Vec<Warning>> {
        let mut ambiguous = BTreeMap::new();
        samples.for_each_node(|node, names| {
            let id = node.context.name();
            let md5 = names.md5(id);
            if self.statics.get(&md5) == Some(&None) && !self.functions.contains(&md5) && is_warm(md5) {
                ambiguous.entry(id).or_insert_with(|| {
                    let mut name = Vec::new();
                    names.push_text(&mut name, id);
                    name
                });
            }
        })?;
        let warn = |name: Vec<u8>| {
            let finding =
                format!("Static function {} has multiple promoted names, cannot adjust profile.", name.as_bstr());
            Warning::new(WarningKind::Notice, finding)
        };
        Ok(ambiguous.into_values().map(warn).collect())
    }

    /// A function without counters of its own was inlined before instrumentation, and counts for `caller`.
    fn add(&mut self, name: NameId, entries: u64, body: FunctionBody<'_>, caller: u64, names: &impl NameLookup) {
        let name = names.md5(name);
        let (function, entries) = match self.statics.get(&name) {
            _ if self.functions.contains(&name) => (name, entries),
            Some(instrumented) => (instrumented.unwrap_or(caller), entries),
            None => (caller, 0),
        };
        let heat = self.heat.entry(function).or_default();
        heat.entries = heat.entries.saturating_add(entries);
        heat.hottest_line = body.lines().map(|(line, _)| line.count).fold(heat.hottest_line, u64::max);
        for (inlinee, inner) in body.inlinees() {
            self.add(inlinee.name, inner.entry_estimate(inlinee.count), inner, function, names);
        }
    }
}

/// What a sample profile calls the function `file;name`: its bare name, with a unique suffix if that profile has them.
fn sampled_name(instrumented: &[u8], has_suffixes: bool) -> Option<Vec<u8>> {
    let lowercase = instrumented.to_ascii_lowercase();
    let start = FILE_ENDINGS.iter().find_map(|ending| Some(lowercase.find(ending)? + ending.len()))?;
    let file = &instrumented[..start - 1];
    let name = Some(&instrumented[start..]).filter(|name| !name.is_empty())?;
    Some(match (name.find(UNIQUE_SUFFIX), has_suffixes) {
        (Some(suffix), false) => name[..suffix].to_vec(),
        (None, true) => {
            [name, UNIQUE_SUFFIX, u128::from_be_bytes(Md5::digest(file).into()).to_string().as_bytes()].concat()
        }
        _ => name.to_vec(),
    })
}
