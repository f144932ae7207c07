//! Fetching programs from debuginfod servers, which each test starts on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::common::{Scratch, fixture, stdout_of};
use crate::{build_id, debug_file, text, with_fixtures};

const MERGE: &str =
    "merge --text -j 4 --correlate=binary --debug-file-directory local binary/1.profraw binary/2.profraw";

struct Server {
    url: String,
    requests: Receiver<String>,
}

/// A response that states that its body has `length` bytes. Each of `headers` ends in CRLF.
fn response(status: u16, headers: &str, length: usize, body: &[u8]) -> Vec<u8> {
    let head = format!("HTTP/1.1 {status} -\r\n{headers}Content-Length: {length}\r\nConnection: close\r\n\r\n");
    [head.as_bytes(), body].concat()
}

fn program(name: &str) -> Vec<u8> {
    std::fs::read(fixture(&format!("correlate/{name}/program"))).unwrap()
}

fn found(file: &[u8]) -> Vec<u8> {
    response(200, "", file.len(), file)
}

impl Server {
    /// Answers every request with `body`, stating that it has `length` bytes.
    fn start(status: u16, length: usize, body: Vec<u8>) -> Self {
        Self::answering(vec![response(status, "", length, &body)])
    }

    /// Gives each response in turn, and then the last for ever.
    fn answering(responses: Vec<Vec<u8>>) -> Self {
        Self::over("http", |stream| stream, responses)
    }

    fn over<S: Read + Write>(
        scheme: &str,
        wrap: impl Fn(TcpStream) -> S + Send + 'static,
        responses: Vec<Vec<u8>>,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let (log, requests) = channel();
        std::thread::spawn(move || {
            for (number, mut stream) in listener.incoming().flatten().map(wrap).enumerate() {
                let lines =
                    BufReader::new(&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                _ = log.send(lines.collect::<Vec<_>>().join("\n"));
                _ = stream.write_all(&responses[number.min(responses.len() - 1)]);
            }
        });
        Self { url, requests }
    }

    fn holding(file: Vec<u8>) -> Self {
        Self::start(200, file.len(), file)
    }

    fn requests(&self) -> Vec<String> {
        self.requests.try_iter().collect()
    }
}

/// With no other setting, so that no proxy and no other server is reached.
fn merge_with(folder: &Scratch, flags: &str, urls: &str) -> assert_cmd::Command {
    let mut command = folder.profweld(&format!("{MERGE} {flags}"));
    command.env_clear().env("DEBUGINFOD_URLS", urls).env("DEBUGINFOD_CACHE_PATH", folder.path("cache"));
    command
}

fn failure(command: &mut assert_cmd::Command) -> String {
    String::from_utf8_lossy(&command.assert().code(1).get_output().stderr).into_owned()
}

#[test]
fn fetches_once_and_then_uses_the_cache() {
    let folder = with_fixtures();
    let missing = Server::start(404, 0, Vec::new());
    let server = Server::holding(folder.read("binary/program"));
    for urls in [format!("{}  {}/", missing.url, server.url), server.url.clone(), String::new()] {
        merge_with(&folder, "--debuginfod", &urls).assert().success().stdout(text(&folder, "binary/expected.proftext"));
    }
    let [request] = &server.requests()[..] else { panic!("expected one request") };
    assert!(request.starts_with(&format!("GET /buildid/{}/debuginfo ", build_id(&folder, "binary/1.profraw"))));
}

#[test]
fn no_server_is_asked_without_the_flag_or_without_need() {
    let folder = with_fixtures();
    let server = Server::holding(folder.read("binary/program"));
    merge_with(&folder, "", &server.url).assert().code(1);
    folder.write(&debug_file(&folder, "local", "binary/1.profraw"), folder.read("binary/program"));
    merge_with(&folder, "--debuginfod", &server.url).assert().success();
    assert!(server.requests().is_empty());
}

#[test]
fn there_is_no_default_server() {
    let folder = with_fixtures();
    let message = failure(merge_with(&folder, "--debuginfod", "").env_remove("DEBUGINFOD_URLS"));
    assert!(message.contains("DEBUGINFOD_URLS names no server"), "{message}");
}

#[test]
fn a_wrong_or_cut_file_is_refused_and_not_cached() {
    let folder = with_fixtures();
    let program = folder.read("binary/program");
    let cut = Server::start(200, program.len() + 1, program);
    for server in [Server::holding(folder.read("other-binary/program")), cut] {
        let message = failure(&mut merge_with(&folder, "--debuginfod", &server.url));
        assert!(message.contains(&server.url) && message.contains(&build_id(&folder, "binary/1.profraw")), "{message}");
        assert_eq!(server.requests().len(), 1);
        assert_eq!(std::fs::read_dir(folder.path("cache")).unwrap().count(), 0);
    }
}

#[test]
fn a_silent_server_times_out() {
    let folder = with_fixtures();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    assert!(failure(merge_with(&folder, "--debuginfod", &url).env("DEBUGINFOD_TIMEOUT", "1")).contains("timeout"));
}

#[test]
fn a_proxy_serves_only_its_scheme_and_not_the_exempt_hosts() {
    let program = with_fixtures().read("binary/program");
    let server = Server::holding(program);
    let proxy = Server::start(403, 0, Vec::new());
    for (variable, exempt, is_proxied) in
        [("https_proxy", "", false), ("http_proxy", "example, 127.0.0.1", false), ("http_proxy", "7.0.0.1", true)]
    {
        let folder = with_fixtures();
        let mut command = merge_with(&folder, "--debuginfod", server.url.trim_start_matches("http://"));
        command.env(variable, &proxy.url).env("no_proxy", exempt).assert().code(i32::from(is_proxied));
        assert_eq!((server.requests().is_empty(), proxy.requests().is_empty()), (is_proxied, !is_proxied));
    }
}

#[test]
fn a_proxy_is_asked_for_the_whole_url_and_chosen_anew_after_a_redirect() {
    let folder = with_fixtures();
    let store = Server::holding(folder.read("binary/program"));
    let moved = |to: &str| response(302, &format!("Location: {to}\r\n"), 0, b"");
    let proxy = Server::answering(vec![moved("/moved?to=1"), moved(&format!("{}/file", store.url))]);
    let headers = folder.write("headers", "Authorization: Bearer ledger\n");
    // The name is never resolved: only the proxy sees it.
    let mut command = merge_with(&folder, "--debuginfod", "http://symbols.invalid:8002");
    command.env("http_proxy", proxy.url.replace("//", "//user:p%40ss@")).env("NO_PROXY", "127.0.0.0/8");
    command.env("DEBUGINFOD_HEADERS_FILE", headers).assert().success();

    let ([first, second], [last]) = (&proxy.requests()[..], &store.requests()[..]) else { panic!("wrong requests") };
    assert!(first.starts_with("GET http://symbols.invalid:8002/buildid/"), "{first}");
    assert!(second.starts_with("GET http://symbols.invalid:8002/moved?to=1 "), "{second}");
    assert!(
        [": symbols.invalid:8002", ": Basic dXNlcjpwQHNz", ": Bearer ledger"].iter().all(|end| second.contains(end))
    );
    assert!(last.starts_with("GET /file ") && !last.to_lowercase().contains("authorization"), "{last}");
}

#[test]
fn an_outage_is_waited_out_up_to_the_limit() {
    let program = with_fixtures().read("binary/program");
    let cut = response(200, "", program.len(), &program[..100]);
    for (limit, succeeds) in [("1", false), ("2", true)] {
        let folder = with_fixtures();
        let missing = Server::start(404, 0, Vec::new());
        let server = Server::answering(vec![response(503, "", 0, b""), cut.clone(), found(&program)]);
        let mut command = merge_with(&folder, "--debuginfod", &format!("{} {}", missing.url, server.url));
        command.env("DEBUGINFOD_RETRY_LIMIT", limit).assert().code(i32::from(!succeeds));
        assert_eq!((missing.requests().len(), server.requests().len()), (1, 2 + usize::from(succeeds)));
    }
}

#[test]
fn a_server_that_is_down_is_not_asked_again_while_another_has_the_file_or_it_says_not_to() {
    let folder = with_fixtures();
    let away = Server::answering(vec![response(503, "Retry-After: 3600\r\n", 0, b"")]);
    assert!(failure(&mut merge_with(&folder, "--debuginfod", &away.url)).contains("HTTP status 503"));
    let down = Server::start(503, 0, Vec::new());
    let up = Server::holding(folder.read("binary/program"));
    merge_with(&folder, "--debuginfod", &format!("{} {}", down.url, up.url)).assert().success();
    assert_eq!((away.requests().len(), down.requests().len()), (1, 1));
}

#[test]
fn an_outage_is_paid_for_once_however_many_programs_are_needed() {
    let folder = with_fixtures();
    let more = "--debuginfod other-binary/1.profraw mixed-binary/1.profraw --failure-mode=warn -j 1";
    // A status of 500 may be about one file, so each program is asked for.
    for (status, requests) in [(503, 2), (500, 4)] {
        let server = Server::start(status, 0, Vec::new());
        merge_with(&folder, more, &server.url).env("DEBUGINFOD_RETRY_LIMIT", "1").assert().success();
        assert_eq!(server.requests().len(), requests, "{status}");
    }
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let up = Server::answering(["binary", "other-binary", "mixed-binary"].map(|name| found(&program(name))).into());
    let urls = format!("http://{} {}", silent.local_addr().unwrap(), up.url);
    merge_with(&folder, more, &urls).env("DEBUGINFOD_TIMEOUT", "1").assert().success();
    silent.set_nonblocking(true).unwrap();
    assert_eq!((silent.incoming().map_while(Result::ok).count(), up.requests().len()), (1, 3));
}

#[test]
fn a_refused_connection_is_tried_again_only_on_request() {
    let folder = with_fixtures();
    let closed = format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    assert!(!failure(&mut merge_with(&folder, "--debuginfod", &closed)).contains("attempts"));
    let message = failure(merge_with(&folder, "--debuginfod", &closed).env("DEBUGINFOD_RETRY_LIMIT", "1"));
    assert!(message.contains("after 2 attempts"), "{message}");
}

#[test]
fn a_collector_asks_a_server_again_that_it_has_given_up() {
    let folder = with_fixtures();
    let server = Server::answering(vec![response(503, "", 0, b""), found(&program("binary"))]);
    folder.write("spool/run", folder.read("binary/1.profraw"));
    let line = "collect spool --state=state -o out --settle=0 --watch --interval=0.01 --correlate=binary --debuginfod";
    let mut command = Command::new(crate::common::program());
    command.current_dir(folder.root()).args(line.split(' ')).env_clear().stderr(Stdio::null());
    command.env("DEBUGINFOD_URLS", &server.url).env("DEBUGINFOD_CACHE_PATH", "cache");
    let mut collector = command.env("DEBUGINFOD_RETRY_LIMIT", "0").spawn().unwrap();
    let deadline = Instant::now() + Duration::from_secs(120);
    while !folder.path("out").exists() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(10));
    }
    collector.kill().unwrap();
    collector.wait().unwrap();
    assert!(folder.path("out").exists());
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_heap_profile_gets_its_program_and_waits_while_a_server_cannot_say_whether_it_has_a_library() {
    let folder = Scratch::new().with_copy_of("memprof");
    let expected = folder.profweld("merge run1.memprofraw --profiled-binary=orchard.debug").output().unwrap().stdout;
    for (status, succeeds) in [(503, false), (404, true)] {
        let server = Server::answering(vec![found(&folder.read("orchard.debug")), response(status, "", 0, b"")]);
        let mut merge = folder.profweld("merge run1.memprofraw --debuginfod --debug-file-directory=none");
        merge.env_clear().env("DEBUGINFOD_URLS", &server.url).env("DEBUGINFOD_RETRY_LIMIT", "0");
        merge.env("DEBUGINFOD_CACHE_PATH", format!("cache{status}"));
        if succeeds {
            merge.assert().success().stdout(expected.clone());
        } else {
            assert!(failure(&mut merge).contains("may need the library"));
        }
    }
}

#[test]
fn a_reply_is_decoded_as_its_content_encoding_says() {
    let program = program("binary");
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&program).unwrap();
    let gzip = gzip.finish().unwrap();
    let zstd = zstd::encode_all(&program[..], 1).unwrap();
    let serve = |encoding: &str, body: &[u8]| {
        Server::answering(vec![response(200, &format!("Content-Encoding: {encoding}\r\n"), body.len(), body)])
    };
    for server in [serve("GZIP", &gzip), serve("zstd", &zstd), serve("identity", &program)] {
        merge_with(&with_fixtures(), "--debuginfod", &server.url).assert().success();
    }
    let folder = with_fixtures();
    assert!(failure(&mut merge_with(&folder, "--debuginfod", &serve("br", &gzip).url)).contains("Encoding: br"));
    let mut limited = merge_with(&folder, "--debuginfod", &serve("gzip", &gzip).url);
    assert!(failure(limited.env("DEBUGINFOD_MAXSIZE", (gzip.len() + 1).to_string())).contains("MAXSIZE"));
}

#[test]
fn the_other_settings_of_debuginfod_hold() {
    let folder = with_fixtures();
    let server = Server::holding(folder.read("binary/program"));
    assert!(
        failure(&mut merge_with(&folder, "--debuginfod", &format!("ima:enforcing {}", server.url)))
            .contains("signatures")
    );
    assert!(server.requests().is_empty());
    let message = failure(merge_with(&folder, "--debuginfod", &server.url).env("DEBUGINFOD_MAXSIZE", "100"));
    assert!(message.contains("larger than DEBUGINFOD_MAXSIZE"), "{message}");
    folder.write(
        &format!("store/buildid/{}/debuginfo", build_id(&folder, "binary/1.profraw")),
        folder.read("binary/program"),
    );
    merge_with(&folder, "--debuginfod", "ima:enforcing ima:ignore file://store").assert().success();
}

#[test]
#[ignore = "needs openssl"]
fn https_trusts_the_authorities_that_the_environment_names() {
    let folder = with_fixtures();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    std::fs::create_dir(folder.path("authorities")).unwrap();
    folder.run("openssl", &format!("{request} -subj /CN=authority -keyout ca.key -out authorities/ca.pem"));
    let leaf = "-subj /CN=symbols -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    folder.run("openssl", &format!("{request} {leaf} -CA authorities/ca.pem -CAkey ca.key -keyout key -out leaf"));
    #[expect(deprecated, reason = "it is the provider that the command uses")]
    let config = rustls::ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let chain = vec![CertificateDer::from_pem_slice(&folder.read("leaf")).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(&folder.read("key")).unwrap();
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(chain, key).unwrap());
    let wrap = move |stream| rustls::StreamOwned::new(rustls::ServerConnection::new(config.clone()).unwrap(), stream);
    let server = Server::over("https", wrap, vec![found(&folder.read("binary/program"))]);

    let merge = || merge_with(&folder, "--debuginfod", &server.url);
    assert!(failure(&mut merge()).contains("UnknownIssuer"));
    assert!(failure(merge().env("SSL_CERT_FILE", "missing")).contains("SSL_CERT_FILE gives no certificate"));
    for (variable, place) in [("SSL_CERT_FILE", "authorities/ca.pem"), ("SSL_CERT_DIR", "authorities")] {
        merge().env(variable, place).assert().success();
        std::fs::remove_dir_all(folder.path("cache")).unwrap();
    }
}

#[test]
fn headers_come_from_a_file() {
    let folder = with_fixtures();
    let server = Server::holding(folder.read("binary/program"));
    let headers = folder.write("headers", "\u{feff}X-Team: ledger \r\n\r\n");
    merge_with(&folder, "--debuginfod", &server.url).env("DEBUGINFOD_HEADERS_FILE", headers).assert().success();
    assert!(server.requests()[0].lines().any(|line| line.eq_ignore_ascii_case("x-team: ledger")));
}

#[test]
#[ignore = "needs LLVM"]
fn the_cache_is_shared_with_llvm() {
    let folder = with_fixtures();
    let server = Server::holding(folder.read("binary/program"));
    let mut command = merge_with(&folder, "--debuginfod", &server.url);
    command.env_remove("DEBUGINFOD_CACHE_PATH").env("XDG_CACHE_HOME", folder.root()).assert().success();
    let mut find = Command::new("llvm-debuginfod-find-22");
    find.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("XDG_CACHE_HOME", folder.root());
    let found = stdout_of(find.args(["--debuginfo", &build_id(&folder, "binary/1.profraw")]));
    assert!(std::fs::read(found.trim_end()).unwrap() == folder.read("binary/program"));
}
