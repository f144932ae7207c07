//! Fetching debug files by build id from debuginfod servers, into the cache that LLVM's tools use.

mod failure;
mod health;
mod http;
mod proxy;
mod settings;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use self::failure::FetchFailure;
use self::health::{ServerHealth, Turn};
use self::http::Http;
use self::settings::{ClientSettings, Server, without_password};
use super::program;
use crate::diagnostic::{Error, Result};
use crate::system::lock;

pub(super) struct DebuginfodClient {
    settings: ClientSettings,
    http: Http,
    /// One for each server of the settings.
    health: Vec<Mutex<ServerHealth>>,
}

/// The file that one lookup is after.
struct WantedFile<'a> {
    build_id: &'a [u8],
    /// Its path on a server.
    resource: String,
    /// Its path in the cache.
    cached: PathBuf,
}

/// How far one lookup has come with one server.
enum ServerAnswer {
    /// The server has given no final answer yet, after this number of attempts.
    Open(u32),
    Missing(String),
    Failed(String),
}

impl DebuginfodClient {
    pub fn from_environment() -> Result<Self> {
        let settings = ClientSettings::from_environment()?;
        let health = settings.servers.iter().map(|_| Mutex::default()).collect();
        Ok(Self { http: Http::new(&settings), settings, health })
    }

    /// The cached file with this build id, from the first server that has it if it is not there yet.
    ///
    /// The inner error means that every server answered, and none has the file.
    pub fn fetch(&self, build_id: &[u8]) -> Result<Result<PathBuf, String>> {
        let resource = format!("buildid/{}/debuginfo", hex::encode(build_id));
        let cached = self.settings.cache.join(format!("llvmcache-{}", xxhash_rust::xxh3::xxh3_64(resource.as_bytes())));
        if has_build_id(&cached, build_id) {
            return Ok(Ok(cached));
        }
        if self.settings.servers.is_empty() {
            return Ok(Err("it is not in the debuginfod cache, and DEBUGINFOD_URLS names no server".to_owned()));
        }
        let wanted = WantedFile { build_id, resource, cached };
        let mut answers: Vec<_> = self.health.iter().map(|_| ServerAnswer::Open(0)).collect();
        // Every server is asked before any is waited for, so a busy one costs no wait while another has the file.
        loop {
            let mut next_turns = Vec::new();
            for (index, answer) in answers.iter_mut().enumerate() {
                let ServerAnswer::Open(attempts) = *answer else { continue };
                let turn = lock(&self.health[index]).turn();
                match turn {
                    Turn::GivenUp => *answer = ServerAnswer::Failed(lock(&self.health[index]).cause.clone()),
                    Turn::At(time) => next_turns.push(time),
                    Turn::Now => {
                        let Some(next) = self.ask(index, &wanted, attempts)? else { return Ok(Ok(wanted.cached)) };
                        *answer = next;
                        next_turns.push(Instant::now());
                    }
                }
            }
            let Some(next_turn) = next_turns.into_iter().min() else { return self.explain(&answers).map(Err) };
            std::thread::sleep(next_turn.saturating_duration_since(Instant::now()));
        }
    }

    /// Lets the next lookup try the servers that were given up.
    pub fn forget_outages(&self) {
        for health in &self.health {
            lock(health).forget_outage();
        }
    }

    /// Asks a server that this lookup has asked `attempts` times before. Returns nothing if the file is now cached.
    fn ask(&self, index: usize, wanted: &WantedFile<'_>, attempts: u32) -> Result<Option<ServerAnswer>> {
        let started = Instant::now();
        let downloaded = self.download(&self.settings.servers[index], wanted);
        let mut health = lock(&self.health[index]);
        let answer = match downloaded {
            Ok(()) => None,
            Err(FetchFailure::Missing(cause)) => Some(ServerAnswer::Missing(cause)),
            Err(FetchFailure::Refused(cause)) => Some(ServerAnswer::Failed(cause)),
            Err(FetchFailure::System(error)) => return Err(error),
            Err(FetchFailure::Outage(outage)) => {
                if health.note_outage(outage, started, &self.settings) && attempts < self.settings.retries {
                    return Ok(Some(ServerAnswer::Open(attempts + 1)));
                }
                return Ok(Some(ServerAnswer::Failed(health.cause.clone())));
            }
        };
        *health = ServerHealth::default();
        Ok(answer)
    }

    /// What each server said. It is an error unless all of them lack the file.
    fn explain(&self, answers: &[ServerAnswer]) -> Result<String> {
        let mut causes = Vec::new();
        for (server, answer) in self.settings.servers.iter().zip(answers) {
            if let ServerAnswer::Missing(cause) | ServerAnswer::Failed(cause) = answer {
                causes.push(format!("{}: {cause}", without_password(&server.url)));
            }
        }
        let explanation = format!("no debuginfod server gave it ({})", causes.join("; "));
        if answers.iter().all(|answer| matches!(answer, ServerAnswer::Missing(_))) {
            Ok(explanation)
        } else {
            Err(Error::unavailable(explanation))
        }
    }

    /// Downloads a file into the cache. It is renamed into place only once its build id is verified, so other processes
    /// can share the cache.
    fn download(&self, server: &Server, wanted: &WantedFile<'_>) -> Result<(), FetchFailure> {
        let mut body = self.open(server, &wanted.resource)?;
        let in_cache = |error| FetchFailure::System(Error::io(&self.settings.cache, error));
        std::fs::create_dir_all(&self.settings.cache).map_err(in_cache)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.settings.cache).map_err(in_cache)?;
        let mut buffer = vec![0; 1 << 16];
        let mut size = 0;
        loop {
            let length = match body.read(&mut buffer) {
                Ok(0) => break,
                Ok(length) => length,
                // If all of the program seems to be here, the server states a wrong length and would do so again.
                Err(error) if has_build_id(file.path(), wanted.build_id) => return Err(FetchFailure::refused(error)),
                Err(error) => return Err(ureq::Error::from(error).into()),
            };
            size += length as u64;
            if self.settings.max_size.is_some_and(|max_size| size > max_size) {
                return Err(FetchFailure::refused("the file is larger than DEBUGINFOD_MAXSIZE"));
            }
            file.write_all(&buffer[..length]).map_err(in_cache)?;
        }
        if !has_build_id(file.path(), wanted.build_id) {
            return Err(FetchFailure::refused("the file that it sent does not have that build id"));
        }
        file.persist(&wanted.cached).map(drop).map_err(|failure| in_cache(failure.error))
    }

    fn open(&self, server: &Server, resource: &str) -> Result<Box<dyn Read>, FetchFailure> {
        if server.needs_signatures {
            let cause = "ima:enforcing asks for signatures, which cannot be verified here";
            return Err(FetchFailure::Missing(cause.to_owned()));
        }
        let Some(folder) = server.url.strip_prefix("file://") else {
            return self.http.get(&format!("{}/{resource}", server.url));
        };
        match File::open(Path::new(folder).join(resource)) {
            Ok(file) => Ok(Box::new(file)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(FetchFailure::Missing(error.to_string())),
            Err(error) => Err(FetchFailure::refused(error)),
        }
    }
}

fn has_build_id(path: &Path, build_id: &[u8]) -> bool {
    program::has_build_id(path, build_id).unwrap_or(false)
}
