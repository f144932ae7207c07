//! A running merge of either kind, which learns the kind from its inputs.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::detect::kind_of;
use super::normalize::Normalize;
use super::options::Options;
use super::profile::{Kind, Profile};
use super::shares::Contribution;
use super::variant::Variant;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::profile::{Accumulator, CheckedInput, Form, Input, OrderedPart};
use crate::{instr, sample};

/// Sends each input to the accumulator of its kind. Streams cannot be looked at ahead of the merge, and a bad first
/// file must not decide the kind for the sound ones.
pub(crate) struct Merge {
    instr: instr::Sum,
    sample: sample::Merger,
    /// With a fixed kind, an input of the other is simply a bad one.
    fixed: Option<Kind>,
    /// The first committed input that holds data.
    first: OnceLock<Witness>,
    /// Whether any input looked like a sample profile, which decides the kind where none holds data.
    met_sample: AtomicBool,
    normalize: Option<Normalize>,
    /// The total of each operand, where those are normalised. An operand that has none here stays as it is.
    pub(super) operand_totals: Vec<u128>,
}

/// An input that shows the kind of the merge.
struct Witness {
    kind: Kind,
    name: String,
}

#[allow(clippy::large_enum_variant, reason = "it lives on the stack, for one input")]
pub(crate) enum Checked<'a> {
    Instr(<instr::Sum as Accumulator>::Checked<'a>),
    Sample(<sample::Merger as Accumulator>::Checked<'a>),
}

pub(crate) struct Ordered {
    /// Present until the kind of the merge is known.
    witness: Option<Witness>,
    instr: Option<<instr::Sum as Accumulator>::Ordered>,
    sample: Option<<sample::Merger as Accumulator>::Ordered>,
}

impl Merge {
    pub fn new(options: &Options) -> Self {
        Self::with_method(options, instr::Method::InputByInput)
    }

    pub(super) fn with_method(options: &Options, method: instr::Method) -> Self {
        let memory = options.memory_in_force().clone();
        Self {
            instr: instr::Sum::new(instr::MergeOptions { memory: memory.clone(), ..options.instr.clone() }, method),
            sample: sample::Merger::new(sample::MergeOptions { memory, ..options.sample.clone() }),
            fixed: options.kind,
            first: OnceLock::new(),
            met_sample: AtomicBool::new(false),
            normalize: options.normalize,
            operand_totals: Vec::new(),
        }
    }

    /// The kind that was asked for, or else that of the inputs so far.
    pub fn kind(&self) -> Option<Kind> {
        self.fixed
            .or(self.first.get().map(|first| first.kind))
            .or(self.met_sample.load(Relaxed).then_some(Kind::Sample))
    }

    /// Starts from an earlier result, whose kind all later inputs must have.
    pub fn resume(&mut self, kind: Kind, earlier: &Input<'_>) -> Result<()> {
        self.fixed = Some(kind);
        match kind {
            Kind::Instr => self.instr.resume(earlier),
            Kind::Sample => self.sample.resume(earlier),
        }
    }

    /// Reads the files that were left for their slices. After an error the merge must start again without slices.
    pub(super) fn add_slices(&self) -> Result<()> {
        self.instr.add_slices()
    }

    /// What finishing would give now. No input may be on its way in meanwhile.
    pub fn snapshot(&self) -> Result<Profile> {
        match self.kind() {
            Some(Kind::Sample) => self.sample.snapshot().map(Profile::Sample),
            Some(Kind::Instr) | None => {
                self.instr.snapshot()?.unless_denied(self.instr.options.deny).map(Profile::Instr)
            }
        }
    }

    /// For inputs that were added in order, or that have no order.
    pub fn finish(self) -> Result<Profile> {
        let deny = self.instr.options.deny;
        match self.kind() {
            Some(Kind::Sample) => self.sample.finish().map(Profile::Sample),
            Some(Kind::Instr) | None => self.instr.finish()?.unless_denied(deny).map(Profile::Instr),
        }
    }

    /// For inputs that were added in any order. If a count has overflowed, `replay` must take another merge through the
    /// same inputs to find the one to blame, or return false if they cannot be read again.
    pub fn finish_replaying(self, options: &Options, replay: impl FnOnce(&Self) -> Result<bool>) -> Result<Profile> {
        let Some(Kind::Instr) = self.kind() else { return self.finish() };
        let mut profile = self.instr.finish()?;
        blame_overflows(&mut profile, options, self.operand_totals, replay)?;
        profile.unless_denied(options.instr.deny).map(Profile::Instr)
    }

    /// The same, losing nothing to a conflict: profile `k` has the `k`th shape of each function, in input order.
    pub fn finish_by_shape(
        self,
        options: &Options,
        replay: impl FnOnce(&Self) -> Result<bool>,
    ) -> Result<Vec<Profile>> {
        if self.kind() == Some(Kind::Sample) {
            return Ok(self.sample.finish_by_shape()?.into_iter().map(Profile::Sample).collect());
        }
        let mut profiles = self.instr.finish_by_shape()?;
        blame_overflows(&mut profiles[0], options, self.operand_totals, replay)?;
        profiles.into_iter().map(|profile| profile.unless_denied(options.instr.deny).map(Profile::Instr)).collect()
    }

    /// Normalises and adds an input, and says what it gave.
    pub(super) fn add_measured(&self, checked: Checked<'_>, input: &Input<'_>) -> Result<Contribution> {
        let total = checked.total();
        let weight = match self.normalize {
            None => Ok(input.weight),
            Some(files @ Normalize::Files(_)) => files.weight(input.weight, total),
            Some(operands) => {
                operands.weight(input.weight, self.operand_totals.get(input.operand).map_or(0, |&sum| sum))
            }
        };
        let weight = weight.map_err(|error| error.in_file(input.name))?;
        self.add_as_weighted(checked, &Input { weight, ..*input }).map(|()| Contribution::new(total, weight))
    }

    /// Adds an input whose weight is final.
    pub(super) fn add_as_weighted(&self, checked: Checked<'_>, input: &Input<'_>) -> Result<()> {
        match checked {
            Checked::Instr(checked) => self.instr.add(checked, input),
            Checked::Sample(checked) => self.sample.add(checked, input),
        }
    }

    /// Refuses an input of another kind than the first.
    fn admit(&self, kind: Kind, name: &str) -> Result<()> {
        let Some(first) = self.first.get().filter(|first| first.kind != kind) else { return Ok(()) };
        let cause = match kind {
            Kind::Sample => "a sample profile cannot be merged with the instrumentation profile",
            Kind::Instr => "an instrumentation profile cannot be merged with the sample profile",
        };
        Err(Error::new(ErrorKind::Incompatible, format_args!("{cause} {}", first.name)).in_file(name))
    }
}

fn blame_overflows(
    profile: &mut instr::Profile,
    options: &Options,
    operand_totals: Vec<u128>,
    replay: impl FnOnce(&Merge) -> Result<bool>,
) -> Result<()> {
    let functions = profile.overflowed_functions();
    if functions.is_empty() {
        return Ok(());
    }
    let mut options = Options { memory: options.memory_in_force().clone(), ..options.clone() };
    // These few functions must add up in one table, as they would on one thread.
    options.memory.spill_after = None;
    options.instr.memory.spill_after = None;
    let tracer = Merge { operand_totals, ..Merge::with_method(&options, instr::Method::TracingOverflows(functions)) };
    let traced = replay(&tracer)?.then(|| tracer.instr.finish()).transpose()?;
    profile.blame_overflows(traced.as_ref().map_or(&[], instr::Profile::warnings));
    Ok(())
}

impl Accumulator for Merge {
    type Checked<'a> = Checked<'a>;
    type Ordered = Ordered;

    fn check<'a>(&self, input: &Input<'a>) -> Result<Checked<'a>> {
        match self.fixed.unwrap_or_else(|| kind_of(input.bytes)) {
            Kind::Instr => self.instr.check(input).map(Checked::Instr).map_err(|error| match kind_of(input.bytes) {
                Kind::Sample => error.context("a sample profile, where an instrumentation profile was expected"),
                Kind::Instr => error,
            }),
            Kind::Sample => {
                self.met_sample.store(true, Relaxed);
                self.sample.check(input).map(Checked::Sample)
            }
        }
    }

    fn take_ordered(&self, checked: &mut Checked<'_>, input: &Input<'_>) -> Result<Option<Ordered>> {
        let mut ordered = Ordered { witness: None, instr: None, sample: None };
        if !checked.is_empty() {
            ordered.witness =
                self.first.get().is_none().then(|| Witness { kind: checked.kind(), name: input.name.to_owned() });
            self.admit(checked.kind(), input.name)?;
        }
        match checked {
            Checked::Instr(checked) => ordered.instr = self.instr.take_ordered(checked, input)?,
            Checked::Sample(checked) => ordered.sample = self.sample.take_ordered(checked, input)?,
        }
        Ok((ordered.witness.is_some() || ordered.instr.is_some() || ordered.sample.is_some()).then_some(ordered))
    }

    fn commit(&self, Ordered { witness, instr, sample }: Ordered) -> Result<()> {
        if let Some(Err(later)) = witness.map(|witness| self.first.set(witness)) {
            self.admit(later.kind, &later.name)?;
        }
        instr.map(|ordered| self.instr.commit(ordered)).transpose()?;
        sample.map(|ordered| self.sample.commit(ordered)).transpose().map(drop)
    }

    fn add(&self, checked: Checked<'_>, input: &Input<'_>) -> Result<()> {
        match self.normalize {
            Some(Normalize::Files(_)) => self.add_measured(checked, input).map(drop),
            _ => self.add_as_weighted(checked, input),
        }
    }
}

impl Checked<'_> {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Instr(_) => Kind::Instr,
            Self::Sample(_) => Kind::Sample,
        }
    }

    /// Nothing if it holds no data, since it then suits any other input.
    pub fn variant(&self) -> Option<Variant> {
        (!self.is_empty()).then(|| match self {
            Self::Instr(checked) => Variant::of_instr(checked.traits()),
            Self::Sample(checked) => Variant::of_sample(checked.kind()),
        })
    }

    fn of_kind(&self) -> &dyn CheckedInput {
        match self {
            Self::Instr(checked) => checked,
            Self::Sample(checked) => checked,
        }
    }
}

impl CheckedInput for Checked<'_> {
    fn is_empty(&self) -> bool {
        self.of_kind().is_empty()
    }

    fn total(&self) -> u128 {
        self.of_kind().total()
    }

    fn build_ids(&self) -> &[Vec<u8>] {
        self.of_kind().build_ids()
    }

    fn form(&self) -> Form {
        self.of_kind().form()
    }
}

impl OrderedPart for Ordered {
    fn held_bytes(&self) -> usize {
        self.instr.as_ref().map_or(0, OrderedPart::held_bytes) + self.sample.as_ref().map_or(0, OrderedPart::held_bytes)
    }
}
