//! Merging sample profiles.

use std::path::Path;

use hashbrown::HashMap;

use super::contents::{Contents, Encoding, Reading, renamed};
use super::function::{Function, intern_checked};
use super::kind::{Kind, Kinds};
use super::names::{Interner, NameId};
use super::node::{Key, Node};
use super::options::MergeOptions;
use super::profile::Profile;
use super::reader;
use super::summary::Summary;
use super::table::{Pending, Table};
use super::tidy::Rule;
use crate::error::Result;
use crate::input::{DIRECT_INPUT, Fold, Input, Prepared, check_weight};
use crate::warning::Warnings;

/// Adds up sample profiles. Memory follows the distinct functions.
///
/// An input is checked whole first, so after an error nothing of it has been merged. A large
/// input is spread over rayon's threads; [`fleet`](crate::fleet) also reads many at once.
pub struct Merger {
    options: MergeOptions,
    names: Interner,
    renames: HashMap<NameId, NameId>,
    table: Table,
    kinds: Kinds,
    /// What [`Self::add_kind`] has said.
    direct_kind: Kind,
    /// For the index of each name, whether the symbol list has it.
    listed: Vec<bool>,
    warnings: Warnings,
    /// Inputs added through the public methods.
    inputs: u64,
}

/// A profile that was read on its own, with what only its file tells.
pub(crate) struct Single {
    pub profile: Profile,
    pub encoding: Encoding,
    pub stored_summary: Option<Summary>,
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
    let mut merger = Merger::new(options);
    let mut contents = reader::parse(bytes, merger.reading()).map_err(|error| error.in_file(name))?;
    let (encoding, stored_summary) = (contents.encoding, contents.summary.take());
    let keys = contents.functions.iter().map(|function| function.context.key).collect();
    let contents = reader::settle(contents, merger.reading()).map_err(|error| error.in_file(name))?;
    merger.commit(vec![merger.adjust(contents, &Input { bytes, name, order: 0, weight: 1 })?.pending])?;
    Ok(Single { profile: merger.finish()?, encoding, stored_summary, keys })
}

impl Merger {
    /// A merger that holds nothing yet.
    pub fn new(options: MergeOptions) -> Self {
        let names = Interner::default();
        // A name that is too long to intern is in no profile either.
        let rules = options.remapping.iter().flat_map(|remapping| remapping.rules());
        let renames =
            rules.filter_map(|(old, new)| names.intern_text(old).ok().zip(names.intern_text(new).ok())).collect();
        let (table, kinds, direct_kind, listed, warnings) = Default::default();
        Self { options, names, renames, table, kinds, direct_kind, listed, warnings, inputs: 0 }
    }

    /// Adds a profile in any of the sample formats `weight` times.
    pub fn add_file(&mut self, path: impl AsRef<Path>, weight: u64) -> Result<()> {
        let order = self.next_order();
        self.fold_file(path.as_ref(), order, weight)
    }

    /// Adds a profile that is in memory. `name` is what messages call it.
    pub fn add_bytes(&mut self, name: &str, bytes: &[u8], weight: u64) -> Result<()> {
        let order = self.next_order();
        self.fold_input(&Input { bytes, name, order, weight })
    }

    /// Adds one function `weight` times.
    ///
    /// With callers it is context-sensitive, and with a checksum probe-based; see also [`Self::add_kind`].
    pub fn add_function(&mut self, function: &Function, weight: u64) -> Result<()> {
        check_weight(weight)?;
        let input = Input { bytes: &[], name: DIRECT_INPUT, order: self.next_order(), weight };
        let prepared = self.adjust(function.to_contents(self.direct_kind, self.reading())?, &input)?;
        self.commit(vec![prepared.pending])
    }

    /// Says of what kind the functions are that are added directly from now on.
    ///
    /// The root of a context-sensitive profile needs this, since it has no callers to show it.
    pub fn add_kind(&mut self, kind: Kind) {
        self.direct_kind = self.direct_kind.union(kind);
    }

    /// Adds a name to the symbol list, which tells a function that never ran from a new one.
    pub fn add_symbol(&mut self, name: &[u8]) -> Result<()> {
        self.list(&[intern_checked(name, &self.names)?]);
        Ok(())
    }

    /// Adds all that `other` holds, as one input after this merger's.
    ///
    /// Its names stay as its own remapping left them.
    pub fn absorb(&mut self, other: Self) -> Result<()> {
        let name = other.kinds.first().unwrap_or(DIRECT_INPUT).to_owned();
        let Profile { names, functions, kind, symbols, warnings } = other.into_profile();
        let (ids, _) = self.names.intern_all(&names.ids().map(|id| names.get(id)).collect::<Vec<_>>())?;
        let rename = |id: NameId| ids[id.index() - 1];
        let mut contents = Contents::new(Encoding::Extensible, kind);
        contents.symbols = symbols.into_iter().map(rename).collect();
        renamed(&functions, Node::body, &names, rename, &self.names)?
            .into_iter()
            .for_each(|batch| contents.push(batch));
        contents.settle(Rule::Merge, &self.names)?;
        let order = self.next_order();
        self.commit(vec![Pending { contents, name, order }])?;
        self.warnings.extend(warnings.into_iter().map(|warning| warning.at_order(order)));
        Ok(())
    }

    /// Ends the merge. It fails if the options deny one of the findings.
    pub fn finish(self) -> Result<Profile> {
        let deny = self.options.deny;
        let profile = self.into_profile();
        deny.check(&profile.warnings).map(|()| profile)
    }

    /// Starts from an earlier result, which is not remapped again.
    pub(crate) fn resume(&mut self, earlier: &Input<'_>) -> Result<()> {
        let contents = reader::read(earlier.bytes, self.reading()).map_err(|error| error.in_file(earlier.name))?;
        self.commit(vec![Pending { contents, name: earlier.name.to_owned(), order: 0 }])
    }

    fn into_profile(self) -> Profile {
        let (names, ranks) = self.names.sort();
        let mut symbols: Vec<_> =
            ranks.iter().zip(self.listed).filter_map(|(&id, listed)| listed.then_some(id)).collect();
        symbols.sort_unstable();
        let functions = self.table.into_sorted(&names, &ranks);
        Profile { names, functions, kind: self.kinds.merged(), symbols, warnings: self.warnings.into_vec() }
    }

    fn next_order(&mut self) -> u64 {
        self.inputs += 1;
        self.inputs
    }

    fn reading(&self) -> Reading<'_> {
        Reading {
            names: &self.names,
            assume_flow_sensitive: self.options.assume_flow_sensitive,
            flow_sensitive_mask: self.options.discriminator_pass.mask(),
        }
    }

    fn list(&mut self, symbols: &[NameId]) {
        for id in symbols {
            if self.listed.len() <= id.index() {
                self.listed.resize(id.index() + 1, false);
            }
            self.listed[id.index()] = true;
        }
    }

    /// Applies the options and the weight to what was read.
    fn adjust(&self, mut contents: Contents, input: &Input<'_>) -> Result<Prepared<Pending>> {
        if !self.renames.is_empty() {
            contents.rename(|id| self.renames.get(&id).copied().unwrap_or(id), &self.names)?;
        }
        if input.weight != 1 {
            contents.scale(input.weight, &self.names);
        }
        if self.options.drop_symbol_lists {
            contents.symbols = Vec::new();
        }
        Ok(Prepared {
            held_bytes: contents.held_bytes(),
            empty: contents.functions.is_empty() && contents.symbols.is_empty(),
            build_ids: Vec::new(),
            pending: Pending { contents, name: input.name.to_owned(), order: input.order },
        })
    }
}

impl Fold for Merger {
    type Pending = Pending;

    fn prepare(&self, input: &Input<'_>) -> Result<Prepared<Pending>> {
        let prepared = reader::read(input.bytes, self.reading()).and_then(|contents| self.adjust(contents, input));
        prepared.map_err(|error| error.in_file(input.name))
    }

    fn commit(&mut self, mut inputs: Vec<Pending>) -> Result<()> {
        if inputs.is_empty() {
            return Ok(());
        }
        for Pending { contents, name, order } in &mut inputs {
            self.kinds.admit(contents.kind, name, !contents.functions.is_empty())?;
            self.list(&contents.symbols);
            self.warnings.extend(contents.warnings.drain(..).map(|warning| warning.in_input(name, *order)));
        }
        self.warnings.extend(self.table.add(&inputs, &self.names)?);
        Ok(())
    }
}

impl std::fmt::Debug for Merger {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Merger").field("options", &self.options).finish_non_exhaustive()
    }
}
