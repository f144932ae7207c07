//! Merging heap profiles: checking each on any thread, and adding them in input order.

use std::fmt;
use std::sync::Arc;

use super::heap::Heap;
use super::ids::Ids;
use super::indexed::{self, Section};
use super::merged::{Contexts, Merged};
use super::options::WriteOptions;
use super::profile::Profile;
use super::stacks::Translation;
use super::symbols::Symbols;
use super::{raw, yaml};
use crate::binary::Binaries;
use crate::diagnostic::{Error, Result, Warning, WarningKind, Warnings};
use crate::profile::{FileFormat, Input, Release, Weight, since};
use crate::system::SharedMutex;

/// The heap side of [`crate::instr::Merger`].
#[derive(Default)]
pub(crate) struct Merger {
    symbols: Symbols,
    /// No rayon work runs under this lock.
    state: SharedMutex<State>,
}

#[derive(Clone, Default)]
struct State {
    merged: Merged,
    /// From the stacks of the merger's [`Symbols`] to those of `merged`.
    symbolized: Translation,
    ids: Ids,
    /// The oldest LLVM release that could have written every input. `None` until there is one.
    first_release: Option<u32>,
    warnings: Warnings,
}

/// A checked input, and what is known of it.
pub(crate) struct Checked {
    pub pending: Addend,
    pub held_bytes: usize,
    pub empty: bool,
    pub build_ids: Vec<Vec<u8>>,
}

/// What an input adds, in input order.
pub(crate) struct Addend {
    name: Arc<str>,
    order: u64,
    first_release: u32,
    heaps: Vec<InputHeap>,
    warnings: Vec<Warning>,
}

enum InputHeap {
    /// Its records refer to the stacks of the merger's [`Symbols`].
    Symbolized(Heap),
    WithOwnStacks(Heap, Ids),
}

impl Merger {
    pub fn new(binaries: Binaries) -> Self {
        Self { symbols: Symbols::new(binaries), ..Self::default() }
    }

    /// Makes one allocation site of all those with one call stack, so that memory does not follow the inputs.
    pub fn sum_contexts(&self) {
        self.state.lock().merged.contexts = Contexts::Summed;
    }

    /// Checks a raw or YAML profile, and symbolizes a raw one.
    pub fn prepare(&self, input: &Input<'_>) -> Result<Checked> {
        let read = || {
            if input.format == FileFormat::RawHeap {
                let raw = raw::read(input.bytes)?;
                // The runtimes of LLVM 19 to 21 write one raw version, and only version 3 suits them all.
                let release =
                    if raw.first_release() == 19 { since::HEAP_VERSION_3_BY_DEFAULT } else { raw.first_release() };
                let mut addend = Addend::new(input, release);
                let symbolized = self.symbols.symbolize(raw)?;
                addend.heaps.push(InputHeap::Symbolized(symbolized.heap));
                return Ok(addend.into_checked(input, symbolized.build_ids));
            }
            let (documents, warnings) = yaml::read(input.bytes)?;
            let mut addend = Addend { warnings, ..Addend::new(input, yaml::FIRST_RELEASE) };
            for heap in documents {
                let ids = Ids::of_input(&addend.name, &heap.stacks, Vec::new());
                addend.heaps.push(InputHeap::WithOwnStacks(heap, ids));
            }
            Ok(addend.into_checked(input, Vec::new()))
        };
        read().map_err(|error: Error| error.in_file(input.name))
    }

    /// Checks the section at `offset` of an indexed profile.
    pub fn prepare_section(&self, input: &Input<'_>, offset: u64) -> Result<Checked> {
        let stored = indexed::read(input.bytes, offset).map_err(|error| error.in_file(input.name))?;
        let mut addend = Addend::new(input, stored.version.first_writer(&stored.schema));
        let ids = Ids::of_input(&addend.name, &stored.heap.stacks, stored.ids);
        addend.heaps.push(InputHeap::WithOwnStacks(stored.heap, ids));
        Ok(addend.into_checked(input, Vec::new()))
    }

    /// Checks heap data that the caller has built. `input` gives only its name and order.
    pub fn prepare_profile(input: &Input<'_>, profile: &Profile) -> Result<Checked> {
        let heap = profile.to_heap()?;
        let mut addend = Addend::new(input, profile.first_release.unwrap_or(since::HEAP_VERSION_3_BY_DEFAULT));
        let ids = Ids::of_input(&addend.name, &heap.stacks, Vec::new());
        addend.heaps.push(InputHeap::WithOwnStacks(heap, ids));
        Ok(addend.into_checked(input, Vec::new()))
    }

    /// Adds inputs, given in input order.
    pub fn commit(&self, addends: impl IntoIterator<Item = Addend>) -> Result<()> {
        let state = &mut *self.state.lock();
        for Addend { name, order, first_release, heaps, warnings } in addends {
            state.first_release = state.first_release.max(Some(first_release));
            state.warnings.extend(warnings);
            for heap in heaps {
                match heap {
                    InputHeap::WithOwnStacks(heap, ids) => state.add_with_own_stacks(heap, ids)?,
                    InputHeap::Symbolized(heap) => {
                        state.merged.add(heap, &self.symbols.known().stacks, &mut state.symbolized)?;
                        state.ids.mark(&name, &state.merged.heap.stacks);
                        state.ids.check(&state.merged.heap.stacks)?;
                    }
                }
            }
            state.warnings.extend(state.merged.take_overflow().map(|warning| warning.in_input(&name, order)));
        }
        Ok(())
    }

    /// Adds the inputs of `other`, as if they came after ours.
    pub fn absorb(&self, other: Self) -> Result<()> {
        let warnings = other.take_warnings();
        let other = other.state.into_inner();
        let state = &mut *self.state.lock();
        state.first_release = state.first_release.max(other.first_release);
        state.add_with_own_stacks(other.merged.heap, other.ids)?;
        state.warnings.extend(warnings.into_iter().chain(state.merged.take_overflow()));
        Ok(())
    }

    /// A copy that has what has been committed so far, for a result. It cannot symbolize.
    pub fn snapshot(&self) -> Self {
        let mut state = State { symbolized: Translation::default(), ..self.state.lock().clone() };
        state.warnings.extend(self.symbols.warnings());
        Self { symbols: Symbols::default(), state: SharedMutex::new(state) }
    }

    /// Whether no input had a place for heap data, so that the output needs none.
    pub fn is_empty(&self) -> bool {
        self.state.lock().first_release.is_none()
    }

    /// About how much memory the result takes.
    pub fn bytes(&self) -> usize {
        self.state.lock().merged.held_bytes()
    }

    /// The oldest LLVM release that could have made every input, or a later one whose output that release reads too.
    pub fn oldest_release(&self) -> Option<Release> {
        self.state.lock().first_release.map(Release::at_least)
    }

    /// A copy of the result, unless no input had a place for heap data.
    pub fn profile(&self) -> Option<Profile> {
        let state = self.state.lock();
        state.first_release.map(|first_release| Profile::of_heap(&state.merged.heap, first_release))
    }

    pub fn take_warnings(&self) -> Vec<Warning> {
        let mut warnings = std::mem::take(&mut self.state.lock().warnings).into_vec();
        warnings.extend(self.symbols.warnings());
        warnings
    }

    /// The section for `offset` of an indexed profile. It has no bytes if `release` knows none.
    pub fn section(&self, offset: u64, options: &WriteOptions, release: Option<Release>) -> Result<Section> {
        // Writing runs rayon work, so it must not hold the lock.
        let heap = self.state.lock().merged.heap.clone();
        indexed::write(&heap, offset, options, release.unwrap_or(Release::DEFAULT))
    }
}

impl fmt::Debug for Merger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Merger")
            .field("functions", &self.state.lock().merged.heap.records.len())
            .finish_non_exhaustive()
    }
}

impl State {
    fn add_with_own_stacks(&mut self, heap: impl Into<Arc<Heap>>, ids: Ids) -> Result<()> {
        let mut heap = Arc::unwrap_or_clone(heap.into());
        let stacks = std::mem::take(&mut heap.stacks);
        let ours = &mut Arc::make_mut(&mut self.merged.heap).stacks;
        let mut translation = self.ids.import(ids, &stacks, ours)?;
        self.ids.check(ours)?;
        self.merged.add(heap, &stacks, &mut translation)
    }
}

impl Addend {
    fn new(input: &Input<'_>, first_release: u32) -> Self {
        Self { name: input.name.into(), order: input.order, first_release, heaps: Vec::new(), warnings: Vec::new() }
    }

    fn into_checked(mut self, input: &Input<'_>, build_ids: Vec<Vec<u8>>) -> Checked {
        let heaps = || self.heaps.iter().map(|(InputHeap::Symbolized(heap) | InputHeap::WithOwnStacks(heap, _))| heap);
        let held_bytes = heaps().map(Heap::size).sum();
        let empty = heaps().all(Heap::is_empty);
        if input.weight != Weight::ONE && !empty {
            self.warnings.push(Warning::new(WarningKind::Notice, "weights do not apply to heap data"));
        }
        self.warnings = self.warnings.into_iter().map(|warning| warning.in_input(input.name, input.order)).collect();
        Checked { pending: self, held_bytes, empty, build_ids }
    }
}
