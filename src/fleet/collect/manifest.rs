//! The manifest of a state directory. Later releases must open it; `docs/fleet.md` describes it.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::fleet::{Kind, Report};

const VERSION: u64 = 1;

/// What has been committed. The order of the fields is part of the format, through the checksum.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Manifest {
    /// Tells this state's batches from those of another collector on the same spool.
    pub id: String,
    /// How many batches have been committed.
    pub generation: u64,
    pub result: Option<RunningResult>,
    pub inputs: Counts,
    /// Batches that are in the result and whose files may not all be deleted yet.
    pub counted_batches: Vec<String>,
}

/// The profile that holds everything collected so far.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RunningResult {
    /// Its name in the state directory.
    pub file: String,
    #[serde(with = "StoredKind")]
    pub kind: Kind,
    pub size: u64,
    pub crc32: u32,
}

/// The inputs of all batches.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Counts {
    pub total: u64,
    pub merged: u64,
    pub empty: u64,
    pub rejected: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Kind", rename_all = "lowercase")]
enum StoredKind {
    Instr,
    Sample,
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

impl Manifest {
    pub fn new(id: String) -> Self {
        Self { id, generation: 0, result: None, inputs: Counts::default(), counted_batches: Vec::new() }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let Versioned { version } = serde_json::from_slice(bytes).map_err(damaged)?;
        if version != VERSION {
            let cause =
                format!("the state has version {version}, and this release of profweld reads version {VERSION}");
            return Err(Error::unsupported(cause));
        }
        let sealed: Sealed<Self> = serde_json::from_slice(bytes).map_err(damaged)?;
        if sealed.state.crc32()? != sealed.crc32 {
            return Err(damaged("the manifest does not match its CRC-32"));
        }
        Ok(sealed.state)
    }

    pub fn write(&self, sink: &mut dyn std::io::Write) -> Result<()> {
        let sealed = Sealed { version: VERSION, state: self, crc32: self.crc32()? };
        serde_json::to_writer_pretty(&mut *sink, &sealed).map_err(std::io::Error::from)?;
        Ok(sink.write_all(b"\n")?)
    }

    fn crc32(&self) -> Result<u32> {
        Ok(crc32fast::hash(&serde_json::to_vec(self).map_err(std::io::Error::from)?))
    }
}

impl Counts {
    pub fn add(&mut self, batch: &Report) {
        self.total = self.total.saturating_add(batch.total());
        self.merged = self.merged.saturating_add(batch.merged);
        self.empty = self.empty.saturating_add(batch.empty);
        self.rejected = self.rejected.saturating_add(batch.rejected.len() as u64);
    }
}

/// The refusal to build on a state that cannot be trusted.
pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::malformed(format_args!("the state is damaged: {cause}; restore it from a backup, or start a new one"))
}
