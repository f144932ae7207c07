//! What an operator does to a state by hand: putting rejected files back, and starting a route over.

use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use super::files::{self, HIDDEN_PREFIX};
use super::rejected::{self, RejectedFile};
use super::route::UNROUTED;
use super::spool::{SpoolBatch, place};
use super::state::StateDirectory;
use super::state::manifest::Manifest;
use super::state::names::{REJECTED, RETRY, RETRY_LOCK, SET_ASIDE};
use super::sum;
use crate::diagnostic::{Error, Result, Warning, WarningKind};

/// What [`retry_rejected`] did.
#[derive(Clone, Debug, Default)]
pub(crate) struct Retried {
    /// How many files are in the spool again.
    pub files: u64,
    /// The files that stay rejected, and why.
    pub warnings: Vec<Warning>,
}

/// Puts the rejected files of a state back where they were in the spool, with their dates.
///
/// Files that never left the spool, because the collector keeps its inputs, are read again at its next look.
/// A collector may be running meanwhile. If this is interrupted, another call finishes it, and no file returns twice.
pub(crate) fn retry_rejected(spool: impl AsRef<Path>, state: impl AsRef<Path>) -> Result<Retried> {
    let spool = files::canonical(spool.as_ref())?;
    let state = state.as_ref();
    let id = StateDirectory::peek(state)?.id;
    let folder = state.join(REJECTED);
    let mut retried = Retried::default();
    if !folder.exists() {
        return Ok(retried);
    }
    let _lock = files::lock(&state.join(RETRY_LOCK), "another process is putting the rejected files back")?;
    let listed = rejected::list(&folder)?;
    // The manifest is read after the list, so that it is at least as new as any batch in the list.
    let manifest = StateDirectory::peek(state)?;
    for file in listed {
        let is_in_flight =
            SpoolBatch::folder_of(&spool, &id, file.batch()).exists() && !manifest.has_counted(file.batch());
        let is_there = file.is_in_spool || file.path.exists();
        let cause = if is_there && file.partly_merged {
            "its sound members are counted already; unpack it, and put only the rejected ones into the spool"
        } else if is_there && is_in_flight {
            "its batch is not finished; try again once a collector has run"
        } else {
            let is_back =
                if file.is_in_spool { ask_for_retry(&file, state)? } else { move_back(&file, &spool, &folder)? };
            retried.files += u64::from(is_back);
            continue;
        };
        let finding = Warning::new(WarningKind::Notice, format_args!("stays rejected: {cause}"));
        retried.warnings.push(finding.in_input(&file.path.to_string_lossy(), 0));
    }
    Ok(retried)
}

/// Moves the reason into the `retry` folder, where the collector finds it. Only it can change the list of kept files.
fn ask_for_retry(file: &RejectedFile, state: &Path) -> Result<bool> {
    let folder = state.join(RETRY);
    files::create_folder(&folder)?;
    files::rename(&file.reason_path, &folder.join(format!("{}.reason", files::unique_name())))?;
    files::sync(&folder)?;
    Ok(true)
}

/// Moves a rejected file back into the spool, and returns whether there was one.
///
/// The spool may be on another file system. So the file is first copied under a hidden name, and is renamed only once
/// the original is gone. An interruption can therefore neither lose it nor return it twice.
fn move_back(file: &RejectedFile, spool: &Path, folder: &Path) -> Result<bool> {
    let hidden = spool.join(format!("{HIDDEN_PREFIX}retry-{:016x}", xxh3_64(file.label.as_bytes())));
    if file.path.exists() {
        files::duplicate(&file.path, &hidden)?;
        files::sync(spool)?;
        files::remove(&file.path)?;
    }
    let has_file = hidden.exists();
    if has_file {
        files::sync(folder)?;
        let recorded = file.place.as_deref().or_else(|| file.origin.strip_prefix(spool).ok());
        let own_name = Path::new(file.path.file_name().unwrap_or_default());
        let place =
            place::put_back(&hidden, spool, recorded.filter(|place| place::is_valid(place)).unwrap_or(own_name))?;
        files::unless_gone(files::sync(spool.join(place).parent().unwrap_or(spool)))?;
        files::sync(spool)?;
    }
    files::remove(&file.reason_path).map(|()| has_file)
}

/// Empties one route of a state, or a state without routes, so that the next file decides its kind anew.
///
/// Nothing is deleted: the segments move to the folder that is returned. No collector may be running.
pub(crate) fn start_over(state: impl AsRef<Path>, route: Option<&str>) -> Result<PathBuf> {
    let folder = state.as_ref();
    let has_route = |manifest: &Manifest| match (manifest.routing, route) {
        (Some(_), None) => Err(Error::usage("the state has routes; name the one that is to start over")),
        (_, Some(route)) => manifest.route_named(route).map(drop),
        (None, None) => Ok(()),
    };
    StateDirectory::peek(folder)?;
    let mut state = StateDirectory::open(folder, has_route, sum::variant_of)?;
    let name = &match route {
        Some(route) => state.manifest().route_named(route)?,
        None => UNROUTED.to_owned(),
    };
    let mut change = state.begin();
    for file in state.manifest().routes.get(name).into_iter().flat_map(|route| route.files()) {
        change.set_aside(&file.name)?;
    }
    if let Some(route) = change.manifest.routes.get_mut(name) {
        route.periods.clear();
        route.build_ids.clear();
        route.history = None;
        route.history_of_version_2 = None;
    }
    change.manifest.program = None;
    state.commit(change).map(|()| folder.join(SET_ASIDE))
}
