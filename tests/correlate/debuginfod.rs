//! Fetching programs from debuginfod servers, which each test starts on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};

use crate::common::{Scratch, stdout_of};
use crate::{build_id, debug_file, text, with_fixtures};

const MERGE: &str =
    "merge --text -j 4 --correlate=binary --debug-file-directory local binary/1.profraw binary/2.profraw";

struct Server {
    url: String,
    requests: Receiver<String>,
}

impl Server {
    /// Answers every request with `body`, stating that it has `length` bytes.
    fn start(status: u16, length: usize, body: Vec<u8>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, (log, requests)) = (format!("http://{}", listener.local_addr().unwrap()), channel());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                _ = log.send(lines.collect::<Vec<_>>().join("\n"));
                let head = format!("HTTP/1.1 {status} -\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
                _ = stream.write_all(&[head.as_bytes(), &body].concat());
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
    let (missing, server) = (Server::start(404, 0, Vec::new()), Server::holding(folder.read("binary/program")));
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
    let (folder, silent) = (with_fixtures(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}", silent.local_addr().unwrap());
    assert!(failure(merge_with(&folder, "--debuginfod", &url).env("DEBUGINFOD_TIMEOUT", "1")).contains("timeout"));
}

#[test]
fn a_proxy_serves_only_its_scheme_and_not_the_exempt_hosts() {
    let program = with_fixtures().read("binary/program");
    let (server, proxy) = (Server::holding(program), Server::start(403, 0, Vec::new()));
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
