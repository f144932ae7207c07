//! The running sum of sample profiles, and the profiles that it ends in.

use std::sync::{Arc, OnceLock};

use hashbrown::HashSet;

use super::addend::{Addend, shard_starts};
use super::census::ShapeCensus;
use super::checked::{CheckedForm, CheckedSamples};
use super::conclusion::{ConcludedFunctions, Conclusion};
use super::input_functions::InputFunctions;
use super::interner::ListRole;
use super::ledger::InputLedger;
use super::queue::{ArrivedFunctions, PlaceHolder, QueuePlace};
use super::renaming::{Renaming, rename_symbols};
use super::table::{ResultTiming, SumTable};
use crate::binary::NewNames;
use crate::diagnostic::{Result, Warning};
use crate::profile::store::Backing;
use crate::profile::{Accumulator, Input, MergeRules, OrderedPart, Shape, Weight};
use crate::sample::kind::Kind;
use crate::sample::options::MergeOptions;
use crate::sample::profile::Profile;
use crate::sample::read::{InputFacts, ParsedSamples, SampleReadOptions, StoredSamples};
use crate::system::{Priority, Reservation, Resources, SharedMutex, lock};

/// What any input holds while it waits for its turn.
const WAITING_BYTES: usize = 3 << 10;

pub(crate) struct SampleSum {
    options: MergeOptions,
    pub(in crate::sample) rules: MergeRules,
    /// They take the place of the rules' remapping.
    new_names: Option<NewNames>,
    table: Arc<SumTable>,
    ledger: SharedMutex<InputLedger>,
    census: ShapeCensus,
    backing: Arc<Backing>,
}

/// What a commit needs of an input.
pub(crate) struct OrderedSamples {
    facts: InputFacts,
    source: TermSource,
    functions: CommittedFunctions,
    held_bytes: usize,
}

enum CommittedFunctions {
    /// The thread that has read the input puts its functions there.
    InPlace(Arc<QueuePlace>),
    /// They are too many to wait in memory, so the commit adds them, a part at a time.
    Stored(Box<StoredSamples>),
}

/// The input that some functions come from.
struct TermSource {
    name: String,
    order: u64,
    weight: Weight,
    /// Whether it is the result of a merge, whose names and symbols stay as that left them.
    is_result: bool,
    has_shapes: bool,
}

/// An input or a part of one, with all done that does not depend on input order.
struct PreparedFunctions {
    arrival: ArrivedFunctions,
    shapes: HashSet<Shape>,
}

impl OrderedPart for OrderedSamples {
    fn held_bytes(&self) -> usize {
        self.held_bytes
    }
}

impl TermSource {
    fn new(input: &Input<'_>, facts: &InputFacts) -> Self {
        let &Input { name, order, weight, is_result, .. } = input;
        Self { name: name.to_owned(), order, weight, is_result, has_shapes: facts.kind.probe_based }
    }
}

impl Accumulator for SampleSum {
    type Checked<'a> = CheckedSamples<'a>;
    type Ordered = OrderedSamples;

    fn check<'a>(&self, input: &Input<'a>) -> Result<CheckedSamples<'a>> {
        // Earlier inputs leave the queue first, so that this one can have their memory.
        self.table.catch_up()?;
        CheckedSamples::read(input, self.read_options(), &self.backing).map_err(|error| error.in_file(input.name))
    }

    fn take_ordered(&self, checked: &mut CheckedSamples<'_>, input: &Input<'_>) -> Result<Option<OrderedSamples>> {
        let mut held_bytes = WAITING_BYTES;
        let functions = match checked.form.take() {
            Some(CheckedForm::Stored(stored)) => CommittedFunctions::Stored(stored),
            parsed => {
                if let Some(CheckedForm::Parsed(contents, _)) = &parsed {
                    // Packed functions wait in the store, apart from their last few.
                    let most_bytes = if self.table.is_spilled() { 64 << 10 } else { usize::MAX };
                    held_bytes += contents.waiting_bytes().min(most_bytes);
                }
                let (holder, place) = PlaceHolder::new();
                checked.form = parsed;
                checked.place = Some(holder);
                CommittedFunctions::InPlace(place)
            }
        };
        let warnings = std::mem::take(&mut checked.facts.warnings);
        let facts = InputFacts { warnings, summary: None, ..checked.facts };
        Ok(Some(OrderedSamples { source: TermSource::new(input, &facts), facts, functions, held_bytes }))
    }

    fn commit(&self, ordered: OrderedSamples) -> Result<()> {
        let OrderedSamples { facts, source, functions, .. } = ordered;
        self.ledger.lock().record(&facts, &source.name, source.order)?;
        self.warn(facts.warnings, &source);
        match functions {
            CommittedFunctions::InPlace(place) => self.table.commit(place),
            CommittedFunctions::Stored(stored) => self.add_stored(stored, &source),
        }
    }

    fn add(&self, checked: CheckedSamples<'_>, input: &Input<'_>) -> Result<()> {
        let (Some(CheckedForm::Parsed(contents, memory)), Some(mut place)) = (checked.form, checked.place) else {
            return Ok(());
        };
        let prepared = self.prepare(contents, memory, &TermSource::new(input, &checked.facts))?;
        place.fill(prepared.arrival);
        self.census.count(prepared.shapes, input.order)?;
        self.table.catch_up()?;
        self.table.fold_if_due()
    }
}

impl SampleSum {
    pub fn new(options: MergeOptions, rules: MergeRules, resources: &Resources) -> Self {
        let backing = Backing::new(resources.clone());
        Self {
            options,
            rules,
            new_names: None,
            table: SumTable::new(&backing),
            ledger: SharedMutex::new(InputLedger::new(&backing)),
            census: ShapeCensus::new(&backing),
            backing,
        }
    }

    /// Makes it give the functions and symbols of its inputs the names of a new build.
    pub(in crate::sample) fn with_new_names(self, new_names: NewNames) -> Self {
        Self { new_names: Some(new_names), ..self }
    }

    pub(in crate::sample) fn read_options(&self) -> SampleReadOptions {
        SampleReadOptions::new(&self.options, self.rules.exact)
    }

    /// Adds an input that is checked already, for a caller that has its inputs in order and knows that they suit.
    pub(crate) fn add_in_order(&self, mut checked: CheckedSamples<'_>, input: &Input<'_>) -> Result<()> {
        self.take_ordered(&mut checked, input)?.map_or(Ok(()), |ordered| self.commit(ordered))?;
        self.add(checked, input)
    }

    fn warn(&self, warnings: Vec<Warning>, source: &TermSource) {
        if !warnings.is_empty() {
            let named = warnings.into_iter().map(|warning| warning.in_input(&source.name, source.order));
            lock(&self.table.warnings).general.extend(named);
        }
    }

    /// Gives the functions and the symbols the names of the merge. `memory` is what their reader has reserved.
    fn prepare(
        &self,
        contents: ParsedSamples<'_>,
        memory: Option<Reservation>,
        source: &TermSource,
    ) -> Result<PreparedFunctions> {
        let budget = &self.backing.resources.budget;
        self.table.names.with_current(|set, names| {
            let interner = &names.interner;
            let name_bytes_before = interner.held_bytes();
            let remapping = self.rules.remapping.as_ref().filter(|_| !source.is_result);
            let renaming = self.new_names.as_ref().map(Renaming::Build).or(remapping.map(Renaming::Rules));
            let mut functions = InputFunctions::new(contents.chunks, renaming, interner, &names.recent_names)?;
            functions.unite(interner, self.rules.exact).map_err(|error| error.in_file(&source.name))?;
            if let Some(weight @ 2..) = source.weight.as_whole() {
                functions.scale(weight, interner);
            }
            self.warn(std::mem::take(&mut functions.warnings), source);
            if !contents.symbols.is_empty() && (source.is_result || !self.options.drop_symbol_lists) {
                let symbols = match &self.new_names {
                    Some(new_names) => rename_symbols(&contents.symbols, new_names)?,
                    None => contents.symbols,
                };
                interner.intern_table(symbols, ListRole::Symbols, &names.recent_symbols)?;
            }
            let shapes = if source.has_shapes { functions.shapes(interner) } else { HashSet::new() };

            let held_bytes = Addend::bytes_with(&functions);
            let mut memory = memory.unwrap_or_else(|| budget.nothing(Priority::Work));
            memory.shrink_to(held_bytes);
            memory.join(budget.overdraw(held_bytes - memory.bytes()));
            if !names.try_account() {
                self.table.spill_sums()?;
                if !names.try_account() {
                    self.table.names.retire(set)?;
                }
            }
            let addend = Addend {
                names: Arc::clone(set),
                new_name_bytes: interner.held_bytes() - name_bytes_before,
                order: source.order,
                weight: Some(source.weight).filter(|weight| weight.as_whole().is_none()),
                shard_starts: shard_starts(&functions.nodes),
                functions,
                memory,
            };
            let arrival = if self.table.is_spilled() {
                ArrivedFunctions::Packed(addend.into_segment(&self.backing)?)
            } else {
                ArrivedFunctions::Parsed(Box::new(addend))
            };
            Ok(PreparedFunctions { arrival, shapes })
        })
    }

    /// Adds the parts of a large input as if each were a small one, but counts its shapes only once.
    fn add_stored(&self, stored: Box<StoredSamples>, source: &TermSource) -> Result<()> {
        let shapes = ShapeCensus::new(&self.backing);
        let enqueue = |prepared: PreparedFunctions| {
            let (mut holder, place) = PlaceHolder::new();
            holder.fill(prepared.arrival);
            self.table.commit(place)?;
            self.table.catch_up()?;
            shapes.count(prepared.shapes, source.order)
        };
        stored.map_functions(
            |slot: &mut Option<_>, part| self.prepare(part, None, source).map(|prepared| *slot = Some(prepared)),
            |slot| slot.take().map_or(Ok(()), enqueue),
        )?;
        stored.for_each_symbols(|symbols| {
            enqueue(self.prepare(ParsedSamples { symbols, ..ParsedSamples::default() }, None, source)?)
        })?;
        drop(stored);
        self.census.count_as_one(&shapes, source.order)?;
        self.table.fold_if_due()
    }

    /// The result so far. No input may be on its way in meanwhile.
    pub fn snapshot(&self) -> Result<Profile> {
        Ok(self.conclude(Some(&self.rules), ResultTiming::Snapshot)?.0)
    }

    pub fn finish(self) -> Result<Profile> {
        Ok(self.conclude(Some(&self.rules), ResultTiming::Final)?.0)
    }

    /// There is at least one profile. The first has the symbols and the warnings.
    pub fn finish_by_shape(self) -> Result<Vec<Profile>> {
        let (first, later) = self.conclude(None, ResultTiming::Final)?;
        Ok(std::iter::once(first).chain(later).collect())
    }

    /// The first profile, and without `rules` to choose by, those for later shapes.
    fn conclude(&self, rules: Option<&MergeRules>, ending: ResultTiming) -> Result<(Profile, Vec<Profile>)> {
        let conclusion = Conclusion::new(rules, &self.backing);
        let names = self.table.conclude(&conclusion, ending)?;
        let ConcludedFunctions { first, later, warnings, has_counts, displaced_samples } = conclusion.finish();
        let ledger = self.ledger.lock().clone();
        let kind = ledger.kind.get();
        let origin = ledger.origin;
        let profile = |functions| Profile {
            functions,
            names: Arc::clone(&names),
            // LLVM forgets the mark.
            kind: Kind { partial: kind.partial && self.rules.exact, ..kind },
            origin,
            rules: MergeRules {
                exact: self.rules.exact,
                shape_ranks: self.rules.shape_ranks.clone(),
                ..MergeRules::default()
            },
            has_counts,
            displaced_samples,
            fitted: None,
            lists_symbols: false,
            warnings: Vec::new(),
            shapes: None,
            by_name: OnceLock::new(),
        };
        let first = Profile {
            lists_symbols: true,
            warnings: ledger.name_inputs(warnings)?,
            shapes: self.census.finish()?,
            ..profile(first)
        };
        Ok((first, later.into_iter().map(profile).collect()))
    }
}
