//! The manifest on disk: its version, its checksum, and the form that earlier releases wrote.

use std::io::Write;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::manifest::{InputCounts, Manifest, Period, Route, Segment, StoredFile, StoredKind};
use crate::collect::calendar::Moment;
use crate::collect::route::UNROUTED;
use crate::diagnostic::{Error, Result};
use crate::fleet::Kind;
use crate::profile::Release;

const VERSION: u64 = 2;

/// A manifest in today's form, with the version that it is stored in.
pub(super) enum Parsed {
    Current(Manifest),
    /// Version 1 did not record the variant of its result.
    Version1(Manifest),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Sealed<M> {
    version: u64,
    state: M,
    crc32: u32,
}

/// All that every version has in common.
#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

/// `folder` is the state directory.
pub(super) fn parse(bytes: &[u8], folder: &Path) -> Result<Parsed> {
    match serde_json::from_slice::<Versioned>(bytes).map_err(damaged)?.version {
        VERSION => unseal(bytes, VERSION).map(Parsed::Current),
        1 => unseal(bytes, 1).map(|old: Manifest1| Parsed::Version1(old.convert(folder))),
        version => Err(Error::unsupported(format_args!(
            "the state has version {version}, and this release of profweld reads versions 1 to {VERSION}"
        ))),
    }
}

pub(super) fn write(manifest: &Manifest, sink: &mut dyn Write) -> Result<()> {
    let sealed = Sealed { version: VERSION, state: manifest, crc32: crc32(manifest)? };
    let mut text = serde_json::to_vec_pretty(&sealed).map_err(std::io::Error::from)?;
    text.push(b'\n');
    Ok(sink.write_all(&text)?)
}

/// The refusal to build on a state that cannot be trusted.
pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
    let advice = "restore the whole directory from a backup, or start a new state and copy the result-*.profdata \
                  files into its spool";
    Error::malformed(format_args!("the state is damaged: {cause}; {advice}"))
}

fn unseal<M: Serialize + DeserializeOwned>(bytes: &[u8], version: u64) -> Result<M> {
    let unreadable = |error| damaged(format_args!("the manifest is not one of version {version}: {error}"));
    let sealed: Sealed<M> = serde_json::from_slice(bytes).map_err(unreadable)?;
    if crc32(&sealed.state)? != sealed.crc32 {
        return Err(damaged("the manifest does not match its CRC-32"));
    }
    Ok(sealed.state)
}

fn crc32(manifest: &impl Serialize) -> Result<u32> {
    Ok(crc32fast::hash(&serde_json::to_vec(manifest).map_err(std::io::Error::from)?))
}

/// Version 1 had one running result, which each batch replaced.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest1 {
    id: String,
    generation: u64,
    result: Option<Result1>,
    inputs: Counts1,
    counted_batches: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Result1 {
    file: String,
    #[serde(with = "StoredKind")]
    kind: Kind,
    size: u64,
    crc32: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Counts1 {
    total: u64,
    merged: u64,
    empty: u64,
    rejected: u64,
}

impl Manifest1 {
    /// The running result becomes the first segment where it lies, so a new manifest is the whole migration.
    fn convert(self, folder: &Path) -> Manifest {
        let Self { id, generation, result, inputs: Counts1 { total, merged, empty, rejected }, counted_batches } = self;
        let inputs = InputCounts { total, merged, empty, rejected, duplicate: 0 };
        let mut route = Route { inputs, ..Route::default() };
        if let Some(Result1 { file: name, kind, size, crc32 }) = result {
            let modified = folder.join(&name).metadata().and_then(|metadata| metadata.modified());
            let latest = modified.map_or(Moment::now(), |modified| Moment::now().min(modified.into()));
            let segments = vec![Segment { kind, variant: None, files: vec![StoredFile { name, size, crc32 }] }];
            route.periods.push(Period { latest, inputs: merged, segments, ..Period::default() });
            route.last_arrival = latest;
            route.release = (merged > 0).then_some(Release::DEFAULT.major());
        }
        let routes = [(UNROUTED.to_owned(), route)].into();
        Manifest { id, generation, inputs, counted_batches, routes, ..Manifest::default() }
    }
}
