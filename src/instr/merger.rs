//! Merging instrumentation profiles, one call at a time.

use std::path::Path;

use super::kind::{Kind, Stated};
use super::origin::RecordSource;
use super::profile::Profile;
use super::record::Record;
use super::sum::accumulator::InstrSum;
use super::sum::facts::InputEncoding;
use super::sum::options::MergeOptions;
use super::traces::{Trace, Traces};
use crate::diagnostic::{Error, Result};
use crate::memprof;
use crate::profile::{DIRECT_INPUT, Input, MergeRules, RunningMerge, Weight};
use crate::system::{Memory, Resources};

/// Adds up instrumentation and heap profiles. Memory follows the distinct functions, up to the limit in the options.
///
/// An input is checked whole first, so after an error nothing of it has been merged. A large
/// input is spread over rayon's threads; [`fleet`](crate::fleet) also reads many at once.
///
/// A profile can be taken apart and put together again without loss:
///
/// ```
/// use profweld::instr::{MergeOptions, Merger};
///
/// # let mut merger = Merger::new(MergeOptions::default());
/// # merger.add_bytes("run", b":ir\nmain\n7\n2\n10\n4\n", 1)?;
/// # let profile = merger.finish()?;
/// let mut copy = Merger::new(MergeOptions::default());
/// copy.add_kind(profile.kind())?;
/// for record in profile.records() {
///     copy.add_record(&record?, 1)?;
/// }
/// profile.binary_ids().for_each(|id| copy.add_binary_id(id));
/// profile.vtable_names().try_for_each(|name| copy.add_vtable_name(name))?;
/// copy.add_traces(profile.traces().to_vec(), profile.traces_seen());
/// profile.heap()?.map(|heap| copy.add_heap(&heap)).transpose()?;
/// assert_eq!(copy.finish()?.lookup("main")?[0].counters, [10, 4]);
/// # Ok::<(), profweld::Error>(())
/// ```
pub struct Merger {
    merge: RunningMerge<InstrSum>,
    inputs: u64,
}

impl Merger {
    /// A merger that holds nothing yet, with the default rules and memory limit.
    pub fn new(options: MergeOptions) -> Self {
        Self::with_rules(options, MergeRules::default(), &Memory::default())
    }

    /// The same with other rules, or another limit.
    pub fn with_rules(options: MergeOptions, rules: MergeRules, memory: &Memory) -> Self {
        let resources = Resources::new(memory.budget());
        let sum = InstrSum::new(options, rules.clone(), &resources);
        Self { merge: RunningMerge::new(sum, &rules, &resources.budget), inputs: 0 }
    }

    /// Adds a raw, indexed, text or heap profile `weight` times.
    pub fn add_file(&mut self, path: impl AsRef<Path>, weight: u64) -> Result<()> {
        let order = self.next_order();
        self.merge.add_file(path.as_ref(), order, Weight::whole(weight)?)
    }

    /// Adds a profile that is in memory. `name` is what messages call it.
    pub fn add_bytes(&mut self, name: &str, bytes: &[u8], weight: u64) -> Result<()> {
        self.add_scaled(name, bytes, Weight::whole(weight)?)
    }

    /// The same with a weight that need not be whole. Each sum is rounded once, at the end.
    ///
    /// ```
    /// let mut merger = profweld::instr::Merger::new(Default::default());
    /// for _ in 0..10 {
    ///     merger.add_scaled("run", b":ir\nmain\n7\n1\n3\n", "0.1".parse()?)?;
    /// }
    /// assert_eq!(merger.snapshot()?.lookup("main")?[0].counters, [3]);
    /// # Ok::<(), profweld::Error>(())
    /// ```
    pub fn add_scaled(&mut self, name: &str, bytes: &[u8], weight: Weight) -> Result<()> {
        let order = self.next_order();
        self.merge.add_input(&Input::new(name, bytes, order, weight))
    }

    /// Adds one record `weight` times. It suits any kind; see [`Self::add_kind`].
    pub fn add_record(&mut self, record: &Record, weight: u64) -> Result<()> {
        let source = RecordSource::new(DIRECT_INPUT, self.next_order(), Weight::whole(weight)?);
        record.check()?;
        self.note_kind(Kind::default());
        self.merge.change(|sum| sum.add_record(record, source))
    }

    /// Says how the records that are added directly were instrumented.
    ///
    /// It fails if that clashes with other inputs, just as a file of this kind would.
    pub fn add_kind(&mut self, kind: Kind) -> Result<()> {
        let variant = kind.variant(Stated::Fully);
        self.merge.admit(|admitted| admitted.admit(variant, DIRECT_INPUT))?;
        self.merge.sum()?.facts.write().note(InputEncoding::direct(kind, Some(variant)));
        Ok(())
    }

    /// Adds the build id of a program. An empty one is no id.
    pub fn add_binary_id(&mut self, id: &[u8]) {
        if let Ok(sum) = self.merge.sum()
            && !id.is_empty()
        {
            sum.facts.write().binary_ids.insert(id.to_vec());
        }
    }

    /// Adds the name of a vtable, for [`WriteOptions::keep_vtable_names`](super::WriteOptions::keep_vtable_names).
    pub fn add_vtable_name(&mut self, name: &[u8]) -> Result<()> {
        if name.is_empty() || name.contains(&crate::codec::names::SEPARATOR) {
            return Err(Error::usage("a vtable name cannot be empty or hold the byte 1"));
        }
        self.merge.sum()?.facts.write().vtable_names.insert(name.to_vec());
        Ok(())
    }

    /// Offers `traces`, which are a sample of `seen` runs, to the sample of temporal traces. For one run, `seen` is 1.
    pub fn add_traces(&mut self, traces: Vec<Trace>, seen: u64) {
        if let Ok(sum) = self.merge.sum()
            && !traces.is_empty()
        {
            self.note_kind(Kind::TEMPORAL);
            sum.add_traces(Traces { traces, stream_size: seen });
        }
    }

    /// Adds heap data, as [`Profile::heap`] gives it.
    pub fn add_heap(&mut self, heap: &memprof::Profile) -> Result<()> {
        let input = Input::new(DIRECT_INPUT, &[], self.next_order(), Weight::ONE);
        let checked = self.merge.sum()?.heap.check_profile(&input, heap)?;
        self.merge.change(|sum| sum.heap.add_in_order(checked, &input))
    }

    /// Adds all that `other` holds, as if its inputs came after this merger's.
    ///
    /// Its names stay as the rules of its own remapping left them.
    pub fn absorb(&mut self, other: Self) -> Result<()> {
        let theirs = self.merge.admit_all_of(other.merge)?;
        self.merge.change(|sum| sum.absorb(theirs, self.inputs))?;
        self.inputs += other.inputs;
        Ok(())
    }

    /// What [`Self::finish`] would give now. The merge can go on.
    pub fn snapshot(&self) -> Result<Profile> {
        let sum = self.merge.sum()?;
        sum.snapshot()?.unless_denied(sum.rules.deny)
    }

    /// Resolves the conflicts between inputs. It fails if the rules deny one of the findings.
    pub fn finish(self) -> Result<Profile> {
        let sum = self.merge.into_sum()?;
        let deny = sum.rules.deny;
        sum.finish()?.unless_denied(deny)
    }

    /// Notes flags that clash with nothing. A merger that has failed takes no note, and says so when it is finished.
    fn note_kind(&self, kind: Kind) {
        if let Ok(sum) = self.merge.sum() {
            sum.facts.write().note(InputEncoding::direct(kind, None));
        }
    }

    fn next_order(&mut self) -> u64 {
        self.inputs += 1;
        self.inputs
    }
}

impl std::fmt::Debug for Merger {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Merger").field("inputs", &self.inputs).finish_non_exhaustive()
    }
}
