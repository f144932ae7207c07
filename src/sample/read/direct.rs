//! Taking a function or a symbol that the caller has built for an input.

use super::contents::{ChunkDictionary, EntryBatch, InputFacts, ParsedSamples, SampleReadOptions};
use crate::diagnostic::{Error, Result};
use crate::sample::entry::{BodyEntry, EntryRole, MAX_LINE_OFFSET, Position, SHOULD_BE_INLINED};
use crate::sample::function::{Function, Name};
use crate::sample::header::SampleEncoding;
use crate::sample::kind::Kind;
use crate::sample::names::{NameId, NameSequence, SampleName};
use crate::sample::node::{ContextFrame, FunctionTotals};

/// The input that holds just this function. `kind` adds to what the function itself shows.
pub(in crate::sample) fn contents_of_function(
    function: &Function,
    kind: Kind,
    options: SampleReadOptions,
) -> Result<ParsedSamples<'static>> {
    let shown = Kind { context_sensitive: !function.callers.is_empty(), probe_based: function.checksum != 0, ..kind };
    let kind = kind.union(shown).union(options.assumed_kind());
    let mut builder =
        BodyBuilder { kind, mask: options.mask(kind), names: NameSequence::default(), batch: EntryBatch::default() };
    builder.push_body(function)?;
    let BodyBuilder { kind, mut names, mut batch, .. } = builder;

    let mut frames = Vec::new();
    for (name, position) in &function.callers {
        frames.push(ContextFrame::new(push_name(name, &mut names)?, *position));
    }
    frames.push(ContextFrame::new(push_name(&function.name, &mut names)?, function.position));
    let mut dictionary = ChunkDictionary::of_names(names);
    if let Some(subject) = dictionary.push_context(&frames)? {
        batch.close_record(subject, Some(FunctionTotals { total: function.total, head: function.head }))?;
    }
    Ok(ParsedSamples::of_batch(InputFacts::new(SampleEncoding::Text, kind), dictionary, batch))
}

/// The input that holds just this name, in its symbol list.
pub(in crate::sample) fn contents_of_symbol(symbol: &Name) -> Result<ParsedSamples<'static>> {
    let mut contents = ParsedSamples::default();
    push_name(symbol, &mut contents.symbols)?;
    contents.facts.has_symbols = true;
    Ok(contents)
}

/// The binary formats end a name with a NUL, so it can hold none.
fn push_name(name: &Name, names: &mut NameSequence<'_>) -> Result<NameId> {
    match name {
        Name::Md5(hash) => names.push(SampleName::Md5(*hash)),
        Name::Text(text) if text.is_empty() || text.contains(&0) => {
            Err(Error::usage("a name cannot be empty or hold a NUL"))
        }
        Name::Text(text) => names.push_text(text),
    }
}

/// Makes the entries of a function that the caller has built.
struct BodyBuilder {
    kind: Kind,
    /// The discriminator bits to keep.
    mask: u32,
    names: NameSequence<'static>,
    batch: EntryBatch,
}

impl BodyBuilder {
    /// Adds the entries of a function. This recurses, so it keeps little on the stack, even in a debug build.
    fn push_body(&mut self, function: &Function) -> Result<()> {
        self.push_lines(function)?;
        for (position, inlinee) in &function.inlinees {
            self.open_inlinee(*position, inlinee)?;
            self.push_body(inlinee)?;
            self.batch.close_inlinee();
        }
        function
            .vtables
            .iter()
            .try_for_each(|(position, name, count)| self.push(EntryRole::Vtable, *position, Some(name), *count))
    }

    fn push_lines(&mut self, function: &Function) -> Result<()> {
        self.kind.pre_inlined |= u64::from(function.attributes) & SHOULD_BE_INLINED != 0;
        self.batch.push_metadata(function.checksum, function.attributes)?;
        for line in &function.lines {
            self.push(EntryRole::Line, line.position, None, line.count)?;
            line.targets
                .iter()
                .try_for_each(|(name, count)| self.push(EntryRole::Line, line.position, Some(name), *count))?;
        }
        Ok(())
    }

    fn open_inlinee(&mut self, position: Position, inlinee: &Function) -> Result<()> {
        if inlinee.head != 0 || !inlinee.callers.is_empty() {
            return Err(Error::usage("no format holds head samples or callers of an inlinee"));
        }
        let entry = self.entry(EntryRole::Inlinee, position, Some(&inlinee.name), inlinee.total)?;
        self.batch.open_inlinee(entry)
    }

    fn push(&mut self, role: EntryRole, position: Position, name: Option<&Name>, count: u64) -> Result<()> {
        let entry = self.entry(role, position, name, count)?;
        self.batch.push(entry)
    }

    fn entry(&mut self, role: EntryRole, position: Position, name: Option<&Name>, count: u64) -> Result<BodyEntry> {
        if position.offset > MAX_LINE_OFFSET {
            let cause = format_args!(
                "the line offset {} is above {MAX_LINE_OFFSET}, the largest that LLVM reads",
                position.offset
            );
            return Err(Error::usage(cause));
        }
        let name = name.map_or(Ok(NameId::NONE), |name| push_name(name, &mut self.names))?;
        Ok(BodyEntry::new(role, position.masked(self.mask), name, count))
    }
}
