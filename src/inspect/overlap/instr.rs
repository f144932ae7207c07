//! The overlap of two instrumentation profiles.
//!
//! Functions are compared in parallel, but their shares are added in the order of the test
//! profile, because the last digit that is printed depends on it.

use hashbrown::{HashMap, HashTable, hash_table};
use rayon::prelude::*;

use super::OverlapOptions;
use crate::binary::Binaries;
use crate::diagnostic::{Result, Warning};
use crate::inspect::NamedProfile;
use crate::inspect::join::join;
use crate::inspect::source::InstrFile;
use crate::instr::{self, Encoding, Kind, RecordRef, Scratch, ValueEntry, ValueKind};
use crate::profile::MergeRules;
use crate::system::{Memory, Output};

/// How alike two instrumentation profiles are.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct InstrOverlap {
    /// Functions of the test profile that the base profile has in the same shape.
    pub matched_functions: u64,
    /// Functions that the base profile has with another hash, or other numbers of counters or sites.
    pub mismatched_functions: u64,
    /// Functions that the base profile lacks.
    pub test_only_functions: u64,
    /// The whole program.
    pub program: Measures,
    /// The functions that the options ask for, in the order of the test profile.
    pub functions: Vec<InstrFunctionOverlap>,
}

/// How alike two profiles of one instrumented function are.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct InstrFunctionOverlap {
    /// The function's name.
    pub name: Vec<u8>,
    /// The hash of its structure.
    pub hash: u64,
    /// The number of its counters.
    pub counters: usize,
    /// Its counts, measured against its own sums.
    pub measures: Measures,
}

/// A [`Measure`] for each kind of count.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Measures {
    /// Block and edge counters.
    pub edges: Measure,
    /// Targets of indirect calls.
    pub call_targets: Measure,
    /// Sizes of `memcpy` and the like.
    pub memop_sizes: Measure,
    /// Vtables of virtual calls.
    pub vtables: Measure,
}

/// The overlap in one kind of count. Shares run from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Measure {
    /// The sum, over all counts, of the smaller of a count's shares in the two profiles.
    pub overlap: f64,
    /// The share of the test profile that is in mismatched functions.
    pub mismatched: f64,
    /// The share of the test profile that is in functions that the base profile lacks.
    pub test_only: f64,
    /// The sum of the counts in the base profile.
    pub base_sum: f64,
    /// The sum of the counts in the test profile.
    pub test_sum: f64,
}

/// Counters, and then each kind of value.
type ByKind<T> = [T; 4];

impl From<ByKind<Measure>> for Measures {
    fn from([edges, call_targets, memop_sizes, vtables]: ByKind<Measure>) -> Self {
        Self { edges, call_targets, memop_sizes, vtables }
    }
}

impl Measure {
    fn between(base_sums: ByKind<f64>, test_sums: ByKind<f64>) -> ByKind<Self> {
        std::array::from_fn(|kind| Self { base_sum: base_sums[kind], test_sum: test_sums[kind], ..Self::default() })
    }

    #[inline]
    fn score(&self, pairs: impl Iterator<Item = (u64, u64)>) -> f64 {
        // A pair with a zero adds nothing, and all pairs have one if a sum is zero.
        let pairs = pairs.filter(|&(base, test)| base != 0 && test != 0 && self.base_sum.min(self.test_sum) >= 1.0);
        pairs.fold(0.0, |sum, (base, test)| sum + (base as f64 / self.base_sum).min(test as f64 / self.test_sum))
    }
}

pub(super) fn overlap(
    base: NamedProfile<'_>,
    test: NamedProfile<'_>,
    options: &OverlapOptions,
    warnings: &mut Vec<Warning>,
) -> Result<InstrOverlap> {
    let (base_read, test_read) = rayon::join(|| read(base, options), || read(test, options));
    let (base_sums, base_file) = base_read?;
    let (test_sums, test_file) = test_read?;
    for (input, file) in [(base, &base_file), (test, &test_file)] {
        warnings.extend(file.contents.warnings.iter().map(|warning| warning.clone().in_input(input.name, 0)));
    }
    let program = Measure::between(base_sums, test_sums);
    if base_sums[0] < 1.0 || test_sums[0] < 1.0 {
        return Ok(InstrOverlap { program: program.into(), ..InstrOverlap::default() });
    }
    if is_indexed(&base_file) {
        return Ok(compare(&base_file, &test_file, program, options));
    }
    let indexed = to_indexed(base, base_file)?;
    Ok(compare(&InstrFile::read(&indexed, &Binaries::default())?, &test_file, program, options))
}

fn read<'a>(input: NamedProfile<'a>, options: &OverlapOptions) -> Result<(ByKind<f64>, InstrFile<'a>)> {
    let file = InstrFile::read(input.bytes, &Binaries::default()).map_err(|error| error.in_file(input.name))?;
    Ok((total_sums(&file, options.context_sensitive), file))
}

fn is_indexed(file: &InstrFile<'_>) -> bool {
    matches!(file.contents.encoding, Encoding::Indexed(_))
}

/// Converts the base profile to the indexed format, which adds up the repeated functions of a raw or text profile.
fn to_indexed(input: NamedProfile<'_>, file: InstrFile<'_>) -> Result<Vec<u8>> {
    let rules = MergeRules { allow_mixed_kinds: true, ..MergeRules::default() };
    let mut merger = instr::Merger::with_rules(instr::MergeOptions::default(), rules, &Memory::default());
    // A merge refuses some files that a report takes with a warning. Their records can still be added one by one.
    if merger.add_bytes(input.name, input.bytes, 1).is_err() {
        for part in 0..file.contents.parts() {
            file.visit(part, |records| {
                records.iter().try_for_each(|record| merger.add_record(&record.to_record(), 1))
            })?;
        }
    }
    drop(file);
    let mut indexed = Vec::new();
    merger.finish()?.write(Output::stream(&mut indexed), &instr::WriteOptions::default())?;
    Ok(indexed)
}

#[inline]
fn sums(record: &RecordRef<'_>) -> ByKind<f64> {
    let of_sites = |kind| record.sites(kind).flatten().map(|entry| entry.count).fold(0, u64::wrapping_add);
    let [targets, sizes, vtables] = ValueKind::ALL.map(of_sites);
    [record.counts().fold(0, u64::wrapping_add), targets, sizes, vtables].map(|sum| sum as f64)
}

fn total_sums(file: &InstrFile<'_>, context_sensitive: bool) -> ByKind<f64> {
    let is_ir = file.contents.kind.contains(Kind::IR);
    let terms = |records: &[RecordRef<'_>]| {
        let included = records.iter().filter(|record| !is_ir || record.is_context_sensitive() == context_sensitive);
        let mut terms = ByKind::<Vec<f64>>::default();
        for record in included {
            for (terms, sum) in terms.iter_mut().zip(sums(record)) {
                if sum != 0.0 {
                    terms.push(sum);
                }
            }
        }
        terms
    };
    let parts = file.in_parts(terms);
    std::array::from_fn(|kind| parts.iter().flat_map(|terms| &terms[kind]).fold(0.0, |sum, term| sum + term))
}

fn compare(
    base: &InstrFile<'_>,
    test: &InstrFile<'_>,
    mut program: ByKind<Measure>,
    options: &OverlapOptions,
) -> InstrOverlap {
    let mut scratch: Vec<_> = (0..base.contents.parts()).map(|_| Scratch::default()).collect();
    let parts = scratch.par_iter_mut().enumerate().map(|(part, scratch)| base.contents.records(part, scratch));
    let parts: Vec<_> = parts.inspect(|_| base.finish_part()).collect();
    let index = BaseRecords::new(base.contents.record_count(), parts.iter().flat_map(|records| records.iter()));
    let compare_part = |records: &[RecordRef<'_>]| {
        let mut findings = PartOverlap::default();
        for record in records.iter() {
            findings.compare(&index, record, &program, options);
        }
        // Two indexed files have their names in much the same order, so each page of the base is needed only briefly.
        if is_indexed(test) {
            base.finish_part();
        }
        findings
    };
    let mut whole = InstrOverlap::default();
    for PartOverlap { terms, mut counted } in test.in_parts(compare_part) {
        for (outcome, kind, term) in terms {
            let measure = &mut program[usize::from(kind)];
            match outcome {
                RecordMatch::Matched => measure.overlap += term,
                RecordMatch::Mismatched => measure.mismatched += term,
                RecordMatch::TestOnly => measure.test_only += term,
            }
        }
        whole.matched_functions += counted.matched_functions;
        whole.mismatched_functions += counted.mismatched_functions;
        whole.test_only_functions += counted.test_only_functions;
        whole.functions.append(&mut counted.functions);
    }
    InstrOverlap { program: program.into(), ..whole }
}

/// The records of the base profile.
struct BaseRecords<'a> {
    /// The first record of each name, hashed by the name's hash. An indexed profile stores its records in the same
    /// order, so this table is accessed sequentially.
    firsts: HashTable<&'a RecordRef<'a>>,
    others: HashMap<(u64, u64), &'a RecordRef<'a>>,
}

impl<'a> BaseRecords<'a> {
    fn new(count: usize, records: impl Iterator<Item = &'a RecordRef<'a>>) -> Self {
        let mut index = Self { firsts: HashTable::with_capacity(count), others: HashMap::new() };
        for record in records {
            let name = record.name_hash;
            match index.firsts.entry(name, |first| first.name_hash == name, |first| first.name_hash) {
                hash_table::Entry::Vacant(place) => _ = place.insert(record),
                hash_table::Entry::Occupied(_) => _ = index.others.insert((name, record.hash), record),
            }
        }
        index
    }

    /// Returns `None` if the name is unknown, and `Some(None)` if the name has no record with the same hash.
    #[inline]
    fn find(&self, record: &RecordRef<'_>) -> Option<Option<&'a RecordRef<'a>>> {
        let first = *self.firsts.find(record.name_hash, |first| first.name_hash == record.name_hash)?;
        let other = || self.others.get(&(record.name_hash, record.hash)).copied();
        Some(Some(first).filter(|first| first.hash == record.hash).or_else(other))
    }
}

#[derive(Clone, Copy)]
enum RecordMatch {
    Matched,
    Mismatched,
    TestOnly,
}

/// What one part of the test profile adds.
#[derive(Default)]
struct PartOverlap {
    /// Shares, each with the index of its kind.
    terms: Vec<(RecordMatch, u8, f64)>,
    counted: InstrOverlap,
}

impl PartOverlap {
    #[inline]
    fn compare(
        &mut self,
        index: &BaseRecords<'_>,
        test: &RecordRef<'_>,
        program: &ByKind<Measure>,
        options: &OverlapOptions,
    ) {
        let test_sums = sums(test);
        match index.find(test) {
            None => {
                self.counted.test_only_functions += 1;
                self.add_shares(RecordMatch::TestOnly, test_sums, program);
            }
            // A function that never ran agrees with any shape.
            Some(_) if test_sums[0] < 1.0 => self.counted.matched_functions += 1,
            Some(Some(base)) if have_one_shape(base, test) => {
                self.counted.matched_functions += 1;
                score(base, test, program, |kind, term| self.terms.push((RecordMatch::Matched, kind as u8, term)));
                let is_large = options.value_cutoff.is_some_and(|cutoff| test.counts().any(|count| count >= cutoff));
                if is_large || options.asks_for(test.name) {
                    self.counted.functions.push(compare_function(base, test));
                }
            }
            Some(_) => {
                self.counted.mismatched_functions += 1;
                self.add_shares(RecordMatch::Mismatched, test_sums, program);
            }
        }
    }

    fn add_shares(&mut self, outcome: RecordMatch, sums: ByKind<f64>, program: &ByKind<Measure>) {
        let kinds = (0..).zip(sums).zip(program).filter(|((_, sum), whole)| *sum != 0.0 && whole.test_sum >= 1.0);
        self.terms.extend(kinds.map(|((kind, sum), whole)| (outcome, kind, sum / whole.test_sum)));
    }
}

#[inline]
fn have_one_shape(base: &RecordRef<'_>, test: &RecordRef<'_>) -> bool {
    base.counters.len() == test.counters.len()
        && ValueKind::ALL.into_iter().all(|kind| base.sites(kind).len() == test.sites(kind).len())
}

fn compare_function(base: &RecordRef<'_>, test: &RecordRef<'_>) -> InstrFunctionOverlap {
    let own_sums = Measure::between(sums(base), sums(test));
    let mut measures = own_sums;
    score(base, test, &own_sums, |kind, term| measures[kind].overlap += term);
    let name = test.name.to_vec();
    let counters = test.counters.len();
    InstrFunctionOverlap { name, hash: test.hash, counters, measures: measures.into() }
}

/// Gives `add` the overlap of the counters and of each site, with the index of its kind.
#[inline]
fn score(base: &RecordRef<'_>, test: &RecordRef<'_>, wholes: &ByKind<Measure>, mut add: impl FnMut(usize, f64)) {
    add(0, wholes[0].score(base.counts().zip(test.counts())));
    for (index, kind) in (1..).zip(ValueKind::ALL) {
        for (base, test) in base.sites(kind).zip(test.sites(kind)) {
            if !base.is_empty() && !test.is_empty() {
                add(index, wholes[index].score(common_values(base, test)));
            }
        }
    }
}

/// The counts of the values that both sites have, by ascending value.
fn common_values(base: &[ValueEntry], test: &[ValueEntry]) -> impl Iterator<Item = (u64, u64)> + use<> {
    let sorted = |site: &[ValueEntry]| {
        let mut site = site.to_vec();
        site.sort_by_key(|entry| entry.value);
        site
    };
    let pairs = join(sorted(base), sorted(test), |base, test| base.value.cmp(&test.value));
    pairs.filter_map(|(base, test)| Some((base?.count, test?.count)))
}
