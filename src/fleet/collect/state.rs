//! The state directory: its lock, its manifest and its running result.
//!
//! Replacing the manifest is the only step that changes what has been counted.

use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use super::files::{self, names_in, unique_name};
use super::manifest::{Manifest, RunningResult, damaged};
use crate::error::{Error, ErrorKind, Result};
use crate::fleet::{Kind, Profile, Report};
use crate::io::{FileBytes, Output};
use crate::warning::Warning;

const LOCK: &str = "lock";
const MANIFEST: &str = "manifest.json";
const REJECTED: &str = "rejected";

pub(super) struct State {
    folder: PathBuf,
    manifest: Manifest,
    /// The system releases the lock however the process ends.
    _lock: File,
}

/// The running result, checked against the manifest.
pub(super) struct Earlier {
    pub name: String,
    pub bytes: FileBytes,
    /// Nothing while only empty inputs have come, which suit any kind.
    pub kind: Option<Kind>,
}

impl State {
    /// Whether `path` is, or may become, part of the state in `folder`.
    pub fn reserves(folder: &Path, path: &Path) -> bool {
        let name = path.strip_prefix(folder).ok().and_then(|rest| rest.iter().next());
        name.is_some_and(|name| [LOCK, MANIFEST, REJECTED].map(OsStr::new).contains(&name) || is_result(name))
    }

    /// Locks the directory and checks all that it holds.
    pub fn open(folder: &Path) -> Result<Self> {
        let _lock = lock(folder)?;
        let path = folder.join(MANIFEST);
        let manifest = match fs::read(&path) {
            Ok(bytes) => Manifest::parse(&bytes).map_err(|error| error.in_file(path.display()))?,
            Err(error) if error.kind() == NotFound => start(folder)?,
            Err(error) => return Err(Error::io(&path, error)),
        };
        let state = Self { folder: folder.to_owned(), manifest, _lock };
        state.load_result()?;
        // A killed collector may have replaced the manifest without making that durable.
        files::sync(folder)?;
        state.remove_leftovers()?;
        Ok(state)
    }

    pub fn id(&self) -> &str {
        &self.manifest.id
    }

    pub fn kind(&self) -> Option<Kind> {
        self.manifest.result.as_ref().filter(|_| self.manifest.inputs.merged > 0).map(|result| result.kind)
    }

    pub fn rejected_folder(&self) -> PathBuf {
        self.folder.join(REJECTED)
    }

    pub fn load_result(&self) -> Result<Option<Earlier>> {
        let Some(result) = &self.manifest.result else { return Ok(None) };
        let path = self.folder.join(&result.file);
        let refuse = |cause| damaged(cause).in_file(path.display());
        let bytes = FileBytes::open(&path).map_err(|error| match error.io_kind() {
            Some(NotFound) => refuse("the running result is missing"),
            _ => error,
        })?;
        if (bytes.len() as u64, crc32fast::hash(&bytes)) != (result.size, result.crc32) {
            return Err(refuse("the running result does not match the size and CRC-32 in the manifest"));
        }
        Ok(Some(Earlier { name: path.display().to_string(), bytes, kind: self.kind() }))
    }

    /// Writes the next running result, which counts only once it is committed.
    pub fn write_result(&self, profile: &Profile, warnings: &mut Vec<Warning>) -> Result<RunningResult> {
        let file = format!("result-{}.profdata", self.manifest.generation.saturating_add(1));
        let written = profile.write_lossless(Output::file(self.folder.join(&file)).sync(true).checksum(true))?;
        warnings.extend(written.warnings);
        Ok(RunningResult { file, kind: profile.kind(), size: written.size, crc32: written.crc32.unwrap_or_default() })
    }

    /// Counts a batch, durably. Without a new result, the old one stays.
    pub fn commit(&mut self, batch: &str, report: &Report, result: Option<RunningResult>) -> Result<()> {
        let mut next = self.manifest.clone();
        next.generation = next.generation.saturating_add(1);
        next.result = result.or(next.result);
        next.inputs.add(report);
        next.counted_batches.push(batch.to_owned());
        self.replace_manifest(next)?;
        self.remove_leftovers()
    }

    pub fn has_counted(&self, batch: &str) -> bool {
        self.manifest.counted_batches.iter().any(|counted| counted == batch)
    }

    /// Forgets a batch whose files are gone for good.
    pub fn forget(&mut self, batch: &str) -> Result<()> {
        let mut next = self.manifest.clone();
        next.counted_batches.retain(|counted| counted != batch);
        self.replace_manifest(next)
    }

    fn replace_manifest(&mut self, next: Manifest) -> Result<()> {
        write_manifest(&self.folder, &next)?;
        self.manifest = next;
        Ok(())
    }

    /// Removes results that were replaced or never committed, and what killed writes left.
    fn remove_leftovers(&self) -> Result<()> {
        let current = self.manifest.result.as_ref().map(|result| OsStr::new(&result.file));
        for name in names_in(&self.folder)? {
            if (is_result(&name) && current != Some(&name)) || is_temporary(&name) {
                files::remove(&self.folder.join(name))?;
            }
        }
        Ok(())
    }
}

fn lock(folder: &Path) -> Result<File> {
    let path = folder.join(LOCK);
    let file = File::options().append(true).create(true).open(&path).map_err(|error| Error::io(&path, error))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            let cause = "another collector is running on this state and holds its lock";
            Err(Error::new(ErrorKind::Io, cause).in_file(folder.display()))
        }
        Err(TryLockError::Error(error)) => Err(Error::io(&path, error)),
    }
}

/// The first manifest comes before any result, so a result without one has lost it.
fn start(folder: &Path) -> Result<Manifest> {
    if names_in(folder)?.iter().any(|name| is_result(name)) {
        return Err(damaged(format_args!("it has a running result but no {MANIFEST}")).in_file(folder.display()));
    }
    let manifest = Manifest::new(unique_name());
    write_manifest(folder, &manifest)?;
    Ok(manifest)
}

fn write_manifest(folder: &Path, manifest: &Manifest) -> Result<()> {
    Output::file(folder.join(MANIFEST)).sync(true).produce(|sink| manifest.write(sink)).map(drop)
}

fn is_result(name: &OsStr) -> bool {
    let number = name.to_str().and_then(|name| name.strip_prefix("result-")?.strip_suffix(".profdata"));
    number.is_some_and(|number| number.parse::<u64>().is_ok())
}

fn is_temporary(name: &OsStr) -> bool {
    name.to_str().is_some_and(|name| name.starts_with(".profweld-") && name.ends_with(".tmp"))
}
