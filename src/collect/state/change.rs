//! A change to the state that is not committed yet: the next manifest, and drafts of the files that it names.
//!
//! A draft is not flushed until the change is committed, so one that compaction replaces at once costs little.

use std::fs::{self, File};
use std::io::ErrorKind::NotFound;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crc32fast::Hasher;
use rayon::prelude::*;

use super::manifest::{Manifest, StoredFile};
use super::names::SET_ASIDE;
use crate::collect::calendar::Moment;
use crate::collect::files::{self, HIDDEN_PREFIX, unique_name};
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::system::{FileBytes, Output, Written};

pub(in crate::collect) struct StateChange {
    pub manifest: Manifest,
    pub drafts: Drafts,
    /// The warnings for the user, once the change is committed.
    pub warnings: Vec<Warning>,
}

/// The hidden folder that holds the drafts of a change. It is made when it is first needed, and removed on drop.
pub(in crate::collect) struct Drafts {
    /// The state directory.
    pub state: PathBuf,
    name: String,
    count: AtomicU64,
}

/// A file of the state that is not what the manifest says.
#[derive(Clone)]
pub(in crate::collect) struct Damage {
    pub name: String,
    pub cause: &'static str,
}

/// Checks the size and the CRC-32 of a stored file or a draft, as a stream. An error means that it could not be read.
pub(super) fn find_damage(folder: &Path, file: &StoredFile) -> Result<Option<Damage>> {
    let path = folder.join(&file.name);
    let measure = || {
        let mut reader = BufReader::with_capacity(1 << 16, File::open(&path)?);
        let mut crc = Hasher::new();
        let mut size = 0;
        while let bytes @ [_, ..] = reader.fill_buf()? {
            let length = bytes.len();
            crc.update(bytes);
            reader.consume(length);
            size += length as u64;
        }
        Ok::<_, std::io::Error>((size, crc.finalize()))
    };
    let cause = match measure() {
        Ok(found) if found == (file.size, file.crc32) => return Ok(None),
        Ok(_) => "does not match the size and CRC-32 in the manifest",
        Err(error) if error.kind() == NotFound => "is missing",
        Err(error) => {
            let advice = "; if this file of the state stays unreadable, delete it to go on without its counts";
            return Err(Error::io(&path, error).followed_by(advice));
        }
    };
    Ok(Some(Damage { name: file.name.clone(), cause }))
}

/// Those of `files` that are sound. The others are added to `damage`.
pub(in crate::collect) fn sound_files<'a>(
    folder: &Path,
    files: impl IntoIterator<Item = &'a StoredFile>,
    damage: &mut Vec<Damage>,
) -> Result<Vec<&'a StoredFile>> {
    let mut sound = Vec::new();
    for file in files {
        match find_damage(folder, file)? {
            None => sound.push(file),
            Some(found) => damage.push(found),
        }
    }
    Ok(sound)
}

/// The content of a stored file, once it is checked. The inner error is damage, and the outer one a failure to read.
pub(in crate::collect) fn read(folder: &Path, file: &StoredFile) -> Result<Result<FileBytes, Damage>> {
    match find_damage(folder, file)? {
        Some(damage) => Ok(Err(damage)),
        None => FileBytes::open(&folder.join(&file.name)).map(Ok),
    }
}

impl Drafts {
    pub fn new(state: &Path) -> Self {
        Self { state: state.to_owned(), name: format!("{HIDDEN_PREFIX}{}.tmp", unique_name()), count: 0.into() }
    }

    /// Stores a profile that `write` writes, and returns its findings too.
    pub fn profile(&self, write: impl FnOnce(Output<'_>) -> Result<Written>) -> Result<(StoredFile, Vec<Warning>)> {
        let name = self.next_name("profdata")?;
        let Written { size, crc32, warnings, .. } = write(Output::file(self.state.join(&name)).checksum(true))?;
        Ok((StoredFile { name, size, crc32: crc32.unwrap_or_default() }, warnings))
    }

    /// Stores a list that `write` writes.
    pub fn list(&self, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<StoredFile> {
        let name = self.next_name("bin")?;
        let Written { size, crc32, .. } = Output::file(self.state.join(&name)).checksum(true).produce(write)?;
        Ok(StoredFile { name, size, crc32: crc32.unwrap_or_default() })
    }

    /// Stores any bytes.
    pub fn bytes(&self, bytes: &[u8]) -> Result<StoredFile> {
        let name = self.next_name("bin")?;
        let path = self.state.join(&name);
        fs::write(&path, bytes).map_err(|error| Error::io(&path, error))?;
        Ok(StoredFile { name, size: bytes.len() as u64, crc32: crc32fast::hash(bytes) })
    }

    /// Deletes a draft that is no longer needed, and ignores any failure. A committed file is not touched.
    pub fn discard(&self, file: &StoredFile) {
        if self.holds(file) {
            _ = fs::remove_file(self.state.join(&file.name));
        }
    }

    fn holds(&self, file: &StoredFile) -> bool {
        file.name.starts_with(&self.name)
    }

    fn next_name(&self, extension: &str) -> Result<String> {
        let folder = self.state.join(&self.name);
        let number = self.count.fetch_add(1, Relaxed);
        fs::create_dir_all(&folder).map_err(|error| Error::io(&folder, error))?;
        Ok(format!("{}/{number}.{extension}", self.name))
    }
}

impl Drop for Drafts {
    fn drop(&mut self) {
        // What cannot be removed now is a leftover for the next start.
        if *self.count.get_mut() > 0 {
            _ = files::remove_folder(&self.state.join(&self.name));
        }
    }
}

impl StateChange {
    pub(super) fn new(folder: &Path, manifest: Manifest) -> Self {
        Self { manifest, drafts: Drafts::new(folder), warnings: Vec::new() }
    }

    /// Keeps a copy of a file of the state where no commit deletes it, and returns that folder.
    pub fn set_aside(&self, name: &str) -> Result<PathBuf> {
        let folder = self.drafts.state.join(SET_ASIDE);
        files::create_folder(&folder)?;
        files::unless_gone(files::duplicate(&self.drafts.state.join(name), &folder.join(name)))?;
        files::sync(&folder).map(|()| folder)
    }

    /// Goes on without the damaged files of a route.
    pub fn drop_damaged(&mut self, route: &str, damage: Vec<Damage>) -> Result<()> {
        for Damage { name, cause } in damage {
            let is_segment = name.ends_with(".profdata");
            let finding = if is_segment {
                format!(
                    "this segment is damaged: it {cause}, so its counts are lost; the rest of the state goes on, and \
                     anything that is left of it is kept in {}; a copy from a backup counts again if you put it into \
                     the spool",
                    self.set_aside(&name)?.display()
                )
            } else {
                format!("this list of shapes {cause}, so the output may have a function's shape from another release")
            };
            self.warnings.push(self.finding_about(&name, finding));
            if let Some(route) = self.manifest.routes.get_mut(route) {
                route.remove_file(&name);
                route.damaged_files += u64::from(is_segment);
            }
        }
        Ok(())
    }

    pub(super) fn finding_about(&self, name: &str, finding: impl std::fmt::Display) -> Warning {
        Warning::new(WarningKind::DataDropped, finding).in_input(&self.drafts.state.join(name).to_string_lossy(), 0)
    }

    /// Renames the drafts that the manifest names to their final names, durably.
    pub(super) fn finish(self) -> Result<Manifest> {
        let Self { mut manifest, drafts, .. } = self;
        // A segment gets the date of its period, so that it lands in that period again if it is ever put into a spool.
        let periods = manifest.routes.values().flat_map(|route| &route.periods);
        for period in periods {
            let files = period.segments.iter().flat_map(|segment| &segment.files);
            for file in files.filter(|file| drafts.holds(file)) {
                set_date(&drafts.state.join(&file.name), period.latest)?;
            }
        }
        let generation = manifest.generation;
        let mut profiles = 0;
        let mut renames = Vec::new();
        for file in manifest.files_mut().filter(|file| drafts.holds(file)) {
            let is_profile = file.name.ends_with(".profdata");
            let name = match profiles {
                _ if !is_profile => format!("list-{}.bin", unique_name()),
                0 => format!("result-{generation}.profdata"),
                earlier => format!("result-{generation}_{earlier:05}.profdata"),
            };
            profiles += u64::from(is_profile);
            renames.push((drafts.state.join(&file.name), drafts.state.join(&name)));
            file.name = name;
        }
        // The flushes run in parallel, because a journaling file system serves concurrent ones with one write.
        renames.par_iter().try_for_each(|(draft, _)| with_file(draft, |file| file.sync_all()))?;
        renames.iter().try_for_each(|(draft, lasting)| files::rename(draft, lasting))?;
        if !renames.is_empty() {
            files::sync(&drafts.state)?;
        }
        Ok(manifest)
    }
}

fn set_date(path: &Path, date: Moment) -> Result<()> {
    with_file(path, |file| file.set_modified(date.into()))
}

fn with_file(path: &Path, step: impl FnOnce(File) -> std::io::Result<()>) -> Result<()> {
    File::options().write(true).open(path).and_then(step).map_err(|error| Error::io(path, error))
}
