//! The profile of one function, as users build and walk it.

use super::entry::{FunctionBody, Position};
use super::names::{NameId, SampleName};
use super::node::TopFunction;
use crate::codec::name_hash;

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
    pub(super) fn new(name: SampleName<'_>) -> Self {
        match name {
            SampleName::Md5(hash) => Self::Md5(hash),
            SampleName::Text(text) => Self::Text(text.to_vec()),
        }
    }

    /// The first 8 bytes of its MD5, by which a name matches its hashed form.
    pub fn md5(&self) -> u64 {
        match self {
            Self::Md5(hash) => *hash,
            Self::Text(text) => name_hash(text),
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
        Self {
            name: name.into(),
            callers: Vec::new(),
            position: Position::default(),
            total,
            head,
            checksum: 0,
            attributes: 0,
            lines: Vec::new(),
            inlinees: Vec::new(),
            vtables: Vec::new(),
        }
    }

    pub(super) fn of_node(node: &TopFunction, name: &impl Fn(NameId) -> Name) -> Self {
        let callers = node.context.callers().iter().map(|frame| (name(frame.name), frame.position));
        let mut function = Self::without_inlinees(node.context.name(), node.totals.total, node.body(), name);
        function.copy_inlinees(node.body(), name);
        Self { callers: callers.collect(), position: node.context.leaf().position, head: node.totals.head, ..function }
    }

    fn without_inlinees(id: NameId, total: u64, body: FunctionBody<'_>, name: &impl Fn(NameId) -> Name) -> Self {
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

    /// Copies the inlinees of `body`. This recurses, so it keeps no `Function` on the stack, even in a debug build.
    fn copy_inlinees(&mut self, body: FunctionBody<'_>, name: &impl Fn(NameId) -> Name) {
        let copies = body.inlinees().map(|(inlinee, inner)| {
            (inlinee.position(), Self::without_inlinees(inlinee.name, inlinee.count, inner, name))
        });
        self.inlinees.extend(copies);
        for ((_, inlinee), (_, inner)) in self.inlinees.iter_mut().zip(body.inlinees()) {
            inlinee.copy_inlinees(inner, name);
        }
    }
}
