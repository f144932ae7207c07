//! From a running sum to a finished profile.

use std::convert::Infallible;
use std::sync::atomic::Ordering::Relaxed;

use super::conflicts::{self, HashCheck, Rules, Shapes};
use super::facts::Facts;
use super::options::MergeOptions;
use super::paths::Move;
use super::slices;
use super::sum::Sum;
use super::table::{Notes, Shard, pack_nodes};
use crate::diagnostic::{Error, ErrorKind, Result, Warnings};
use crate::instr::kind::Kind;
use crate::instr::origin::Role;
use crate::instr::profile::Profile;
use crate::instr::sections::Sections;
use crate::instr::store::{Cells, Loaded, Packer, Repeats};
use crate::instr::traces::Traces;
use crate::memprof;
use crate::profile::Naming;
use crate::system::{into_inner, lock};

/// All that a sum holds, with nothing left in a cache or a table.
struct Unresolved {
    options: MergeOptions,
    cells: Cells,
    notes: Notes,
    facts: Facts,
    traces: Traces,
    memprof: memprof::Merger,
    target_names: Vec<Vec<u8>>,
}

/// What resolving some cells has found.
#[derive(Default)]
struct Found {
    shard: Shard,
    repeats: Repeats,
    warnings: Warnings,
    has_uniformity: bool,
}

impl Sum {
    /// Reads the files that were left for their slices. After an error the merge must start again without slices.
    pub fn add_slices(&self) -> Result<()> {
        let sliced = std::mem::take(&mut *self.sliced.lock());
        self.unless_broken(slices::add(sliced, &self.table, &self.options.memory))
    }

    /// Resolves the conflicts between inputs. Whether the options deny a finding is for the caller to ask.
    pub fn finish(self) -> Result<Profile> {
        let shapes = Shapes::Resolve(self.options.shapes);
        self.into_unresolved()?.resolve(shapes)
    }

    /// The profile of the inputs so far. No input may be on its way in meanwhile.
    pub fn snapshot(&self) -> Result<Profile> {
        self.put_all_in_store()?;
        let unresolved = Unresolved {
            options: self.options.clone(),
            cells: self.table.store.snapshot()?,
            notes: self.table.notes.lock().clone(),
            facts: self.facts.read().clone(),
            traces: lock(&self.traces).sample.clone(),
            memprof: self.memprof.snapshot(),
            target_names: self.target_names.lock().iter().cloned().collect(),
        };
        unresolved.resolve(Shapes::Resolve(self.options.shapes))
    }

    /// Loses nothing to a conflict: profile `k` has each function's `k`th shape, in the order that they first came.
    pub fn finish_by_shape(self) -> Result<Vec<Profile>> {
        let all = self.into_unresolved()?;
        let options = all.options.clone();
        let cells = all.cells.clone();
        let notes = all.notes.clone();
        let facts = all.facts.clone();
        let target_names = all.target_names.clone();
        let mut profiles = vec![all.resolve(Shapes::Take(0))?];
        while profiles.iter().map(|profile| profile.cells.records()).sum::<usize>() < cells.records() {
            let options = options.clone();
            let cells = cells.clone();
            let notes = notes.clone();
            let facts = facts.clone();
            let traces = Traces::default();
            let memprof = memprof::Merger::default();
            let target_names = target_names.clone();
            let later = Unresolved { options, cells, notes, facts, traces, memprof, target_names };
            let profile = later.resolve(Shapes::Take(profiles.len()))?;
            if profile.cells.records() == 0 {
                break;
            }
            profiles.push(Profile { warnings: Vec::new(), ..profile });
        }
        Ok(profiles)
    }

    /// Adds all that `other` holds, as if its inputs came `shift` places later. If it is refused, nothing changes.
    pub(in crate::instr) fn absorb(&self, other: Self, shift: u64) -> Result<()> {
        let theirs = other.into_unresolved()?;
        let mut facts = self.facts.read().clone();
        facts.absorb(theirs.facts, shift, self.options.allow_mixed_kinds)?;
        self.memprof.absorb(theirs.memprof)?;
        *self.facts.write() = facts;
        self.target_names.lock().extend(theirs.target_names);
        self.add_traces(theirs.traces);
        // Ours go first, so that an overflow is blamed on theirs.
        self.unless_broken(self.empty_into_store().and_then(|()| self.table.absorb(&theirs.cells, theirs.notes, shift)))
    }

    fn put_all_in_store(&self) -> Result<()> {
        self.options.memory.check()?;
        if self.is_broken.load(Relaxed) {
            return Err(Error::new(ErrorKind::Io, "an earlier failure of the system left an input only partly merged"));
        }
        self.add_slices()?;
        self.unless_broken(self.empty_into_store())
    }

    fn into_unresolved(self) -> Result<Unresolved> {
        self.put_all_in_store()?;
        Ok(Unresolved {
            options: self.options,
            cells: self.table.store.into_cells()?,
            notes: self.table.notes.into_inner(),
            facts: self.facts.into_inner(),
            traces: into_inner(self.traces).sample,
            memprof: self.memprof,
            target_names: self.target_names.into_inner().into_iter().collect(),
        })
    }
}

impl Unresolved {
    fn resolve(self, shapes: Shapes) -> Result<Profile> {
        let Self { options, mut cells, notes, facts, traces, memprof, target_names } = self;
        let Facts { kinds, binary_ids, vtable_names, raw_version, oldest_input, has_fractions, mut warnings, .. } =
            facts;
        let kind =
            kinds.merged().without(Kind::MEMPROF) | if memprof.is_empty() { Kind::default() } else { Kind::MEMPROF };
        warnings.extend(memprof.take_warnings());
        let mut sections = Sections { kind, binary_ids, vtable_names, traces, memprof };
        warnings.extend(sections.warning_of_fractions().filter(|_| has_fractions));

        let naming = if kind.contains(Kind::IR) { Naming::Ir } else { Naming::Unchanged };
        let remapping = options.remapping.as_ref().filter(|remapping| remapping.moves_static_names());
        let mut moved = remapping.map(|remapping| Move::new(remapping, naming));
        if let Some(moved) = &mut moved {
            target_names.iter().for_each(|name| _ = moved.note(name));
            cells = moved.rename_records(cells)?;
            moved.rename_in_sections(&mut sections);
            warnings.extend(moved.warning_if_idle().filter(|_| cells.records() != 0 && !options.is_partial));
        }
        let hashes = match (options.deny.hash_mismatch, kind.contains(Kind::CONTEXT_SENSITIVE)) {
            (false, _) => HashCheck::Off,
            (true, false) => HashCheck::On,
            (true, true) => HashCheck::PerStage,
        };
        let rules = Rules { shapes, hashes, earlier_shapes: &options.earlier_shapes };
        let resolve = |found: &mut Found, _, cell: &Loaded<'_>, packer: &mut Packer| {
            Ok(found.resolve_cell(cell, &rules, &notes, packer))
        };
        let (mut cells, found) = cells.rewrite(Found::default, resolve)?;
        if let Some(moved) = &moved {
            cells = moved.rename_values(cells)?;
        }
        let has_uniformity = found.iter().any(|found| found.has_uniformity);
        warnings
            .extend(found.into_iter().map(|found| found.warnings).chain([notes.warnings]).flat_map(Warnings::into_vec));
        Ok(Profile { cells, sections, warnings: warnings.into_vec(), has_uniformity, raw_version, oldest_input })
    }
}

impl Found {
    /// Packs one record for each name and hash, and returns true, unless the cell is already so.
    fn resolve_cell(&mut self, cell: &Loaded<'_>, rules: &Rules<'_>, notes: &Notes, packer: &mut Packer) -> bool {
        let Self { shard, repeats, warnings, has_uniformity } = self;
        let takes_later_shapes = matches!(rules.shapes, Shapes::Take(1..));
        repeats.clear();
        for record in cell.records() {
            *has_uniformity |= record.has_uniformity();
            repeats.note(record);
            if takes_later_shapes || record.is_unrounded() || record.arrival().role == Role::WeightedMarker {
                repeats.include(record);
            }
        }
        if repeats.is_empty() {
            return false;
        }
        let (kind, message) = conflicts::OVERFLOW;
        shard.add_repeats(cell, repeats, packer, |name, arrival| {
            warnings.push(notes.warning(kind, message, name, arrival.origin));
        });
        let Ok(()) = shard.for_each_name::<Infallible>(|shard, first, nodes| {
            conflicts::resolve(shard, nodes, rules, |shard, spot, (kind, message)| {
                let name = shard.record(first).name;
                let head = shard.head(spot);
                warnings.push(notes.warning(kind, message, name, head.origin()).repeated(head.times.into()));
            });
            pack_nodes(shard, first, nodes, packer);
            Ok(())
        });
        shard.clear();
        true
    }
}
