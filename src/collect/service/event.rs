//! What a service asks of its caller, and what it tells.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::diagnostic::{Error, Result, Warning};
use crate::fleet::{Profile, Report};
use crate::profile::Release;
use crate::system::{Output, Written};

/// Where and when a [`Service`](super::Service) writes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PublishOptions {
    /// The output. With routing it must hold `{route}`, which stands for each route's name.
    pub output: PathBuf,
    /// The least time between two writes of one output. The default is none.
    pub every: Duration,
    /// A file for metrics in Prometheus's text format, which is replaced after each look. Unless it is named
    /// `profweld.prom`, every series has its name as the label `collector`.
    pub metrics: Option<PathBuf>,
}

impl PublishOptions {
    /// The options that write `output` after each batch, and no metrics.
    pub fn new(output: impl Into<PathBuf>) -> Self {
        Self { output: output.into(), every: Duration::ZERO, metrics: None }
    }
}

/// A result that is to be written.
#[non_exhaustive]
pub struct Publication<'a> {
    /// Empty without routing.
    pub route: &'a str,
    /// A copy, which may be edited.
    pub profile: Profile,
    /// The oldest LLVM release that could have made every input. The profile itself no longer shows that.
    pub oldest_release: Release,
    /// The release that an indexed output is for by default, if the inputs decide that.
    pub default_release: Option<Release>,
    /// Where it goes.
    pub output: Output<'static>,
}

/// Something that happened in a look.
#[non_exhaustive]
pub enum Event<'a> {
    /// A batch now counts.
    Batch(&'a Report),
    /// An output has been replaced.
    #[non_exhaustive]
    Published {
        /// The file.
        path: &'a Path,
        /// What adding up the periods found, such as functions with two shapes.
        findings: &'a [Warning],
        /// What the write did.
        written: &'a Written,
    },
    /// Files wait, periods have expired, a segment is damaged, or the like.
    Warnings(&'a [Warning]),
    /// One output, one route or some files have failed. The service goes on, and will try again.
    Failed(&'a Error),
}

/// The caller's side of a [`Service`](super::Service).
pub trait Handler {
    /// Writes a result, in the format and with the edits that the caller wants.
    fn write(&mut self, publication: Publication<'_>) -> Result<Written>;

    /// Takes the output of a route further once it is in place, as by uploading it. A failure counts as one of the
    /// output, which is written and passed on again later.
    fn pass_on(&mut self, _route: &str, _output: &Path) -> Result<()> {
        Ok(())
    }

    /// Hears what has happened.
    fn notice(&mut self, _event: Event<'_>) {}

    /// Whether the look should end after the batch that has just been committed.
    fn is_stopping(&self) -> bool {
        false
    }
}
