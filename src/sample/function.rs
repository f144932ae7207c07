//! The profile of one function, as users build and walk it.

use super::contents::{Batch, Chunk, Contents, Dictionary, Encoding, ReadOptions};
use super::entry::{Body, Entry, MAX_LINE_OFFSET, Position, Role, SHOULD_BE_INLINED};
use super::kind::Kind;
use super::names::{NameId, NameList, NameRef, Names};
use super::node::{Frame, Node, Totals};
use crate::codec::name_hash;
use crate::diagnostic::{Error, Result};

/// The name of a function or a type.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Name {
    /// All that a file with an MD5 name table knows: the first 8 bytes of the name's MD5.
    Md5(u64),
    /// The name as the compiler spells it; not always UTF-8.
    Text(Vec<u8>),
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl Name {
    fn new(name: NameRef<'_>) -> Self {
        match name {
            NameRef::Md5(hash) => Self::Md5(hash),
            NameRef::Text(text) => Self::Text(text.to_vec()),
        }
    }

    /// The first 8 bytes of its MD5, by which a name matches its hashed form.
    pub fn md5(&self) -> u64 {
        match self {
            Self::Md5(hash) => *hash,
            Self::Text(text) => name_hash(text),
        }
    }

    /// Takes a name from the caller, which the binary formats must be able to end with a NUL.
    pub(super) fn push_to(&self, names: &mut NameList<'_>) -> Result<NameId> {
        match self {
            Self::Md5(hash) => names.push(NameRef::Md5(*hash)),
            Self::Text(text) if text.is_empty() || text.contains(&0) => {
                Err(Error::usage("a name cannot be empty or hold a NUL"))
            }
            Self::Text(text) => names.push_text(text),
        }
    }
}

/// The samples of one position.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Line {
    /// Where they were taken.
    pub position: Position,
    /// How many there are.
    pub count: u64,
    /// The functions that were called from here, and how often.
    pub targets: Vec<(Name, u64)>,
}

impl Line {
    /// A line without calls.
    pub fn new(position: Position, count: u64) -> Self {
        Self { position, count, targets: Vec::new() }
    }
}

/// The profile of a function, or of one that was inlined into it.
///
/// Its lists may be given in any order, and what they repeat adds up. A profile returns them sorted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Function {
    /// Its name.
    pub name: Name,
    /// In a context-sensitive profile, the calls that lead to a top-level function, root first.
    pub callers: Vec<(Name, Position)>,
    /// The position that the last frame of its context has, which tools leave at 0.
    pub position: Position,
    /// All its samples, with those of inlinees. It is stored, and never computed from the lines.
    pub total: u64,
    /// Samples of the branch into a top-level function.
    pub head: u64,
    /// In a probe-based profile, the checksum of its control flow; otherwise 0.
    pub checksum: u64,
    /// LLVM's context attributes: 1 was inlined, 2 should be inlined, 4 is also in the base profile.
    pub attributes: u32,
    /// Its own samples.
    pub lines: Vec<Line>,
    /// The functions that were inlined into it.
    pub inlinees: Vec<(Position, Function)>,
    /// The types that virtual calls met, and how often.
    pub vtables: Vec<(Position, Name, u64)>,
}

impl Function {
    /// A function without lines.
    pub fn new(name: impl Into<Name>, total: u64, head: u64) -> Self {
        let (callers, position, lines, inlinees, vtables) = Default::default();
        Self { name: name.into(), callers, position, total, head, checksum: 0, attributes: 0, lines, inlinees, vtables }
    }

    pub(super) fn of_node(node: &Node, names: &Names) -> Self {
        let callers = node.context.callers().iter().map(|frame| (Name::new(names.get(frame.name)), frame.position));
        let mut function = Self::without_inlinees(node.context.name(), node.totals.total, node.body(), names);
        function.copy_inlinees(node.body(), names);
        Self { callers: callers.collect(), position: node.context.leaf().position, head: node.totals.head, ..function }
    }

    fn without_inlinees(id: NameId, total: u64, body: Body<'_>, names: &Names) -> Self {
        let name = |id| Name::new(names.get(id));
        let lines = body.lines().map(|(line, targets)| Line {
            targets: targets.iter().map(|target| (name(target.name), target.count)).collect(),
            ..Line::new(line.position(), line.count)
        });
        Self {
            checksum: body.checksum(),
            attributes: body.attributes() as u32,
            lines: lines.collect(),
            vtables: body.vtables().flatten().map(|entry| (entry.position(), name(entry.name), entry.count)).collect(),
            ..Self::new(name(id), total, 0)
        }
    }

    /// It recurses, so its frame holds no function, which keeps it small even without optimisation.
    fn copy_inlinees(&mut self, body: Body<'_>, names: &Names) {
        let copies = body.inlinees().map(|(inlinee, inner)| {
            (inlinee.position(), Self::without_inlinees(inlinee.name, inlinee.count, inner, names))
        });
        self.inlinees.extend(copies);
        for ((_, inlinee), (_, inner)) in self.inlinees.iter_mut().zip(body.inlinees()) {
            inlinee.copy_inlinees(inner, names);
        }
    }

    /// The input that holds just this function. `kind` adds to what the function itself shows.
    pub(super) fn to_contents(&self, kind: Kind, options: ReadOptions) -> Result<Contents<'static>> {
        let shown = Kind { context_sensitive: !self.callers.is_empty(), probe_based: self.checksum != 0, ..kind };
        let kind = kind.union(shown).union(options.assumed_kind());
        let mut builder =
            Builder { kind, mask: options.mask(kind), names: NameList::default(), batch: Batch::default() };
        builder.push_body(self)?;
        let Builder { kind, mut names, mut batch, .. } = builder;
        let frames = self.callers.iter().map(|(name, position)| (name, *position)).chain([(&self.name, self.position)]);
        let frames = frames.map(|(name, position)| Ok(Frame::new(name.push_to(&mut names)?, position)));
        let frames = frames.collect::<Result<Vec<_>>>()?;
        let mut dictionary = Dictionary::of_names(names);
        if let Some(subject) = dictionary.push_context(&frames)? {
            batch.close_record(subject, Some(Totals { total: self.total, head: self.head }))?;
        }
        Ok(Contents { chunks: vec![Chunk { dictionary, batches: vec![batch] }], ..Contents::new(Encoding::Text, kind) })
    }
}

/// Makes the entries of a function that the caller has built.
struct Builder {
    kind: Kind,
    /// The discriminator bits to keep.
    mask: u32,
    names: NameList<'static>,
    batch: Batch,
}

impl Builder {
    /// It recurses, so its frame is kept small even without optimisation.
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
            .try_for_each(|(position, name, count)| self.push(Role::Vtable, *position, Some(name), *count))
    }

    fn push_lines(&mut self, function: &Function) -> Result<()> {
        self.kind.pre_inlined |= u64::from(function.attributes) & SHOULD_BE_INLINED != 0;
        self.batch.push_metadata(function.checksum, function.attributes)?;
        for line in &function.lines {
            self.push(Role::Line, line.position, None, line.count)?;
            line.targets
                .iter()
                .try_for_each(|(name, count)| self.push(Role::Line, line.position, Some(name), *count))?;
        }
        Ok(())
    }

    fn open_inlinee(&mut self, position: Position, inlinee: &Function) -> Result<()> {
        if inlinee.head != 0 || !inlinee.callers.is_empty() {
            return Err(Error::usage("no format holds head samples or callers of an inlinee"));
        }
        let entry = self.entry(Role::Inlinee, position, Some(&inlinee.name), inlinee.total)?;
        self.batch.open_inlinee(entry)
    }

    fn push(&mut self, role: Role, position: Position, name: Option<&Name>, count: u64) -> Result<()> {
        let entry = self.entry(role, position, name, count)?;
        self.batch.push(entry)
    }

    fn entry(&mut self, role: Role, position: Position, name: Option<&Name>, count: u64) -> Result<Entry> {
        if position.offset > MAX_LINE_OFFSET {
            let cause = format_args!(
                "the line offset {} is above {MAX_LINE_OFFSET}, the largest that LLVM reads",
                position.offset
            );
            return Err(Error::usage(cause));
        }
        let name = name.map_or(Ok(NameId::NONE), |name| name.push_to(&mut self.names))?;
        Ok(Entry::new(role, position.masked(self.mask), name, count))
    }
}
