//! Keeping rejected files in the state directory. Each has a `.reason` file beside it, with lines of `key: value`.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use bstr::{ByteSlice, ByteVec};
use rayon::prelude::*;

use super::files::{self, names_in, short_name};
use super::spool::{BatchFile, SpoolBatch, place};
use crate::diagnostic::{Error, Printable, Result};
use crate::system::{Output, with_suffix};

const REASON_SUFFIX: &str = ".reason";
const PARTLY_MERGED: &str = "note: its other members were merged, and would count twice if it were collected again";
const IN_SPOOL: &str = "note: it has stayed in the spool";

/// What was wrong with one file of a batch. An archive may have many faults, and sound members.
pub(super) struct FileFaults {
    /// Its index in the batch.
    pub file: usize,
    pub reasons: Vec<String>,
    pub partly_merged: bool,
    /// A hash that recognises the file if it is rejected again, as happens when a mirror keeps bringing it back.
    pub identity: Option<String>,
}

/// A rejected file, as its `.reason` file describes it.
pub(super) struct RejectedFile {
    pub path: PathBuf,
    pub reason_path: PathBuf,
    /// The name of its batch, a dash and its number there.
    pub label: String,
    /// Where it was in the spool. Version 1 of the state recorded only the whole path.
    pub place: Option<PathBuf>,
    pub origin: PathBuf,
    pub partly_merged: bool,
    /// Whether only its reason is kept here, because the collector changes nothing in the spool.
    pub is_in_spool: bool,
    identity: Option<String>,
}

/// Copies the bad files of a batch into `folder`, durably, before the batch is committed.
pub(super) fn keep(folder: &Path, batch: &SpoolBatch, bad_files: &[FileFaults]) -> Result<()> {
    let mut kept = Vec::new();
    let mut names = HashSet::new();
    for faults in bad_files {
        let file = &batch.files[faults.file];
        let label = format!("{}-{}", batch.name, faults.file);
        let plain = folder.join(short_name(&file.place));
        let is_its_own = faults.identity.is_some() && identity_at(&plain) == faults.identity;
        let mut claim = |path: PathBuf| (is_its_own || !path.exists()) && names.insert(path);
        let target = if claim(reason_path(&plain)) && claim(plain.clone()) {
            plain
        } else {
            with_suffix(&plain, &format!(".{}", faults.identity.as_ref().unwrap_or(&label)))
        };
        kept.push((target, label, file, faults));
    }
    if kept.is_empty() {
        return Ok(());
    }
    files::create_folder(folder)?;
    // The reason is written first, because a restart uses it to find what to undo.
    kept.par_iter().try_for_each(|(target, label, file, faults)| {
        write_reason(&reason_path(target), label, file, faults, batch.is_in_place())?;
        if batch.is_in_place() { Ok(()) } else { files::duplicate(&file.path, target) }
    })?;
    files::sync(folder)
}

/// Removes the rejected files of an earlier attempt at `batch` that was never committed, since they may count this
/// time.
pub(super) fn undo(folder: &Path, batch: &SpoolBatch) -> Result<()> {
    if !batch.is_resumed || !folder.is_dir() {
        return Ok(());
    }
    // A committed batch may leave its empty folder behind and be resumed. Its rejected files must then stay, so only
    // those that are still in the batch are undone.
    let places: HashSet<_> = batch.places().collect();
    let is_in_batch = |kept: &RejectedFile| kept.place.as_deref().map_or(!places.is_empty(), |it| places.contains(it));
    let earlier: Vec<_> =
        list(folder)?.into_iter().filter(|earlier| earlier.batch() == batch.name && is_in_batch(earlier)).collect();
    earlier.iter().try_for_each(|earlier| files::remove(&earlier.path))?;
    files::sync(folder)?;
    earlier.iter().try_for_each(|earlier| files::remove(&earlier.reason_path))
}

/// The reasons in `folder`, whose files may be gone.
pub(super) fn list(folder: &Path) -> Result<Vec<RejectedFile>> {
    let is_reason = |name: &OsStr| name.as_encoded_bytes().ends_with(REASON_SUFFIX.as_bytes());
    let paths = names_in(folder, is_reason)?.into_iter().map(|name| folder.join(name));
    // A rejected file may itself be named like a reason.
    paths.filter(|path| !reason_path(path).exists()).filter_map(|path| RejectedFile::read(path).transpose()).collect()
}

impl RejectedFile {
    pub fn batch(&self) -> &str {
        self.label.rsplit_once('-').map_or(&self.label, |(batch, _)| batch)
    }

    fn read(reason_path: PathBuf) -> Result<Option<Self>> {
        let lines = File::open(&reason_path).and_then(|file| BufReader::new(file).split(b'\n').collect());
        let lines: Vec<Vec<u8>> = lines.map_err(|error| Error::io(&reason_path, error))?;
        let field = |label: &str| lines.iter().find_map(|line| line.strip_prefix(label.as_bytes()));
        let (Some(label), Some(origin)) = (field("batch: "), field("file: ")) else { return Ok(None) };
        Ok(Some(Self {
            path: reason_path.with_extension(""),
            label: label.to_str_lossy().into_owned(),
            place: field("place: ").map(|place| Vec::unescape_bytes(place.to_str_lossy()).into_path_buf_lossy()),
            origin: origin.to_path_lossy().into_owned(),
            partly_merged: field(PARTLY_MERGED).is_some(),
            is_in_spool: field(IN_SPOOL).is_some(),
            identity: field("identity: ").map(|identity| identity.to_str_lossy().into_owned()),
            reason_path,
        }))
    }
}

/// The identity of the file that was kept as `target`, if there is one.
fn identity_at(target: &Path) -> Option<String> {
    RejectedFile::read(reason_path(target)).ok()??.identity
}

fn reason_path(target: &Path) -> PathBuf {
    with_suffix(target, REASON_SUFFIX)
}

fn write_reason(path: &Path, label: &str, file: &BatchFile, faults: &FileFaults, is_in_spool: bool) -> Result<()> {
    let written = Output::file(path).sync(true).produce(|sink| {
        writeln!(sink, "batch: {label}\nfile: {}", Printable::new(&place::origin_name(&file.path)))?;
        writeln!(sink, "place: {}", place::to_bytes(&file.place).escape_bytes())?;
        if let Some(identity) = &faults.identity {
            writeln!(sink, "identity: {identity}")?;
        }
        for reason in &faults.reasons {
            writeln!(sink, "reason: {reason}")?;
        }
        if is_in_spool {
            writeln!(sink, "{IN_SPOOL}")?;
        }
        if faults.partly_merged {
            writeln!(sink, "{PARTLY_MERGED}")?;
        }
        Ok(())
    });
    written.map(drop)
}
