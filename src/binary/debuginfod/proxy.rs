//! Choosing and using a proxy as curl does, and so as LLVM's tools do.

use std::env;
use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ipnet::IpNet;
use ureq::config::ConfigBuilder;
use ureq::http::Uri;
use ureq::http::header::{HOST, PROXY_AUTHORIZATION};
use ureq::typestate::{AgentScope, WithoutBody};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, DefaultConnector, NextTimeout, Transport};
use ureq::{Agent, Proxy, ProxyProtocol, RequestBuilder};

use super::settings::{with_scheme, without_password};

/// curl's port for a proxy whose URL has none, unless it speaks HTTPS.
const DEFAULT_PORT: u16 = 1080;

/// A request for `url`, through its proxy if it has one. `config` is told whether there will be any TLS.
pub(super) fn request(
    url: &Uri,
    config: impl FnOnce(bool) -> Result<ConfigBuilder<AgentScope>, String>,
) -> Result<RequestBuilder<WithoutBody>, String> {
    let variable = |name: &str| env::var(name).ok();
    let proxy = choose(url, variable).map(|proxy| parse(&proxy)).transpose()?;
    let is_https = url.scheme_str() == Some("https");
    let protocol = proxy.as_ref().map(Proxy::protocol);
    let config = config(is_https || protocol == Some(ProxyProtocol::Https))?;
    match proxy {
        Some(proxy) if !is_https && matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https) => {
            Ok(forwarded(url, &proxy, config))
        }
        tunnel => Ok(config.proxy(tunnel).build().new_agent().get(url)),
    }
}

/// The URL of the proxy for `url`. `variable` looks up an environment variable.
fn choose(url: &Uri, variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let first = |names: &[&str]| names.iter().find_map(|name| variable(name).filter(|value| !value.is_empty()));
    if first(&["no_proxy", "NO_PROXY"]).is_some_and(|list| is_exempt(url.host().unwrap_or_default(), &list)) {
        return None;
    }
    match url.scheme_str() {
        Some("https") => first(&["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]),
        // HTTP_PROXY is left out, because a web server sets it from a request's `Proxy` header.
        _ => first(&["http_proxy", "all_proxy", "ALL_PROXY"]),
    }
}

fn is_exempt(host: &str, list: &str) -> bool {
    let domain = |name: &str| format!(".{}", name.trim_matches('.').to_ascii_lowercase());
    let covers = |entry: &str| match host.trim_matches(['[', ']']).parse() {
        Ok(address) => is_in_network(address, entry),
        Err(_) => domain(host).ends_with(&domain(entry)),
    };
    list == "*" || list.split([',', ' ', '\t']).filter(|entry| !entry.is_empty()).any(covers)
}

/// `network` is an address, with or without a slash and the number of bits that count.
fn is_in_network(address: IpAddr, network: &str) -> bool {
    network.parse() == Ok(address) || network.parse::<IpNet>().is_ok_and(|network| network.contains(&address))
}

fn parse(url: &str) -> Result<Proxy, String> {
    let invalid = |_| format!("{} is not the URL of a proxy", without_password(url));
    let proxy = Proxy::new(&with_scheme(url)).map_err(invalid)?;
    match (proxy.uri().authority(), proxy.protocol()) {
        (Some(server), ProxyProtocol::Http) if server.port().is_none() => {
            Proxy::new(&format!("http://{server}:{DEFAULT_PORT}")).map_err(invalid)
        }
        _ => Ok(proxy),
    }
}

/// Asks a proxy for a plain HTTP URL. ureq would open a tunnel, which most proxies allow only to port 443.
fn forwarded(url: &Uri, proxy: &Proxy, config: ConfigBuilder<AgentScope>) -> RequestBuilder<WithoutBody> {
    let authority = url.authority().map_or("", |authority| authority.as_str());
    let server = without_password(authority);
    let credentials = &authority[..authority.len() - server.len()];
    let scheme = proxy.uri().scheme_str().unwrap_or("http");
    let path = url.path_and_query().map_or("/", |path| path.as_str());
    let connector = DefaultConnector::new().chain(Forwarding { origin: format!("http://{server}") });
    let agent = Agent::with_parts(config.proxy(None).build(), connector, DefaultResolver::default());
    let request =
        agent.get(format!("{scheme}://{credentials}{}:{}{path}", proxy.host(), proxy.port())).header(HOST, server);
    match proxy.username() {
        None => request,
        Some(user) => {
            let login = BASE64_STANDARD.encode(format!("{user}:{}", proxy.password().unwrap_or_default()));
            request.header(PROXY_AUTHORIZATION, format!("Basic {login}"))
        }
    }
}

/// Makes connections that turn `GET /path` into `GET http://server/path`, which is how a proxy is asked.
#[derive(Debug)]
struct Forwarding {
    origin: String,
}

#[derive(Debug)]
struct ForwardedRequest<T> {
    transport: T,
    /// The `http://server` to insert. It is taken when the request line is sent, since a connection serves one request.
    origin: Option<String>,
}

impl<T: Transport> Connector<T> for Forwarding {
    type Out = ForwardedRequest<T>;

    fn connect(&self, _: &ConnectionDetails<'_>, chained: Option<T>) -> Result<Option<Self::Out>, ureq::Error> {
        Ok(chained.map(|transport| ForwardedRequest { transport, origin: Some(self.origin.clone()) }))
    }
}

impl<T: Transport> Transport for ForwardedRequest<T> {
    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        let Some(origin) = self.origin.take() else { return self.transport.transmit_output(amount, timeout) };
        let output = self.buffers().output();
        let (method, rest) = output[..amount].split_at("GET ".len());
        let request = [method, origin.as_bytes(), rest].concat();
        for piece in request.chunks(output.len()) {
            self.buffers().output()[..piece.len()].copy_from_slice(piece);
            self.transport.transmit_output(piece.len(), timeout)?;
        }
        Ok(())
    }

    fn buffers(&mut self) -> &mut dyn Buffers {
        self.transport.buffers()
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.transport.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.transport.is_open()
    }

    fn is_tls(&self) -> bool {
        self.transport.is_tls()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_scheme_has_its_variables() {
        let chosen = |url: &str, set: &[&str]| {
            choose(&url.parse().unwrap(), |name| set.contains(&name).then(|| name.to_owned())).unwrap_or_default()
        };
        assert_eq!(chosen("http://a.test", &["HTTP_PROXY", "https_proxy"]), "");
        assert_eq!(chosen("http://a.test", &["ALL_PROXY", "http_proxy"]), "http_proxy");
        assert_eq!(chosen("http://a.test", &["ALL_PROXY", "all_proxy"]), "all_proxy");
        assert_eq!(chosen("https://a.test", &["all_proxy", "HTTPS_PROXY", "http_proxy"]), "HTTPS_PROXY");
    }

    #[test]
    fn names_match_by_domain_and_addresses_by_network() {
        for (host, list, exempt) in [
            ("a.test", "*", true),
            ("a.test", "b.test,*", false),
            ("www.A.test.", "b.test, .a.TEST", true),
            ("a.test", ".a.test", true),
            ("nota.test", "a.test", false),
            ("a.test", ",", false),
            ("192.0.2.3", "2.3", false),
            ("192.0.2.3", "192.0.2.3", true),
            ("192.0.2.3", "192.0.2.0/30", true),
            ("192.0.2.4", "192.0.2.0/30", false),
            ("192.0.2.4", "192.0.2.4/33", false),
            ("[2001:db8::1]", "192.0.2.0/0 2001:db8::/32", true),
            ("[2001:db8::1]", "2001:db8::2", false),
        ] {
            assert_eq!(is_exempt(host, list), exempt, "{host} in {list}");
        }
    }

    #[test]
    fn a_proxy_without_a_port_has_that_of_curl() {
        let port = |url| parse(url).unwrap().port();
        assert_eq!(["p.test", "u:w@p.test/", "p.test:80", "https://p.test"].map(port), [1080, 1080, 80, 443]);
    }
}
