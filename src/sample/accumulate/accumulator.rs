//! The running sum of sample profiles, and the profiles that it ends in.

use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;
use rayon::prelude::*;

use super::addend::Addend;
use super::functions::Functions;
use super::interner::{Interner, RecentTable};
use super::queue::{OrderedSamples, Reservation};
use super::table::{Standing, Table};
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::profile::{Accumulator, CheckedInput, Input, MergeRules, Property, Variant, Weight};
use crate::sample::contents::{Contents, Encoding, ReadOptions};
use crate::sample::node::{Key, Node};
use crate::sample::options::MergeOptions;
use crate::sample::profile::{Origin, Profile};
use crate::sample::reader;
use crate::sample::summary::Summary;
use crate::system::{Budget, Resources};

/// A parsed input seldom takes less than this many times its file.
const PARSED_GROWTH: usize = 4;

pub(crate) struct SampleSum {
    pub(in crate::sample) options: MergeOptions,
    pub(in crate::sample) rules: MergeRules,
    budget: Budget,
    names: Interner,
    recent_names: RecentTable,
    recent_symbols: RecentTable,
    table: Table,
}

/// A sample profile that has been read whole. It belongs to no merge until it is added.
pub(crate) struct CheckedSamples<'a> {
    contents: Contents<'a>,
    /// Whether it is the result of a merge, whose names stay as that left them.
    is_result: bool,
    reservation: Reservation,
}

impl<'a> CheckedSamples<'a> {
    pub(in crate::sample) fn of_input(contents: Contents<'a>) -> Self {
        Self { contents, is_result: false, reservation: Reservation::default() }
    }

    pub(in crate::sample) fn of_result(contents: Contents<'a>) -> Self {
        Self { is_result: true, ..Self::of_input(contents) }
    }
}

impl CheckedInput for CheckedSamples<'_> {
    /// A symbol list suits any kind of samples.
    fn variant(&self) -> Option<Variant> {
        if self.contents.has_functions() {
            return Some(self.contents.kind.variant());
        }
        (!self.contents.symbols.is_empty()).then(|| Variant::default().with(Property::Sampled))
    }

    fn total(&self) -> u128 {
        self.contents.totals().map(|totals| u128::from(totals.total)).sum()
    }
}

impl Accumulator for SampleSum {
    type Checked<'a> = CheckedSamples<'a>;
    type Ordered = OrderedSamples;

    fn check<'a>(&self, input: &Input<'a>) -> Result<CheckedSamples<'a>> {
        // Earlier inputs leave the queue first, so that this one can have their memory.
        self.table.catch_up(&self.names);
        let parsed_bytes = input.bytes.len().saturating_mul(PARSED_GROWTH);
        let _parsed = input.reserve(&self.budget, parsed_bytes).map_err(|error| error.in_file(input.name))?;
        Ok(CheckedSamples { is_result: input.is_result, ..CheckedSamples::of_input(self.read(input)?) })
    }

    fn take_ordered(&self, checked: &mut CheckedSamples<'_>, _: &Input<'_>) -> Result<Option<OrderedSamples>> {
        let CheckedSamples { contents, reservation, .. } = checked;
        let place = reservation.0.clone();
        let held_bytes = contents.held_bytes();
        Ok(Some(OrderedSamples { place, kind: contents.kind, has_functions: contents.has_functions(), held_bytes }))
    }

    fn commit(&self, ticket: OrderedSamples) -> Result<()> {
        self.table.commit(ticket);
        Ok(())
    }

    fn add(&self, checked: CheckedSamples<'_>, input: &Input<'_>) -> Result<()> {
        self.add_and_inspect(checked, input, |_| {})
    }
}

impl SampleSum {
    pub fn new(options: MergeOptions, rules: MergeRules, resources: &Resources) -> Self {
        Self {
            options,
            rules,
            budget: resources.budget.clone(),
            names: Interner::default(),
            recent_names: RecentTable::default(),
            recent_symbols: RecentTable::default(),
            table: Table::default(),
        }
    }

    pub(in crate::sample) fn read_options(&self) -> ReadOptions {
        let flow_sensitive_mask = self.options.discriminator_pass.mask();
        ReadOptions { assume_flow_sensitive: self.options.assume_flow_sensitive, flow_sensitive_mask }
    }

    pub(in crate::sample) fn read<'a>(&self, input: &Input<'a>) -> Result<Contents<'a>> {
        let contents = reader::read(input.bytes, self.read_options());
        contents
            .and_then(|contents| check_text_sums(&contents).map(|()| contents))
            .map_err(|error| error.in_file(input.name))
    }

    /// `inspect` sees the records in file order.
    fn add_and_inspect(
        &self,
        checked: CheckedSamples<'_>,
        input: &Input<'_>,
        inspect: impl FnOnce(&Functions),
    ) -> Result<()> {
        let CheckedSamples { mut contents, is_result, reservation } = checked;
        let origin = Origin::of(&contents);
        let remapping = self.rules.remapping.as_ref().filter(|_| !is_result);
        let mut functions = Functions::new(contents.chunks, remapping, &self.names, &self.recent_names)?;
        inspect(&functions);
        functions.warnings.append(&mut contents.warnings);
        functions.unite(&self.names).map_err(|error| error.in_file(input.name))?;
        if let Some(weight @ 2..) = input.weight.as_whole() {
            functions.scale(weight, &self.names);
        }
        let mut symbols = Vec::new();
        if !contents.symbols.is_empty() && (is_result || !self.options.drop_symbol_lists) {
            symbols.extend(&self.names.intern_table(contents.symbols, &self.recent_symbols)?.ids[1..]);
        }
        let shapes = if contents.kind.probe_based { functions.shapes(&self.names) } else { Vec::new() };
        reservation.fill(Addend::new(input, origin, functions, symbols, shapes));
        self.table.catch_up(&self.names);
        self.check_memory()
    }

    fn check_memory(&self) -> Result<()> {
        self.table.check_whole()?;
        let bytes = self.table.held_bytes() + self.names.held_bytes();
        self.budget.reserve("the merged sample profile so far, which cannot go to disk,", 2 * bytes).map(drop)
    }

    pub fn snapshot(&self) -> Result<Profile> {
        self.result(self.table.snapshot(&self.names)?)
    }

    pub fn finish(mut self) -> Result<Profile> {
        let standing = self.table.drain(&self.names);
        self.result(standing)
    }

    /// There is at least one profile. The first has the symbols and the warnings.
    pub fn finish_by_shape(mut self) -> Result<Vec<Profile>> {
        let standing = self.table.drain(&self.names);
        let (first, later) = self.profiles(standing, None)?;
        Ok(std::iter::once(first).chain(later).collect())
    }

    fn result(&self, standing: Standing) -> Result<Profile> {
        self.profiles(standing, Some(&self.rules)).map(|(only, _)| only)
    }

    /// The first profile, and without `rules` to choose by, those for later shapes.
    fn profiles(&self, standing: Standing, rules: Option<&MergeRules>) -> Result<(Profile, Vec<Profile>)> {
        self.check_memory()?;
        let Standing { mut ledger, mut shards, listed } = standing;
        let (names, ranks) = self.names.sorted()?;
        shards.iter_mut().for_each(|shard| shard.resolve(rules, &self.names, &mut ledger.warnings));
        let numbered: Vec<_> = shards.into_par_iter().map(|shard| shard.into_functions(&ranks)).collect();
        let mut functions = vec![Vec::with_capacity(numbered.iter().map(Vec::len).sum())];
        for (number, function) in numbered.into_iter().flatten() {
            functions.resize_with(functions.len().max(number + 1), Vec::new);
            functions[number].push(function);
        }
        functions.iter_mut().for_each(|functions| functions.par_sort_unstable_by(Node::output_order));

        let names = Arc::new(names);
        let kind = ledger.kinds.merged();
        let origin = ledger.origin;
        let profile = |functions| {
            let symbols = Vec::new();
            let warnings = Vec::new();
            let by_name = OnceLock::new();
            Profile {
                names: names.clone(),
                functions,
                kind,
                origin,
                symbols,
                warnings,
                shapes: Arc::default(),
                by_name,
            }
        };
        let mut symbols: Vec<_> = ranks.iter().zip(listed).filter_map(|(&id, listed)| listed.then_some(id)).collect();
        symbols.sort_unstable();
        let mut functions = functions.into_iter();
        let name_input = |warning: Warning| match ledger.inputs.binary_search_by_key(&warning.order(), |input| input.0)
        {
            Ok(place) => warning.in_input(&ledger.inputs[place].1, ledger.inputs[place].0),
            Err(_) => warning,
        };
        let warnings = ledger.warnings.into_vec().into_iter().map(name_input).collect();
        let shapes = Arc::new(ledger.shapes);
        let first = Profile { symbols, warnings, shapes, ..profile(functions.next().unwrap_or_default()) };
        Ok((first, functions.map(profile).collect()))
    }
}

/// Refuses text whose repeated lines overflow. No tool writes such text, and LLVM refuses it.
fn check_text_sums(contents: &Contents<'_>) -> Result<()> {
    if contents.encoding != Encoding::Text || !contents.may_overflow {
        return Ok(());
    }
    let names = Interner::default();
    let mut functions = Functions::new(contents.chunks.clone(), None, &names, &RecentTable::default())?;
    functions.unite(&names)?;
    match functions.warnings.iter().find(|warning| warning.kind() == WarningKind::Overflow) {
        Some(overflow) => {
            Err(Error::malformed(format_args!("{overflow}: its repeated lines add up to more than 64 bits")))
        }
        None => Ok(()),
    }
}

/// A profile that was read on its own, with what only its file tells.
pub(crate) struct Single {
    pub profile: Profile,
    pub encoding: Encoding,
    pub stored_summary: Option<Summary>,
    /// The oldest LLVM release that could have written the file, or 0 if it shows none.
    pub first_release: u32,
    /// The key of each record, with repeats.
    keys: Vec<Key>,
}

impl Single {
    /// The functions in the order that the file first has them.
    pub fn in_file_order(&self) -> Vec<&Node> {
        let mut unseen: HashMap<_, _> = self.profile.nodes().iter().map(|node| (node.context.key, node)).collect();
        self.keys.iter().filter_map(|key| unseen.remove(key)).collect()
    }
}

/// Reads one input.
pub(crate) fn read(name: &str, bytes: &[u8], options: MergeOptions) -> Result<Single> {
    let sums = SampleSum::new(options, MergeRules::default(), &Resources::new(Budget::unlimited()));
    let input = Input::new(name, bytes, 0, Weight::ONE);
    let mut checked = sums.check(&input)?;
    let mut keys = Vec::new();
    let encoding = checked.contents.encoding;
    let stored_summary = checked.contents.summary.take();
    sums.take_ordered(&mut checked, &input)?.map(|ticket| sums.commit(ticket)).transpose()?;
    sums.add_and_inspect(checked, &input, |records| keys.extend(records.nodes.iter().map(|node| node.context.key)))?;
    let profile = sums.finish()?;
    Ok(Single { first_release: profile.origin.first_release, profile, encoding, stored_summary, keys })
}
