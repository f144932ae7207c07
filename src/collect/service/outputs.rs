//! The output files of a service: where each route's goes, and keeping other collectors off them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use bstr::{ByteSlice, ByteVec};
use xxhash_rust::xxh3::xxh3_64;

use crate::collect::collector::Collector;
use crate::collect::files::{self, HIDDEN_PREFIX};
use crate::collect::state::names;
use crate::collect::sum::ROUTE_PLACEHOLDER;
use crate::diagnostic::{Error, Remedy, Result};
use crate::system::{self, Output};

/// The extended attribute in which an output carries the id of its state, where the file system has those.
const SIGNATURE: &str = "user.profweld.state";

/// The path of the output, in which [`ROUTE_PLACEHOLDER`] stands for the name of a route.
pub(super) struct OutputTemplate(Vec<u8>);

impl OutputTemplate {
    pub fn new(path: &Path, has_routes: bool) -> Result<Self> {
        let template = Self(Vec::from_path_lossy(path).into_owned());
        let cause = match (has_routes, template.0.contains_str(ROUTE_PLACEHOLDER)) {
            (true, false) => "each route needs an output of its own, so the name must hold {route}",
            (false, true) => "the name of the output holds {route}, but there are no routes",
            _ => return Ok(template),
        };
        let error = Error::usage(cause).in_file(path.display());
        Err(if has_routes { error } else { error.with_remedy(Remedy::Route) })
    }

    pub fn path_of(&self, route: &str) -> PathBuf {
        self.0.replace(ROUTE_PLACEHOLDER, route).into_path_buf_lossy()
    }
}

/// Refuses a path that the collector would take for an input, or that belongs to its state.
///
/// A producer chooses the name of a route, so each route's output is checked.
pub(super) fn check_place(path: &Path, collector: &Collector) -> Result<()> {
    let cause = match files::destination(path) {
        Some(path) if names::is_reserved(&collector.store.state.folder, &path) => "this place belongs to the state",
        Some(path) if collector.spool.would_collect(&path) => {
            "an output in the spool would be collected; put it elsewhere"
        }
        _ => return Ok(()),
    };
    Err(Error::usage(cause).in_file(path.display()))
}

/// A hidden file beside an output, which one collector at a time can lock. It goes when the collector ends.
pub(super) struct OutputLock {
    path: PathBuf,
    _file: File,
}

impl OutputLock {
    /// Nothing for a device or a pipe, which is not replaced.
    pub fn take(output: &Path) -> Result<Option<Self>> {
        Output::file(output).check()?;
        let is_special = output.metadata().is_ok_and(|metadata| !metadata.is_file());
        let Some(target) = files::destination(output).filter(|_| !is_special) else { return Ok(None) };
        let name = xxh3_64(target.file_name().unwrap_or_default().as_encoded_bytes());
        let path = target.with_file_name(format!("{HIDDEN_PREFIX}{name:016x}.lock"));
        let held = "another collector writes this output, and each would overwrite the counts of the other; give each \
                    an output of its own, and merge those";
        loop {
            let file = files::lock(&path, held).map_err(|error| error.in_file(output.display()))?;
            // The collector before this one may have removed the file between its opening and its locking.
            if system::is_named(&file, &path) {
                return Ok(Some(Self { path, _file: file }));
            }
        }
    }
}

impl Drop for OutputLock {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

/// Whether a collector of another state wrote the output last. That shows a clash which no lock can: between collectors
/// that take turns, or that share only some of their routes.
pub(super) fn is_signed_by_another(output: &Path, state_id: &str) -> bool {
    system::attribute(output, SIGNATURE).is_some_and(|id| id != state_id.as_bytes())
}

pub(super) fn sign(output: &Path, state_id: &str) {
    system::set_attribute(output, SIGNATURE, state_id.as_bytes());
}
