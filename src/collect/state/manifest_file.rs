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
pub(super) fn parse(bytes: &[u8], folder: &Path) -> Result<LoadedManifest> {
    let version = serde_json::from_slice::<Versioned>(bytes).map_err(damaged)?.version;
    let manifest = match version {
        VERSION => unseal(bytes, version)?,
        2 => unseal::<Manifest2>(bytes, version)?.convert(),
        1 => unseal::<Manifest1>(bytes, version)?.convert(folder),
        _ => {
            return Err(Error::unsupported(format_args!(
                "the state has version {version}, and this release of profweld reads versions 1 to {VERSION}"
            )));
        }
    };
    Ok(LoadedManifest { manifest, version })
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
