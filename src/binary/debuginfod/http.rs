//! One HTTP download: its proxy, its certificates, its redirects, and whether a failure is worth another try.

use std::fmt::Display;
use std::io::{self, Read};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ureq::config::ConfigBuilder;
use ureq::http::header::{AUTHORIZATION, COOKIE, LOCATION, RETRY_AFTER};
use ureq::http::{HeaderName, HeaderValue, Response, StatusCode, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

use super::proxy;
use super::settings::{Settings, path_variable};
use crate::diagnostic::Error;

const MAX_REDIRECTS: usize = 10;

/// Why a server gave no file.
pub(super) enum Failure {
    /// Asking again may help, after at least the time that the server asked for.
    Passing {
        cause: String,
        retry_after: Duration,
    },
    Lasting(String),
    /// This machine failed, so no other server would do better.
    System(Error),
}

impl Failure {
    pub fn lasting(cause: impl Display) -> Self {
        Self::Lasting(cause.to_string())
    }

    fn of_status(response: &Response<ureq::Body>) -> Self {
        let cause = format!("HTTP status {}", response.status());
        if !matches!(response.status().as_u16(), 408 | 425 | 429 | 500 | 502..=504) {
            return Self::Lasting(cause);
        }
        let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Self::Passing { cause, retry_after: Duration::from_secs(seconds.unwrap_or(0)) }
    }
}

impl From<ureq::Error> for Failure {
    fn from(error: ureq::Error) -> Self {
        // A server that timed out has had all the time that the user allows. A refused certificate is invalid data.
        let may_pass = match &error {
            ureq::Error::Io(error) => !matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::TimedOut),
            other => matches!(other, ureq::Error::ConnectionFailed | ureq::Error::HostNotFound),
        };
        let has_timed_out = matches!(&error, ureq::Error::Timeout(_))
            || matches!(&error, ureq::Error::Io(error) if error.kind() == io::ErrorKind::TimedOut);
        if may_pass || has_timed_out {
            Self::Passing {
                cause: error.to_string(),
                retry_after: if may_pass { Duration::ZERO } else { Duration::MAX },
            }
        } else {
            Self::lasting(error)
        }
    }
}

pub(super) struct Http {
    headers: Vec<(HeaderName, HeaderValue)>,
    timeout: Option<Duration>,
    max_time: Option<Duration>,
    /// Reading them takes a while, and most merges find their programs in the cache.
    authorities: OnceLock<Result<RootCerts, String>>,
}

impl Http {
    pub fn new(settings: &Settings) -> Self {
        let Settings { ref headers, timeout, max_time, .. } = *settings;
        Self { headers: headers.clone(), timeout, max_time, authorities: OnceLock::new() }
    }

    /// Redirects are followed here, because each URL has its own proxy or none.
    pub fn get(&self, url: &str) -> Result<impl Read + use<>, Failure> {
        let first = parse(url)?;
        let mut url = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            let is_same_server = (url.scheme(), url.authority()) == (first.scheme(), first.authority());
            let headers =
                self.headers.iter().filter(|(name, _)| is_same_server || ![AUTHORIZATION, COOKIE].contains(name));
            let request = proxy::request(&url, |needs_tls| self.config(needs_tls))?;
            let response = headers.fold(request, |request, (name, value)| request.header(name, value)).call()?;
            match response.headers().get(LOCATION).and_then(|location| location.to_str().ok()) {
                _ if response.status() == StatusCode::OK => return Ok(response.into_body().into_reader()),
                Some(location) if response.status().is_redirection() => url = parse(&resolve(&url, location))?,
                _ => return Err(Failure::of_status(&response)),
            }
        }
        Err(Failure::lasting("too many redirects"))
    }

    fn config(&self, needs_tls: bool) -> Result<ConfigBuilder<AgentScope>, String> {
        #[expect(deprecated, reason = "the provider with post-quantum algorithms needs a larger C build")]
        let mut tls =
            TlsConfig::builder().unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        if needs_tls {
            tls = tls.root_certs(self.authorities.get_or_init(authorities).clone()?);
        }
        Ok(ureq::Agent::config_builder()
            .tls_config(tls.build())
            .timeout_resolve(self.timeout)
            .timeout_connect(self.timeout)
            .timeout_recv_response(self.timeout)
            .timeout_per_read(self.timeout)
            .timeout_global(self.max_time)
            .http_status_as_error(false)
            .max_redirects(0))
    }
}

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Self::Lasting(cause)
    }
}

/// Those of `SSL_CERT_FILE` and `SSL_CERT_DIR`, or else the system's, or else Mozilla's, as in a bare container.
fn authorities() -> Result<RootCerts, String> {
    let found = rustls_native_certs::load_native_certs();
    if !found.certs.is_empty() {
        return Ok(found.certs.iter().map(|certificate| Certificate::from_der(certificate).to_owned()).into());
    }
    let Some(variable) = ["SSL_CERT_FILE", "SSL_CERT_DIR"].into_iter().find(|name| path_variable(name).is_some())
    else {
        return Ok(RootCerts::WebPki);
    };
    let cause = found.errors.first().map(|error| format!(": {error}"));
    Err(format!("{variable} gives no certificate{}", cause.unwrap_or_default()))
}

fn parse(url: &str) -> Result<Uri, Failure> {
    let url = Uri::try_from(url).ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    url.ok_or_else(|| Failure::lasting("it is not an http or https URL"))
}

/// The URL that a redirect from `base` to `location` leads to.
fn resolve(base: &Uri, location: &str) -> String {
    let scheme = base.scheme_str().unwrap_or_default();
    let server = base.authority().map_or("", |server| server.as_str());
    if location.starts_with("//") {
        format!("{scheme}:{location}")
    } else if location.starts_with('/') {
        format!("{scheme}://{server}{location}")
    } else if location.split(['/', '?']).next().is_some_and(|first| first.ends_with(':')) {
        location.to_owned()
    } else {
        let folder = base.path().rsplit_once('/').map_or("", |(folder, _)| folder);
        format!("{scheme}://{server}{folder}/{location}")
    }
}
