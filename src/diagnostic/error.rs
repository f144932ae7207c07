//! Failures as values: what went wrong, in which file, and where in it.

use std::fmt;

use super::printable::{self, Printable};
use super::{Remedy, Warning};

/// The result of any fallible operation of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The class of a failure, for callers that act on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file could not be found, read or written.
    Io,
    /// An input is damaged, or is not a profile.
    Malformed,
    /// An input or a request needs a version, flag or format that is not supported.
    Unsupported,
    /// An input is past a stated limit of size or nesting.
    Limit,
    /// Inputs that are each valid cannot be merged into one profile.
    Incompatible,
    /// An input changed while it was being merged, so the merger's counts cannot be trusted.
    Changed,
    /// The options turn a warning into an error, or too many inputs were rejected.
    Denied,
    /// An option or argument is not valid.
    Usage,
    /// Something that an input needs, such as its program or a server, is missing or unreachable for now.
    Unavailable,
    /// The system, or the memory limit, has no more memory to give.
    OutOfMemory,
    /// The caller cancelled the work.
    Cancelled,
}

/// Whose fault a failure is, which decides what becomes of the input. It is set where the failure arises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fault {
    /// The input is bad, whatever the others are. It can be rejected.
    BadInput,
    /// The input is valid, but cannot be merged with the others.
    Unsuited,
    /// Something that the input needs is missing for now. It can be tried again later.
    Unavailable,
    /// The system failed, or the request cannot be met. No input is to blame, and the work stops.
    System,
}

impl ErrorKind {
    /// Who is usually to blame for a failure of this kind. `Error::with_fault` overrides it.
    fn usual_fault(self) -> Fault {
        match self {
            Self::Malformed | Self::Unsupported | Self::Limit => Fault::BadInput,
            Self::Incompatible | Self::Denied => Fault::Unsuited,
            Self::Unavailable => Fault::Unavailable,
            Self::Io | Self::Changed | Self::Usage | Self::OutOfMemory | Self::Cancelled => Fault::System,
        }
    }
}

/// A place in an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Location {
    /// Bytes from the start of the input.
    Offset(u64),
    /// A line of text, counted from 1.
    Line(u64),
}

/// A failure. It prints as `FILE: offset N: cause` or `FILE:LINE: cause`.
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    fault: Fault,
    file: Option<String>,
    location: Option<Location>,
    message: String,
    remedy: Option<Remedy>,
    source: Option<std::io::Error>,
    findings: Vec<Warning>,
    can_wait: bool,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new(Details {
            kind,
            fault: kind.usual_fault(),
            file: None,
            location: None,
            message: printable::shortened(message.to_string()),
            remedy: None,
            source: None,
            findings: Vec::new(),
            can_wait: false,
        }))
    }

    pub(crate) fn unavailable(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub(crate) fn out_of_memory(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::OutOfMemory, message)
    }

    pub(crate) fn malformed(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Malformed, message)
    }

    pub(crate) fn unsupported(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub(crate) fn limit(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Limit, message)
    }

    pub(crate) fn usage(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    /// An operating system failure on `path`.
    pub(crate) fn io(path: &std::path::Path, error: std::io::Error) -> Self {
        Self::from(error).in_file(path.display())
    }

    /// Sets the byte offset, unless a more exact place is already known.
    pub(crate) fn at_offset(mut self, offset: usize) -> Self {
        self.0.location.get_or_insert(Location::Offset(offset as u64));
        self
    }

    /// Sets the line, unless a more exact place is already known.
    pub(crate) fn at_line(mut self, line: usize) -> Self {
        self.0.location.get_or_insert(Location::Line(line as u64));
        self
    }

    /// Names the file, unless one is already named.
    pub(crate) fn in_file(mut self, file: impl fmt::Display) -> Self {
        self.0.file.get_or_insert_with(|| printable::shortened(file.to_string()));
        self
    }

    /// Puts `context` in front of the cause.
    pub(crate) fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{}: {}", printable::shortened(context.to_string()), self.0.message);
        self
    }

    /// Puts `ending` after the cause.
    pub(crate) fn followed_by(mut self, ending: &str) -> Self {
        self.0.message.push_str(ending);
        self
    }

    /// Appends LLVM's message for the same failure, because some scripts search for its words.
    pub(crate) fn in_llvm_words(self, words: &str) -> Self {
        self.followed_by(&format!(" [{words}]"))
    }

    /// Says whose fault it is, where that is not the usual one of its kind.
    pub(crate) fn with_fault(mut self, fault: Fault) -> Self {
        self.0.fault = fault;
        self
    }

    /// Marks the error as worth a retry: other inputs hold the memory that this one needs, and none of it was added.
    pub(crate) fn that_can_wait(mut self) -> Self {
        self.0.can_wait = true;
        self
    }

    pub(crate) fn can_wait(&self) -> bool {
        self.0.can_wait
    }

    /// Says which setting would help.
    pub(crate) fn with_remedy(mut self, remedy: Remedy) -> Self {
        self.0.remedy = Some(remedy);
        self
    }

    /// Removes the remedy, for a command that lacks the setting.
    pub(crate) fn without_remedy(mut self) -> Self {
        self.0.remedy = None;
        self
    }

    /// The setting that would help, if there is one.
    pub fn remedy(&self) -> Option<Remedy> {
        self.0.remedy
    }

    /// Whether the input or the system is to blame, which decides whether a merge can go on without the input.
    pub fn fault(&self) -> Fault {
        self.0.fault
    }

    /// Attaches the warnings that a merge had collected when it failed, so that its report can still list them.
    pub(crate) fn with_findings(mut self, findings: &[Warning]) -> Self {
        self.0.findings = findings.to_vec();
        self
    }

    pub(crate) fn findings(&self) -> &[Warning] {
        &self.0.findings
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The file or input at fault, where there is one.
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// The place of the fault in that file.
    pub fn location(&self) -> Option<Location> {
        self.0.location
    }

    /// The cause, without file or place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What the operating system reported, for [`ErrorKind::Io`].
    pub fn io_kind(&self) -> Option<std::io::ErrorKind> {
        self.0.source.as_ref().map(std::io::Error::kind)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.file().map(Printable::new), self.location()) {
            (Some(file), Some(Location::Line(line))) => write!(f, "{file}:{line}: ")?,
            (Some(file), Some(Location::Offset(offset))) => write!(f, "{file}: offset {offset}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, Some(Location::Line(line))) => write!(f, "line {line}: ")?,
            (None, Some(Location::Offset(offset))) => write!(f, "offset {offset}: ")?,
            (None, None) => {}
        }
        Printable::new(self.message()).fmt(f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_ref().map(|source| source as _)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        let mut converted = Self::new(ErrorKind::Io, &error);
        converted.0.source = Some(error);
        converted
    }
}

impl From<std::collections::TryReserveError> for Error {
    fn from(_: std::collections::TryReserveError) -> Self {
        Self::out_of_memory("out of memory")
    }
}
