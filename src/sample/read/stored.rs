//! An input that has been checked whole, but is too large to be held parsed.
//!
//! Its records are in cells by key, so all those of one function are in one cell, and in their order. Each cell can
//! then be parsed and added as if it were a small input, with the result that the whole would give.

use std::sync::Arc;

use super::contents::{
    ChunkDictionary, EntryBatch, InputFacts, ParsedSamples, SampleReadOptions, WORKING_BYTES_PER_NAME,
};
use super::room::ParsingRoom;
use super::text;
use crate::diagnostic::Result;
use crate::profile::store::{Cells, ListItems, Loaded};
use crate::sample::entry::{BodyEntry, FunctionBody};
use crate::sample::flat;
use crate::sample::names::{NameId, NameSequence};
use crate::sample::node::ContextFrame;
use crate::sample::packed::{NameTable, SpelledNames, functions_in};
use crate::system::{Budget, Reservation};

/// What packed functions grow by when they are parsed and added, apart from their names.
const PACKED_GROWTH: usize = 8;
/// A packed function has a name for about every so many bytes, at most.
const PACKED_BYTES_PER_NAME: usize = 12;
/// An input is dealt into cells as if it were this many times as large, since a cell grows when it is parsed.
pub(super) const CELL_GROWTH: usize = 8;

/// Reserves the most that a function of so many entries takes, in any step from reading to writing.
pub(super) fn reserve_for_function(budget: &Budget, entries: usize) -> Result<Reservation> {
    const MOST_BYTES_PER_ENTRY: usize = 256;
    budget.reserve("holding the largest function of this profile", entries.saturating_mul(MOST_BYTES_PER_ENTRY))
}

pub(in crate::sample) struct StoredSamples {
    pub facts: InputFacts,
    records: Cells,
    form: RecordForm,
    /// A table in which the symbols are marked.
    symbols: Option<Arc<NameTable>>,
    /// What it takes to parse and add any one cell.
    workspace: usize,
    /// That memory, where it is more than the other inputs leave free.
    large_workspace: Option<Reservation>,
}

enum RecordForm {
    /// The lines of the functions, as the input had them.
    Text(SampleReadOptions),
    /// Packed functions, with the table of their names.
    Packed {
        names: Arc<NameTable>,
        /// Whether a bare MD5 gives way to its name, if the table has that too.
        spells: bool,
    },
}

impl StoredSamples {
    /// `working_bytes` is what all the text would take if it were parsed at once.
    pub(super) fn of_text(
        facts: InputFacts,
        text: Cells,
        options: SampleReadOptions,
        working_bytes: usize,
    ) -> Result<Self> {
        let growth = 2 + working_bytes / text.bytes().max(1);
        Self::new(facts, text, RecordForm::Text(options), None, growth)
    }

    /// Packed functions, such as those of a merged profile. The symbols may be in the same table as the names.
    pub fn of_packed(
        facts: InputFacts,
        functions: Cells,
        names: Arc<NameTable>,
        symbols: Option<Arc<NameTable>>,
        spells: bool,
    ) -> Result<Self> {
        let bytes_per_name = WORKING_BYTES_PER_NAME + 2 * names.text_bytes() / names.len().max(1);
        let growth = PACKED_GROWTH + bytes_per_name / PACKED_BYTES_PER_NAME;
        Self::new(facts, functions, RecordForm::Packed { names, spells }, symbols, growth)
    }

    fn new(
        facts: InputFacts,
        records: Cells,
        form: RecordForm,
        symbols: Option<Arc<NameTable>>,
        growth: usize,
    ) -> Result<Self> {
        let budget = records.budget();
        let workspace = records.largest_cell().saturating_mul(growth);
        // The parts are added when the input is committed, and by then later inputs may hold most of the budget.
        let mut large_workspace = None;
        if workspace > ParsingRoom::spare_bytes(budget) {
            large_workspace = Some(budget.reserve("adding a slice of this profile", workspace)?);
        }
        Ok(Self { facts, records, form, symbols, workspace, large_workspace })
    }

    /// Lets `produce` fill a slot from each part of the functions, in parallel, and hands the slots to `consume` in the
    /// order of their keys.
    pub fn map_functions<S: Default + Send>(
        &self,
        produce: impl Fn(&mut S, ParsedSamples<'_>) -> Result<()> + Sync,
        mut consume: impl FnMut(&mut S) -> Result<()>,
    ) -> Result<()> {
        let budget = self.records.budget();
        let _workspace = self.large_workspace.is_none().then(|| budget.overdraw(self.workspace));
        let (slots, _workspaces) =
            self.records.reserve_slots(self.workspace).map_or((1, None), |(slots, memory)| (slots, Some(memory)));
        match &self.form {
            RecordForm::Text(options) => {
                let produce = |slot: &mut S, _, loaded: &Loaded<'_>| {
                    produce(slot, text::read_functions(&loaded.pieces().concat(), *options)?)
                };
                self.records.clone().map_in_order(slots, produce, consume)
            }
            RecordForm::Packed { names, spells } => {
                let names = SpelledNames::new(names, *spells)?;
                let produce = |slot: &mut S, _, loaded: &Loaded<'_>| produce(slot, unpack_with_names(loaded, &names)?);
                let consume = |slot: &mut S| names.check().and_then(|()| consume(slot));
                self.records.clone().map_in_order(slots, produce, consume)
            }
        }
    }

    /// Calls `visit` with each part of the symbol list.
    pub fn for_each_symbols(&self, mut visit: impl FnMut(NameSequence<'static>) -> Result<()>) -> Result<()> {
        let Some(table) = &self.symbols else { return Ok(()) };
        let mut buffer = ListItems::default();
        for part in table.parts() {
            let mut symbols = NameSequence::default();
            for (_, name) in table.read(part, &mut buffer)?.filter(|(_, name)| name.is_symbol) {
                symbols.push(name.name)?;
            }
            visit(symbols)?;
        }
        Ok(())
    }
}

/// The functions of a cell as an input that has names of its own.
fn unpack_with_names(loaded: &Loaded<'_>, names: &SpelledNames) -> Result<ParsedSamples<'static>> {
    let mut dictionary = ChunkDictionary::default();
    let mut batch = EntryBatch::default();
    let mut entries: Vec<BodyEntry> = Vec::new();
    let copy_name = |id, list: &mut NameSequence<'_>| names.reader_of(id).with_name(id, |name, _| list.push(name));
    for function in functions_in(loaded) {
        names.as_stored.prefetch(function.entry_names());
        let mut frames = Vec::new();
        for frame in function.frames() {
            frames.push(ContextFrame::new(copy_name(frame.name, &mut dictionary.names)?, frame.position));
        }
        entries.clear();
        function.unpack(&mut entries);
        for entry in entries.iter_mut().filter(|entry| entry.name != NameId::NONE) {
            entry.name = copy_name(entry.name, &mut dictionary.names)?;
        }
        flat::flatten(FunctionBody(&entries), &mut batch.entries);
        if let Some(subject) = dictionary.push_context(&frames)? {
            batch.close_record(subject, (!function.is_metadata()).then(|| function.totals()))?;
        }
    }
    Ok(ParsedSamples::of_batch(InputFacts::default(), dictionary, batch))
}
