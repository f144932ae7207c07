//! Finding a program by its build id, in debug file directories and then through debuginfod.

use std::path::PathBuf;

use super::program::{blame_program, has_build_id};
use crate::diagnostic::{Error, Result};

/// Where distributions install debug files; searched when no other folder is given.
const SYSTEM_DIRECTORY: &str = "/usr/lib/debug";

pub(crate) struct Finder {
    directories: Vec<PathBuf>,
    #[cfg(feature = "debuginfod")]
    debuginfod: Option<super::debuginfod::Client>,
}

impl Finder {
    /// With `debuginfod`, the servers in `DEBUGINFOD_URLS` are asked for what the directories lack.
    pub fn new(directories: &[PathBuf], debuginfod: bool) -> Result<Self> {
        if debuginfod && !cfg!(feature = "debuginfod") {
            return Err(Error::unsupported("this build of profweld lacks the debuginfod feature"));
        }
        Ok(Self {
            directories: if directories.is_empty() { vec![SYSTEM_DIRECTORY.into()] } else { directories.to_vec() },
            #[cfg(feature = "debuginfod")]
            debuginfod: debuginfod.then(super::debuginfod::Client::from_environment).transpose()?,
        })
    }

    /// A file that has this build id. The error says why there is none, and is unavailable unless this machine failed.
    pub fn find(&self, build_id: &[u8]) -> Result<PathBuf> {
        let (first, rest) = build_id.split_at(build_id.len().min(1));
        let name = format!(".build-id/{}/{}.debug", hex::encode(first), hex::encode(rest));
        let local = self.directories.iter().map(|directory| directory.join(&name)).filter(|path| path.exists());
        let mut first_fault = None;
        for path in local {
            match has_build_id(&path, build_id) {
                Ok(true) => return Ok(path),
                Ok(false) => first_fault
                    .get_or_insert(Error::unavailable("the file has another build id").in_file(path.display())),
                Err(error) => first_fault.get_or_insert(blame_program(&error)),
            };
        }
        #[cfg(feature = "debuginfod")]
        if let Some(client) = &self.debuginfod {
            return client.fetch(build_id);
        }
        Err(first_fault.unwrap_or_else(|| Error::unavailable(format_args!("no debug file directory holds {name}"))))
    }
}
