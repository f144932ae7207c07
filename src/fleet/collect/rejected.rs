//! Keeping bad files in the state directory, each beside the reason.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::batch::{Claimed, origin_name};
use super::files::{create_folder, short_name, sync};
use crate::error::{Error, Result};
use crate::io::Output;

const PARTLY_MERGED: &str = "its other members were merged, and would count twice if it were collected again";

/// What was wrong with one file of a batch. An archive may have many faults, and sound members.
#[derive(Default)]
pub(super) struct Faults {
    pub reasons: Vec<String>,
    pub partly_merged: bool,
}

/// Copies the bad files of a batch into `folder`, durably, before the batch is committed.
///
/// After a crash the same batch takes the same names again, so no file is kept twice.
pub(super) fn keep(folder: &Path, batch: &str, files: &[Claimed], faults: &BTreeMap<usize, Faults>) -> Result<()> {
    let mut bad = faults.iter().filter(|(_, faults)| !faults.reasons.is_empty()).peekable();
    if bad.peek().is_none() {
        return Ok(());
    }
    create_folder(folder)?;
    for (&index, faults) in bad {
        let file = &files[index];
        let heading = format!("batch: {batch}-{index}\n");
        let plain = folder.join(short_name(&file.path));
        let target = if is_ours_or_free(&plain, &heading) {
            plain
        } else {
            plain.with_added_extension(format!("{batch}-{index}"))
        };
        write_reason(&reason_path(&target), &heading, file, faults)?;
        copy(&file.path, &target).map_err(|error| Error::io(&target, error))?;
    }
    sync(folder)
}

fn is_ours_or_free(target: &Path, heading: &str) -> bool {
    fs::read(reason_path(target)).map_or_else(|_| !target.exists(), |reason| reason.starts_with(heading.as_bytes()))
}

fn reason_path(target: &Path) -> PathBuf {
    target.with_added_extension("reason")
}

fn write_reason(path: &Path, heading: &str, file: &Claimed, faults: &Faults) -> Result<()> {
    let written = Output::file(path).sync(true).produce(|sink| {
        writeln!(sink, "{heading}file: {}", origin_name(&file.path))?;
        faults.reasons.iter().try_for_each(|reason| writeln!(sink, "reason: {reason}"))?;
        if faults.partly_merged {
            writeln!(sink, "note: {PARTLY_MERGED}")?;
        }
        Ok(())
    });
    written.map(drop)
}

/// A link where the file system allows one. An earlier attempt may have left half a copy.
fn copy(source: &Path, target: &Path) -> io::Result<()> {
    if target.exists() {
        fs::remove_file(target)?;
    }
    fs::hard_link(source, target).or_else(|_| fs::copy(source, target).map(drop))?;
    File::options().read(true).write(cfg!(windows)).open(target)?.sync_all()
}
