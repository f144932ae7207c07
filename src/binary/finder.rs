//! Finding a program by its build id, in debug file directories and then through debuginfod.

use std::path::PathBuf;

use super::debuginfod::DebuginfodClient;
use super::program::{blame_program, has_build_id};
use crate::diagnostic::{Error, Result};
use crate::system::refuse_url;

/// Where distributions install debug files. It is searched when no other folder is given.
const SYSTEM_DIRECTORY: &str = "/usr/lib/debug";

/// Searches the places that LLVM's `BuildIDFetcher` and `DebuginfodFetcher` do, in their order.
pub(crate) struct Finder {
    directories: Vec<PathBuf>,
    debuginfod: Option<DebuginfodClient>,
}

impl Finder {
    /// With `debuginfod`, the servers in `DEBUGINFOD_URLS` are asked for what the directories lack.
    pub fn new(directories: &[PathBuf], debuginfod: bool) -> Result<Self> {
        for directory in directories {
            refuse_url(directory).map_err(|error| Error::io(directory, error))?;
        }
        Ok(Self {
            directories: if directories.is_empty() { vec![SYSTEM_DIRECTORY.into()] } else { directories.to_vec() },
            debuginfod: debuginfod.then(DebuginfodClient::from_environment).transpose()?,
        })
    }

    /// The path of a file that has this build id. If there is none, the error says why, and its fault is `Unavailable`
    /// unless this machine failed.
    pub fn find(&self, build_id: &[u8]) -> Result<PathBuf> {
        self.look_up(build_id)?.map_err(Error::unavailable)
    }

    /// Like [`Self::find`], for a file that the caller can do without.
    ///
    /// The inner error says that no place has the file. The outer one means that some place could not tell, as when a
    /// server is down or a file is only half copied.
    pub fn look_up(&self, build_id: &[u8]) -> Result<Result<PathBuf, String>> {
        let (first, rest) = build_id.split_at(build_id.len().min(1));
        let name = format!(".build-id/{}/{}.debug", hex::encode(first), hex::encode(rest));
        let mut first_fault = None;
        for path in self.directories.iter().map(|directory| directory.join(&name)).filter(|path| path.exists()) {
            let fault = match has_build_id(&path, build_id) {
                Ok(true) => return Ok(Ok(path)),
                Ok(false) => Error::unavailable("the file has another build id").in_file(path.display()),
                Err(error) => blame_program(&error),
            };
            first_fault.get_or_insert(fault);
        }
        let fetched = match &self.debuginfod {
            Some(client) => client.fetch(build_id)?,
            None => Err(format!("no debug file directory holds {name}")),
        };
        match (fetched, first_fault) {
            (Err(_), Some(fault)) => Err(fault),
            (fetched, _) => Ok(fetched),
        }
    }

    /// Lets a long run try the servers that were down again.
    pub fn forget_outages(&self) {
        if let Some(client) = &self.debuginfod {
            client.forget_outages();
        }
    }
}
