//! The state directory: its lock, its manifest, and the files that the manifest names.
//!
//! Replacing the manifest is the only step that changes what has been counted. New files are durable before it, and
//! old ones are deleted after it, so a file that it does not name is a leftover.

// Each module uses only those above it.
pub(super) mod manifest;
pub(super) mod names;

mod migration;

mod change;
mod manifest_file;

pub(super) mod receipts;
pub(super) mod shapes;

pub(super) mod kept;

use std::cell::LazyCell;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

pub(super) use self::change::{Damage, Drafts, StateChange, read, sound_files};
use self::manifest::Manifest;
use self::manifest_file::{LoadedManifest, VERSION, damaged};
use self::names::{LOCK, MANIFEST};
use super::files::{self, names_in, unique_name};
use crate::diagnostic::{Error, Result};
use crate::system::{Output, refuse_url};

pub(super) struct StateDirectory {
    pub folder: PathBuf,
    manifest: Manifest,
    _lock: File,
}

impl StateDirectory {
    /// Locks the directory, and makes or migrates its manifest.
    ///
    /// `accept` may refuse the state, which is then untouched. `variant_of` gives the variant of a stored profile.
    pub fn open(
        folder: &Path,
        accept: impl FnOnce(&Manifest) -> Result<()>,
        variant_of: impl Fn(&[u8]) -> Result<Option<u64>>,
    ) -> Result<Self> {
        let held = "another collector is running on this state and holds its lock";
        let _lock = files::lock(&folder.join(LOCK), held).map_err(|error| error.in_file(folder.display()))?;
        let (manifest, version) = match load(folder)? {
            Some(LoadedManifest { manifest, version: 1 }) => (with_variants(manifest, folder, variant_of)?, Some(1)),
            Some(LoadedManifest { manifest, version }) => (manifest, Some(version)),
            None => (first_manifest(folder)?, None),
        };
        accept(&manifest).map_err(|error| error.in_file(folder.display()))?;
        check_is_latest(&manifest, folder)?;
        if version != Some(VERSION) {
            match write_manifest(folder, &manifest) {
                // Expired periods may be what fills the disk. The commit that deletes them will write the new version
                // too.
                Err(error) if version == Some(2) && files::is_disk_full(&error) => {}
                written => written?,
            }
        }
        let state = Self { folder: folder.to_owned(), manifest, _lock };
        state.remove_leftovers()?;
        Ok(state)
    }

    /// The manifest of a state that a collector may be running on.
    pub fn peek(folder: &Path) -> Result<Manifest> {
        match load(folder)? {
            Some(loaded) => Ok(loaded.manifest),
            None => Err(Error::usage(format_args!("not the state of a collector: it has no {MANIFEST}"))
                .in_file(folder.display())),
        }
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// Starts a change, which takes effect only once it is committed.
    pub fn begin(&self) -> StateChange {
        StateChange::new(&self.folder, self.manifest.clone())
    }

    /// Makes a change durable, in one step.
    pub fn commit(&mut self, change: StateChange) -> Result<()> {
        let replaced = change.finish().and_then(|next| write_manifest(&self.folder, &next).map(|()| next));
        let next = match replaced {
            Ok(next) => next,
            Err(error) => {
                // The failure may have come after the manifest was renamed, so the one on disk decides what is
                // committed.
                self.manifest = Self::peek(&self.folder)?;
                return Err(error);
            }
        };
        let old = std::mem::replace(&mut self.manifest, next);
        let current = self.names();
        let mut unused = old.files().filter(|file| !current.contains(OsStr::new(&file.name)));
        unused.try_for_each(|file| files::remove(&self.folder.join(&file.name)))
    }

    /// Removes files that were replaced or never committed, and what killed writes left.
    pub fn remove_leftovers(&self) -> Result<()> {
        // A collector may have replaced the manifest without making that durable.
        files::sync(&self.folder)?;
        let current = self.names();
        let is_leftover =
            |name: &OsStr| names::is_temporary(name) || (names::is_stored_name(name) && !current.contains(name));
        // If the manifest names a missing file, it may be an old one from a backup. The files that it does not name may
        // then hold those counts, so they are set aside before they are removed.
        let is_incomplete = LazyCell::new(|| current.iter().any(|name| !self.folder.join(name).exists()));
        for name in names_in(&self.folder, is_leftover)? {
            if names::is_stored_name(&name) && *is_incomplete {
                self.begin().set_aside(&name.to_string_lossy())?;
            }
            let path = self.folder.join(name);
            if path.is_dir() { files::remove_folder(&path) } else { files::remove(&path) }?;
        }
        Ok(())
    }

    fn names(&self) -> HashSet<&OsStr> {
        self.manifest.files().map(|file| OsStr::new(&file.name)).collect()
    }
}

fn load(folder: &Path) -> Result<Option<LoadedManifest>> {
    let path = folder.join(MANIFEST);
    match refuse_url(folder).and_then(|()| fs::read(&path)) {
        Ok(bytes) => manifest_file::parse(&bytes, folder).map(Some).map_err(|error| error.in_file(path.display())),
        Err(error) if error.kind() == NotFound => Ok(None),
        Err(error) => Err(Error::io(&path, error)),
    }
}

/// The manifest of a new state. It is written before any segment, so a folder with segments has lost its manifest.
fn first_manifest(folder: &Path) -> Result<Manifest> {
    if !names_in(folder, names::is_stored_name)?.is_empty() {
        return Err(damaged(format_args!("it has results but no {MANIFEST}")).in_file(folder.display()));
    }
    Ok(Manifest { id: unique_name(), ..Manifest::default() })
}

/// Fails if an old manifest has been put back. A kill leaves at most the segments of the next generation, and never
/// later ones.
fn check_is_latest(manifest: &Manifest, folder: &Path) -> Result<()> {
    let is_later = |name: &OsStr| names::generation_of(name) > Some(manifest.generation.saturating_add(1));
    match names_in(folder, is_later)?.first() {
        Some(name) => {
            Err(damaged(format_args!("{} is newer than {MANIFEST}", name.display())).in_file(folder.display()))
        }
        None => Ok(()),
    }
}

/// Reads the variant of each segment, which version 1 did not store. Any damage fails the whole migration.
fn with_variants(
    mut manifest: Manifest,
    folder: &Path,
    variant_of: impl Fn(&[u8]) -> Result<Option<u64>>,
) -> Result<Manifest> {
    let periods = manifest.routes.values_mut().flat_map(|route| &mut route.periods);
    for segment in periods.flat_map(|period| &mut period.segments) {
        for file in &segment.files {
            let refuse = |damage: Damage| damaged(format_args!("the running result {}", damage.cause));
            let variant = read(folder, file)?.map_err(refuse).and_then(|bytes| variant_of(&bytes));
            segment.variant = variant.map_err(|error| error.in_file(folder.join(&file.name).display()))?;
        }
    }
    Ok(manifest)
}

fn write_manifest(folder: &Path, manifest: &Manifest) -> Result<()> {
    Output::file(folder.join(MANIFEST)).sync(true).produce(|sink| manifest_file::write(manifest, sink)).map(drop)
}
