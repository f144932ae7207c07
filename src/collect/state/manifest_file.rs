//! The manifest on disk: its version and its checksum.

use std::io::Write;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::manifest::Manifest;
use super::migration::{Manifest1, Manifest2};
use crate::diagnostic::{Error, Result};

pub(super) const VERSION: u64 = 3;

/// A manifest in today's form.
pub(super) struct LoadedManifest {
    pub manifest: Manifest,
    /// The version that it is stored in.
    pub version: u64,
}

/// The JSON object in `manifest.json`. `crc32` is that of `state` as compact JSON.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Envelope<M> {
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
pub(super) fn parse(bytes: &[u8], folder: &Path) -> Result<LoadedManifest> {
    let version = serde_json::from_slice::<Versioned>(bytes).map_err(damaged)?.version;
    let manifest = match version {
        VERSION => parse_envelope(bytes, version)?,
        2 => parse_envelope::<Manifest2>(bytes, version)?.convert(),
        1 => parse_envelope::<Manifest1>(bytes, version)?.convert(folder),
        _ => {
            return Err(Error::unsupported(format_args!(
                "the state has version {version}, and this release of profweld reads versions 1 to {VERSION}"
            )));
        }
    };
    Ok(LoadedManifest { manifest, version })
}

pub(super) fn write(manifest: &Manifest, sink: &mut dyn Write) -> Result<()> {
    let envelope = Envelope { version: VERSION, state: manifest, crc32: crc32(manifest)? };
    let mut text = serde_json::to_vec_pretty(&envelope).map_err(std::io::Error::from)?;
    text.push(b'\n');
    Ok(sink.write_all(&text)?)
}

/// The error for a state that cannot be trusted, with advice on how to recover.
pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
    let advice = "restore the whole directory from a backup, or start a new state and copy the result-*.profdata \
                  files into its spool";
    Error::malformed(format_args!("the state is damaged: {cause}; {advice}"))
}

fn parse_envelope<M: Serialize + DeserializeOwned>(bytes: &[u8], version: u64) -> Result<M> {
    let unreadable = |error| damaged(format_args!("the manifest is not one of version {version}: {error}"));
    let envelope: Envelope<M> = serde_json::from_slice(bytes).map_err(unreadable)?;
    if crc32(&envelope.state)? != envelope.crc32 {
        return Err(damaged("the manifest does not match its CRC-32"));
    }
    Ok(envelope.state)
}

fn crc32(manifest: &impl Serialize) -> Result<u32> {
    Ok(crc32fast::hash(&serde_json::to_vec(manifest).map_err(std::io::Error::from)?))
}
