//! The profile of one function, as users build and walk it.

use super::contents::{Batch, Contents, Encoding, Reading};
use super::entry::{Body, Entry, Position, Role, SHOULD_BE_INLINED, check_depth};
use super::kind::Kind;
use super::names::{Interner, NameId, NameRef, Names};
use super::node::{Context, Frame, Node, Totals};
use super::tidy::Rule;
use crate::error::{Error, Result};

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

    fn intern(&self, names: &Interner) -> Result<NameId> {
        match self {
            Self::Md5(hash) => names.intern(NameRef::Md5(*hash)),
            Self::Text(text) => intern_checked(text, names),
        }
    }
}

/// Takes a name from the caller, which the binary formats must be able to end with a NUL.
pub(super) fn intern_checked(text: &[u8], names: &Interner) -> Result<NameId> {
    if text.is_empty() || text.contains(&0) {
        return Err(Error::usage("a name cannot be empty or hold a NUL"));
    }
    names.intern_text(text)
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
        let (callers, lines, inlinees, vtables) = Default::default();
        Self { name: name.into(), callers, total, head, checksum: 0, attributes: 0, lines, inlinees, vtables }
    }

    pub(super) fn of_node(node: &Node, names: &Names) -> Self {
        let callers = node.context.callers().iter().map(|frame| (Name::new(names.get(frame.name)), frame.position));
        let function = Self::of_body(node.context.name(), node.totals.total, node.body(), names);
        Self { callers: callers.collect(), head: node.totals.head, ..function }
    }

    fn of_body(id: NameId, total: u64, body: Body<'_>, names: &Names) -> Self {
        let name = |id| Name::new(names.get(id));
        let lines = body.lines().map(|(line, targets)| Line {
            targets: targets.iter().map(|target| (name(target.name), target.count)).collect(),
            ..Line::new(line.position(), line.count)
        });
        let mut inlinees = Vec::new();
        for (inlinee, inner) in body.inlinees() {
            inlinees.push((inlinee.position(), Self::of_body(inlinee.name, inlinee.count, inner, names)));
        }
        Self {
            checksum: body.checksum(),
            attributes: body.attributes() as u32,
            lines: lines.collect(),
            inlinees,
            vtables: body.vtables().flatten().map(|entry| (entry.position(), name(entry.name), entry.count)).collect(),
            ..Self::new(name(id), total, 0)
        }
    }

    /// The input that holds just this function. `kind` adds to what the function itself shows.
    pub(super) fn to_contents(&self, kind: Kind, reading: Reading<'_>) -> Result<Contents> {
        let names = reading.names;
        let shown = Kind { context_sensitive: !self.callers.is_empty(), probe_based: self.checksum != 0, ..kind };
        let mut contents = Contents::new(Encoding::Text, kind.union(shown).union(reading.assumed_kind()));
        let callers = self.callers.iter().map(|(name, position)| Ok(Frame::new(name.intern(names)?, *position)));
        let leaf = Frame::new(self.name.intern(names)?, Position::default());
        let context = Context::new(&callers.collect::<Result<Vec<_>>>()?, leaf, names);
        let mut batch = Batch::new(Rule::Parts, 0);
        self.push_entries(&mut batch, &mut contents.kind, reading, 0)?;
        batch.close_function(context, Totals { total: self.total, head: self.head }, names)?;
        contents.push(batch);
        Ok(contents)
    }

    fn push_entries(&self, batch: &mut Batch, kind: &mut Kind, reading: Reading<'_>, depth: usize) -> Result<()> {
        check_depth(depth)?;
        kind.pre_inlined |= u64::from(self.attributes) & SHOULD_BE_INLINED != 0;
        let mask = reading.mask(*kind);
        let masked = |position: Position| Position::new(position.offset, position.discriminator & mask);
        let entry = |role, position, name: &Name, count| {
            name.intern(reading.names).map(|name| Entry::new(role, masked(position), name, count))
        };
        batch.entries.extend(Entry::metadata(self.checksum, self.attributes.into()));
        for line in &self.lines {
            batch.entries.push(Entry::line(masked(line.position), line.count));
            for (name, count) in &line.targets {
                batch.entries.push(entry(Role::Line, line.position, name, *count)?);
            }
        }
        for (position, inlinee) in &self.inlinees {
            if inlinee.head != 0 || !inlinee.callers.is_empty() {
                return Err(Error::usage("no format holds head samples or callers of an inlinee"));
            }
            let at = batch.entries.len();
            batch.entries.push(entry(Role::Inlinee, *position, &inlinee.name, inlinee.total)?);
            inlinee.push_entries(batch, kind, reading, depth + 1)?;
            batch.tidier.close_inlinee(&mut batch.entries, at);
        }
        for (position, name, count) in &self.vtables {
            batch.entries.push(entry(Role::Vtable, *position, name, *count)?);
        }
        Ok(())
    }
}
