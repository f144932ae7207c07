//! The environment variables of debuginfod clients, as debuginfod-client-config(7) describes them.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::ByteSlice;
use ureq::http::{HeaderName, HeaderValue};

use crate::diagnostic::{Error, Result};
use crate::{system, text};

const DEFAULT_TIMEOUT_SECONDS: u64 = 90;
const DEFAULT_RETRIES: u32 = 4;

pub(super) struct ClientSettings {
    pub servers: Vec<Server>,
    pub cache: PathBuf,
    pub headers: Vec<(HeaderName, HeaderValue)>,
    /// How often a busy server is asked again.
    pub retries: u32,
    /// How often a server that takes no connection is tried again. That happens only if the user asks for it.
    pub reconnections: u32,
    /// How long a server may stay silent.
    pub timeout: Option<Duration>,
    /// How long a whole download may take.
    pub max_time: Option<Duration>,
    pub max_size: Option<u64>,
}

pub(super) struct Server {
    pub url: String,
    /// Whether the user trusts only signed files from it.
    pub needs_signatures: bool,
}

impl ClientSettings {
    pub fn from_environment() -> Result<Self> {
        let cache = path_variable("DEBUGINFOD_CACHE_PATH")
            .or_else(|| Some(user_cache()?.join("llvm-debuginfod/client")))
            .ok_or_else(|| Error::usage("there is no cache folder for debuginfod; set DEBUGINFOD_CACHE_PATH"))?;
        system::refuse_url(&cache).map_err(|error| Error::io(&cache, error).context("DEBUGINFOD_CACHE_PATH"))?;
        let headers = path_variable("DEBUGINFOD_HEADERS_FILE").map(|path| read_headers(&path)).transpose()?;
        let limit = |name, default| Some(number_variable(name).unwrap_or(default)).filter(|&limit| limit != 0);
        // A timeout of over 68 years is treated as none, because it would overflow the clock.
        let seconds =
            |name, default| limit(name, default).filter(|&seconds| seconds < 1 << 31).map(Duration::from_secs);
        let retries = number_variable("DEBUGINFOD_RETRY_LIMIT").map(|retries| retries.try_into().unwrap_or(u32::MAX));
        Ok(Self {
            servers: servers(&env::var("DEBUGINFOD_URLS").unwrap_or_default()),
            cache,
            headers: headers.unwrap_or_default(),
            retries: retries.unwrap_or(DEFAULT_RETRIES),
            reconnections: retries.unwrap_or(0),
            timeout: seconds("DEBUGINFOD_TIMEOUT", DEFAULT_TIMEOUT_SECONDS),
            max_time: seconds("DEBUGINFOD_MAXTIME", 0),
            max_size: limit("DEBUGINFOD_MAXSIZE", 0),
        })
    }
}

/// Between the URLs, a tag such as `ima:enforcing` sets the policy for those that follow.
fn servers(list: &str) -> Vec<Server> {
    let mut servers = Vec::new();
    let mut needs_signatures = false;
    for word in list.split_whitespace() {
        match word {
            "ima:enforcing" | "ima:ignore" => needs_signatures = word == "ima:enforcing",
            url => servers.push(Server { url: with_scheme(url.trim_end_matches('/')), needs_signatures }),
        }
    }
    servers
}

pub(super) fn with_scheme(url: &str) -> String {
    format!("{}{url}", if url.contains("://") { "" } else { "http://" })
}

/// The part of a URL that is safe to print.
pub(super) fn without_password(url: &str) -> &str {
    url.rsplit_once('@').map_or(url, |(_, host)| host)
}

/// The number in an environment variable. A negative number is read as 0.
fn number_variable(name: &str) -> Option<u64> {
    env::var(name).ok()?.trim().parse::<i64>().ok().map(|number| number.try_into().unwrap_or(0))
}

pub(super) fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn user_cache() -> Option<PathBuf> {
    path_variable(if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_CACHE_HOME" })
        .or_else(|| Some(env::home_dir()?.join(".cache")))
}

/// Lines of `Name: value`, which private servers need for authorisation.
fn read_headers(path: &Path) -> Result<Vec<(HeaderName, HeaderValue)>> {
    let bytes = system::FileBytes::open(path)?;
    let content = text::decode(&bytes)?;
    let parse = |line: &[u8]| {
        let (name, value) = line.split_once_str(":")?;
        Some((HeaderName::from_bytes(name.trim_ascii()).ok()?, HeaderValue::from_bytes(value.trim_ascii()).ok()?))
    };
    let bad = |number| Error::malformed("expected a header, as 'Name: value'").at_line(number).in_file(path.display());
    text::lines(&content).map(|(number, line)| parse(line).ok_or_else(|| bad(number))).collect()
}
