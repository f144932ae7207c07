//! From a running sum to a finished profile.

use std::convert::Infallible;

use hashbrown::HashSet;

use super::accumulator::InstrSum;
use super::conflicts;
use super::conflicts::{Conflict, HashCheck, Resolution};
use super::facts::MergeFacts;
use super::paths::{MovedTargets, PathMove};
use super::table::{InputNotes, TableShard, pack_nodes};
use crate::diagnostic::{Result, Warning, Warnings};
use crate::instr::kind::Kind;
use crate::instr::origin::Role;
use crate::instr::packed::passes::LoadedRecords;
use crate::instr::packed::repeats::RepeatedNames;
use crate::instr::profile::Profile;
use crate::instr::provenance::RecordEvidence;
use crate::instr::sections::ExtraSections;
use crate::instr::traces::Traces;
use crate::memprof::{FunctionRenames, HeapData, HeapResult};
use crate::profile::store::{Cells, KeptPieces, Loaded, Packer};
use crate::profile::{DIRECT_INPUT, Input, MergeRules, Naming, Release, Weight};
use crate::system::{into_inner, lock};

/// The records of a sum, with nothing left in a cache or a table, and all that resolving them needs.
#[derive(Clone)]
struct UnresolvedRecords {
    rules: MergeRules,
    cells: Cells,
    notes: InputNotes,
    facts: MergeFacts,
    moved_targets: MovedTargets,
}

/// What one thread has found while it resolved some cells.
#[derive(Default)]
struct CellResolver {
    shard: TableShard,
    repeats: RepeatedNames,
    warnings: Warnings,
    overflowed: HashSet<u64>,
    has_uniformity: bool,
    evidence: RecordEvidence,
}

impl InstrSum {
    /// Resolves the conflicts between inputs. Whether the rules deny a finding is for the caller to ask.
    pub fn finish(self) -> Result<Profile> {
        let (records, traces, heap) = self.into_parts()?;
        records.resolve(traces, heap, None)
    }

    /// The profile of the inputs so far. The caller must see that no input is being added meanwhile.
    pub fn snapshot(&self) -> Result<Profile> {
        self.sums.empty_into_store()?;
        let records = UnresolvedRecords {
            rules: self.rules.clone(),
            cells: self.sums.table.store.snapshot()?,
            notes: self.sums.table.notes.lock().clone(),
            facts: self.facts.read().clone(),
            moved_targets: self.moved_targets.lock().clone(),
        };
        let traces = lock(&self.traces).sample.clone();
        records.resolve(traces, self.heap.snapshot()?, None)
    }

    /// Loses nothing to a conflict: profile `k` has each function's `k`th shape, in the order that they first came.
    pub fn finish_by_shape(self) -> Result<Vec<Profile>> {
        let (records, traces, heap) = self.into_parts()?;
        let mut profiles = vec![records.clone().resolve(traces, heap, Some(0))?];
        while profiles.iter().map(|profile| profile.cells.records()).sum::<usize>() < records.cells.records() {
            let profile = records.clone().resolve(Traces::default(), HeapResult::default(), Some(profiles.len()))?;
            if profile.cells.records() == 0 {
                break;
            }
            profiles.push(Profile { warnings: Vec::new(), ..profile });
        }
        Ok(profiles)
    }

    /// Adds all that `other` holds, as if its inputs came `shift` places later.
    pub(in crate::instr) fn absorb(&self, other: Self, shift: u64) -> Result<()> {
        let (theirs, traces, heap) = other.into_parts()?;
        if let Some(data) = &heap.data {
            let input = Input::new(DIRECT_INPUT, &[], shift + 1, Weight::ONE);
            self.heap.add_result(&input, data, &FunctionRenames::default())?;
        }
        self.facts.write().warnings.extend(heap.warnings);
        self.facts.write().absorb(theirs.facts);
        self.moved_targets.lock().extend(theirs.moved_targets);
        self.add_traces(traces);
        // Our records go into the store first, so that an overflow is reported for the other merge's input.
        self.sums.empty_into_store()?;
        self.sums.table.absorb(&theirs.cells, theirs.notes, shift)
    }

    fn into_parts(self) -> Result<(UnresolvedRecords, Traces, HeapResult)> {
        self.sums.empty_into_store()?;
        let records = UnresolvedRecords {
            rules: self.rules,
            cells: self.sums.table.store.take_cells()?,
            notes: std::mem::take(&mut *self.sums.table.notes.lock()),
            facts: self.facts.into_inner(),
            moved_targets: self.moved_targets.into_inner(),
        };
        Ok((records, into_inner(self.traces).sample, self.heap.finish()?))
    }
}

impl UnresolvedRecords {
    fn resolve(self, traces: Traces, heap: HeapResult, nth_shape: Option<usize>) -> Result<Profile> {
        let Self { rules, mut cells, notes, facts, moved_targets } = self;
        let mut kind = facts.kind().without(Kind::MEMPROF);
        if heap.data.is_some() {
            kind = kind | Kind::MEMPROF;
        }
        let versions = facts.versions();
        let has_fractions = facts.has_fractions();
        let MergeFacts { binary_ids, vtable_names, mut warnings, .. } = facts;
        warnings.extend(heap.warnings);
        let mut sections = ExtraSections { kind, binary_ids, vtable_names, traces, heap: heap.data };
        warnings.extend(sections.warning_of_fractions().filter(|_| has_fractions));

        let naming = if kind.contains(Kind::IR) { Naming::Ir } else { Naming::Unchanged };
        let remapping = rules.remapping.as_ref().filter(|remapping| remapping.moves_static_names());
        let mut moved = remapping.map(|remapping| PathMove::new(remapping, naming, moved_targets, cells.budget()));
        if let Some(moved) = &mut moved {
            cells = moved.rename_records(cells)?;
            moved.rename_in_sections(&mut sections);
            warnings.extend(moved.warning_if_idle().filter(|_| cells.records() != 0 && !rules.is_partial));
        }

        let hashes = match (rules.deny.hash_mismatch, kind.contains(Kind::CONTEXT_SENSITIVE)) {
            (false, _) => HashCheck::Off,
            (true, false) => HashCheck::On,
            (true, true) => HashCheck::PerStage,
        };
        let resolution = Resolution { rules: &rules, hashes, nth_shape };
        let needs_evidence = versions.need_evidence(kind) || moved.is_some();
        let resolve = |resolver: &mut CellResolver, _, cell: &Loaded<'_>, packer: &mut Packer| {
            let kept = resolver.resolve(cell, &resolution, &notes, packer);
            if needs_evidence {
                cell.records().for_each(|record| resolver.evidence.note(record, kind));
            }
            Ok(kept)
        };
        let (mut cells, resolvers) = cells.rewrite_pieces(CellResolver::default, resolve)?;
        if let Some(moved) = &moved {
            cells = moved.rename_values(cells)?;
        }

        let mut overflowed = notes.overflowed;
        let mut evidence = RecordEvidence::default();
        let mut has_uniformity = false;
        for resolver in resolvers {
            warnings.extend(resolver.warnings.into_vec());
            overflowed.extend(resolver.overflowed);
            evidence = evidence.combine(resolver.evidence);
            has_uniformity |= resolver.has_uniformity;
        }
        warnings.extend(notes.warnings.into_vec());
        let oldest_release = versions
            .oldest_release(kind, &evidence)
            .max(sections.heap.as_ref().map_or(Release::at_least(0), HeapData::oldest_release));
        let warnings = warnings.into_vec();
        let has_no_data = cells.records() == 0 && sections.traces.traces.is_empty() && sections.heap.is_none();
        Ok(Profile {
            cells,
            sections,
            has_uniformity,
            warnings,
            overflowed,
            versions,
            oldest_release,
            is_exact: rules.exact,
            has_no_data,
            fitted: None,
        })
    }
}

/// Adds up the records that renaming has given one name. Its warnings name no input, since the records are sums.
pub(super) fn unite_namesakes(cells: Cells, rules: &MergeRules) -> Result<(Cells, Vec<Warning>)> {
    let resolution = Resolution { rules, hashes: HashCheck::Off, nth_shape: None };
    let notes = InputNotes::default();
    let (cells, resolvers) = cells.rewrite_pieces(CellResolver::default, |resolver, _, cell, packer| {
        Ok(resolver.resolve(cell, &resolution, &notes, packer))
    })?;
    let mut warnings = Warnings::default();
    warnings.extend(resolvers.into_iter().flat_map(|resolver| resolver.warnings.into_vec()));
    Ok((cells, warnings.into_vec().into_iter().map(Warning::without_file).collect()))
}

impl CellResolver {
    /// Packs one record for each name and hash, apart from the pieces that it returns. `None` means no change at all.
    fn resolve(
        &mut self,
        cell: &Loaded<'_>,
        resolution: &Resolution<'_>,
        notes: &InputNotes,
        packer: &mut Packer,
    ) -> Option<KeptPieces> {
        let Self { shard, repeats, warnings, overflowed, has_uniformity, .. } = self;
        let takes_later_shape = matches!(resolution.nth_shape, Some(1..));
        repeats.clear();
        for record in cell.records() {
            *has_uniformity |= record.has_uniformity();
            repeats.note(record);
            if takes_later_shape || record.is_unrounded() || record.arrival().role == Role::WeightedMarker {
                repeats.include(record);
            }
        }
        if repeats.is_empty() {
            return None;
        }
        // Programs that share only a library repeat few names, and those lie in the pieces of a few inputs.
        let (kept, changing) = KeptPieces::split(cell, |piece| repeats.count_unrepeated(piece));
        shard.add_repeats(&changing, repeats, packer, |record| {
            overflowed.insert(record.name_hash());
            warnings.push(notes.overflow_warning(record.name(), record.arrival().origin));
        });
        let Ok(()) = shard.for_each_name::<Infallible>(|shard, first, nodes| {
            if nodes.len() > 1 || shard.head(first).needs_resolving() || takes_later_shape {
                conflicts::resolve(shard, nodes, resolution, |shard, spot, conflict| {
                    let name = shard.record(first).name;
                    let head = shard.head(spot);
                    let warning = match conflict {
                        Conflict::Overflow => {
                            overflowed.insert(head.name_hash);
                            notes.overflow_warning(name, head.origin())
                        }
                        Conflict::Mismatch(kind, message) => {
                            let shape = shard.record(spot).shape();
                            let warning = notes.warning(kind, &message, name, head.origin());
                            warning.about_dropped_shape(shape.name, shape.layout)
                        }
                    };
                    warnings.push(warning.repeated(head.times.into()));
                });
            }
            pack_nodes(shard, first, nodes, packer);
            Ok(())
        });
        shard.clear();
        Some(kept)
    }
}
