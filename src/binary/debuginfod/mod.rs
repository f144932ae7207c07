//! Fetching debug files by build id from debuginfod servers, into the cache that LLVM's tools use.

mod http;
mod proxy;
mod settings;

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use hashbrown::HashMap;

use self::http::{Failure, Http};
use self::settings::{Server, Settings, without_password};
use super::program;
use crate::diagnostic::{Error, Result};
use crate::system::lock;

/// The wait before the first retry. Each later one is twice as long.
const FIRST_WAIT: Duration = Duration::from_millis(250);
/// A server that asks for a longer wait is given up for now.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub(super) struct Client {
    settings: Settings,
    http: Http,
    /// For each server that was down, until when it is left alone, and why. Many ids would otherwise each wait for it.
    outages: Mutex<HashMap<usize, (Instant, String)>>,
}

impl Client {
    pub fn from_environment() -> Result<Self> {
        let settings = Settings::from_environment()?;
        Ok(Self { http: Http::new(&settings), settings, outages: Mutex::default() })
    }

    /// The cached file with this build id, from the first server that has it if it is not there yet.
    ///
    /// Every server is asked before any is asked again, so one that is down costs no wait while another has the file.
    pub fn fetch(&self, build_id: &[u8]) -> Result<PathBuf> {
        let Settings { servers, cache, retries, .. } = &self.settings;
        let resource = format!("buildid/{}/debuginfo", hex::encode(build_id));
        let cached = cache.join(format!("llvmcache-{}", xxhash_rust::xxh3::xxh3_64(resource.as_bytes())));
        if has_build_id(&cached, build_id) {
            return Ok(cached);
        }
        if servers.is_empty() {
            return Err(Error::unavailable("it is not in the debuginfod cache, and DEBUGINFOD_URLS names no server"));
        }
        let mut causes = vec![String::new(); servers.len()];
        let start = Instant::now();
        let mut down = vec![false; servers.len()];
        for (&index, (_, cause)) in lock(&self.outages).iter().filter(|(_, (until, _))| start < *until) {
            causes[index].clone_from(cause);
        }
        let mut hopeful: Vec<_> = (0..servers.len()).filter(|&index| causes[index].is_empty()).collect();
        for round in 0..=*retries {
            let mut wait = back_off(round);
            for index in std::mem::take(&mut hopeful) {
                let downloaded = self.download(&servers[index], &resource, build_id, &cached);
                down[index] = matches!(downloaded, Err(Failure::Passing { .. }));
                causes[index] = match downloaded {
                    Ok(()) => return Ok(cached),
                    Err(Failure::System(error)) => return Err(error),
                    Err(Failure::Lasting(cause)) => cause,
                    Err(Failure::Passing { cause, retry_after }) => {
                        if retry_after <= LONGEST_WAIT {
                            wait = wait.max(retry_after);
                            hopeful.push(index);
                        }
                        if round == 0 { cause } else { format!("{cause}, after {} attempts", round + 1) }
                    }
                };
            }
            if hopeful.is_empty() || round == *retries {
                break;
            }
            std::thread::sleep(wait);
        }
        let until = Instant::now() + start.elapsed();
        let outages = (0..servers.len()).filter(|&index| down[index]);
        lock(&self.outages).extend(outages.map(|index| (index, (until, causes[index].clone()))));
        let failures =
            servers.iter().zip(causes).map(|(server, cause)| format!("{}: {cause}", without_password(&server.url)));
        Err(Error::unavailable(format_args!("no debuginfod server gave it ({})", Vec::from_iter(failures).join("; "))))
    }

    /// The cache gets only whole files with the right build id, so other processes can share it.
    fn download(&self, server: &Server, resource: &str, build_id: &[u8], cached: &Path) -> Result<(), Failure> {
        if server.needs_signatures {
            return Err(Failure::lasting("ima:enforcing asks for signatures, which cannot be verified here"));
        }
        let mut body: Box<dyn Read> = match server.url.strip_prefix("file://") {
            Some(folder) => Box::new(File::open(Path::new(folder).join(resource)).map_err(Failure::lasting)?),
            None => Box::new(self.http.get(&format!("{}/{resource}", server.url))?),
        };
        let in_cache = |error| Failure::System(Error::io(&self.settings.cache, error));
        std::fs::create_dir_all(&self.settings.cache).map_err(in_cache)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.settings.cache).map_err(in_cache)?;
        let mut buffer = vec![0; 1 << 16];
        let mut size = 0;
        loop {
            let length = match body.read(&mut buffer) {
                Ok(0) => break,
                Ok(length) => length,
                // If all of the program seems to be here, the server states a wrong length and would do so again.
                Err(error) if has_build_id(file.path(), build_id) => return Err(Failure::lasting(error)),
                Err(error) => return Err(ureq::Error::from(error).into()),
            };
            size += length as u64;
            if self.settings.max_size.is_some_and(|max_size| size > max_size) {
                return Err(Failure::lasting("the file is larger than DEBUGINFOD_MAXSIZE"));
            }
            file.write_all(&buffer[..length]).map_err(in_cache)?;
        }
        if !has_build_id(file.path(), build_id) {
            return Err(Failure::lasting("the file that it sent does not have that build id"));
        }
        file.persist(cached).map(drop).map_err(|failure| in_cache(failure.error))
    }
}

/// The wait after a round of attempts. It varies, so that the hosts of a fleet do not all come back at once.
fn back_off(round: u32) -> Duration {
    FIRST_WAIT.saturating_mul(2u32.saturating_pow(round)).min(LONGEST_WAIT).mul_f64(0.75 + fastrand::f64() / 2.0)
}

fn has_build_id(path: &Path, build_id: &[u8]) -> bool {
    program::has_build_id(path, build_id).unwrap_or(false)
}
