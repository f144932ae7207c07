//! One HTTP download: its proxy, its certificates, its redirects and its encoding.

use std::io::Read;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bstr::ByteSlice;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use ureq::config::ConfigBuilder;
use ureq::http::header::{AUTHORIZATION, CONTENT_ENCODING, COOKIE, LOCATION};
use ureq::http::{HeaderName, HeaderValue, Response, StatusCode, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

use super::failure::FetchFailure;
use super::proxy;
use super::settings::{ClientSettings, path_variable};

const MAX_REDIRECTS: usize = 10;

pub(super) struct Http {
    headers: Vec<(HeaderName, HeaderValue)>,
    timeout: Option<Duration>,
    max_time: Option<Duration>,
    /// The root certificates. They are loaded on first use, because that is slow and most merges need no download.
    authorities: OnceLock<Result<RootCerts, String>>,
}

impl Http {
    pub fn new(settings: &ClientSettings) -> Self {
        let ClientSettings { ref headers, timeout, max_time, .. } = *settings;
        Self { headers: headers.clone(), timeout, max_time, authorities: OnceLock::new() }
    }

    /// Downloads `url`. This follows redirects itself, because each URL may need a different proxy.
    pub fn get(&self, url: &str) -> Result<Box<dyn Read>, FetchFailure> {
        let first = parse(url)?;
        let mut url = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            let is_same_server = (url.scheme(), url.authority()) == (first.scheme(), first.authority());
            let mut request =
                proxy::request(&url, |needs_tls| self.config(needs_tls)).map_err(FetchFailure::Refused)?;
            for (name, value) in &self.headers {
                let is_secret = [AUTHORIZATION, COOKIE].contains(name);
                if is_same_server || !is_secret {
                    request = request.header(name, value);
                }
            }
            let response = request.call()?;
            if response.status() == StatusCode::OK {
                return decoded_body(response);
            }
            match response.headers().get(LOCATION).and_then(|location| location.to_str().ok()) {
                Some(location) if response.status().is_redirection() => url = resolve(&url, location)?,
                _ => return Err(FetchFailure::of_status(&response)),
            }
        }
        Err(FetchFailure::refused("too many redirects"))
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
            .accept_encoding("gzip, zstd")
            .http_status_as_error(false)
            .max_redirects(0))
    }
}

/// The body without its `Content-Encoding`. An object store sends a file in the encoding that it was uploaded with,
/// whatever the client accepts.
fn decoded_body(response: Response<ureq::Body>) -> Result<Box<dyn Read>, FetchFailure> {
    let encoding = response.headers().get(CONTENT_ENCODING).map(|name| name.as_bytes().to_ascii_lowercase());
    let body = response.into_body().into_reader();
    Ok(match encoding.as_deref() {
        None | Some(b"" | b"identity") => Box::new(body),
        Some(b"gzip" | b"x-gzip") => Box::new(MultiGzDecoder::new(body)),
        Some(b"deflate") => Box::new(ZlibDecoder::new(body)),
        Some(b"zstd") => Box::new(zstd::Decoder::new(body).map_err(FetchFailure::refused)?),
        Some(other) => {
            let cause = format!("it sent Content-Encoding: {}, which cannot be read", other.as_bstr());
            return Err(FetchFailure::refused(cause));
        }
    })
}

/// The root certificates of `SSL_CERT_FILE` and `SSL_CERT_DIR`, or else the system's. If the system has none, as in a
/// bare container, Mozilla's are used.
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

fn parse(url: &str) -> Result<Uri, FetchFailure> {
    let url = Uri::try_from(url).ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    url.ok_or_else(|| FetchFailure::refused("it is not an http or https URL"))
}

/// The URL that a redirect from `base` to `location` leads to.
fn resolve(base: &Uri, location: &str) -> Result<Uri, FetchFailure> {
    let resolved = || {
        let base = fluent_uri::Uri::parse(base.to_string()).ok()?;
        fluent_uri::UriRef::parse(location).ok()?.resolve_against(&base).ok()
    };
    // A whole URL needs no resolving, so it may also hold characters that should have been escaped.
    parse(resolved().as_ref().map_or(location, |url| url.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_may_be_relative() {
        let base = Uri::from_static("https://a.test/buildid/12/debuginfo?key=1");
        for (location, expected) in [
            ("../../files/12", "https://a.test/files/12"),
            ("?key=2", "https://a.test/buildid/12/debuginfo?key=2"),
            ("//b.test/x", "https://b.test/x"),
            ("http://b.test/x?list=[1]", "http://b.test/x?list=[1]"),
        ] {
            assert_eq!(resolve(&base, location).ok(), Some(Uri::from_static(expected)));
        }
        assert!(resolve(&base, "file:///etc/passwd").is_err());
    }
}
