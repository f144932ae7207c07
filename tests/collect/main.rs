//! `profweld collect`: each file of a spool counts exactly once.

#[path = "../common/mod.rs"]
mod common;

mod crashes;
mod draining;
mod kinds;
mod rejecting;
mod state;
#[cfg(unix)]
mod watching;
#[cfg(unix)]
mod writers;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use common::Scratch;

const COLLECT: &str = "collect spool --state state -o out --settle 0";
const NOT_A_PROFILE: &[u8] = b"\xff\x00 not a profile";

/// A folder with an empty spool in it.
fn site() -> Scratch {
    let site = Scratch::new();
    fs::create_dir(site.path("spool")).unwrap();
    site
}

/// An IR profile of one function with one counter, as text.
fn profile(function: &str, count: u64) -> String {
    format!(":ir\n{function}\n1\n1\n{count}\n")
}

/// Drains the spool, and returns the messages.
fn collect(site: &Scratch, flags: &str) -> String {
    messages(site.profweld(&format!("{COLLECT} {flags}")).assert().success())
}

/// The messages of a collector that fails.
fn refusal(site: &Scratch, flags: &str) -> String {
    messages(site.profweld(&format!("{COLLECT} {flags}")).assert().code(1))
}

fn messages(run: assert_cmd::assert::Assert) -> String {
    String::from_utf8_lossy(&run.get_output().stderr).into_owned()
}

fn merged(site: &Scratch, line: &str) -> Vec<u8> {
    site.profweld(&format!("merge {line}")).assert().success().get_output().stdout.clone()
}

/// Each function of a profile with its first count, as `name=count`.
fn counts(site: &Scratch, file: &str) -> String {
    common::counts::counts(&merged(site, &format!("--text {file}")))
}

/// The sorted names in a folder, hidden ones too.
fn listing(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    names
}

fn manifest(site: &Scratch) -> serde_json::Value {
    serde_json::from_slice::<serde_json::Value>(&site.read("state/manifest.json")).unwrap()["state"].take()
}

fn running_result(site: &Scratch) -> PathBuf {
    site.path("state").join(manifest(site)["result"]["file"].as_str().unwrap())
}

/// Puts a file into the spool in one step, as a careful producer does.
fn deliver(site: &Scratch, name: &str, content: impl AsRef<[u8]>) {
    fs::rename(site.write("delivery", content), site.path("spool").join(name)).unwrap();
}

fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_micros(200));
    }
}

/// A collector in the background, which is killed when it is dropped.
struct Running(Child);

impl Running {
    fn start(site: &Scratch, flags: &str) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_profweld"));
        command.current_dir(site.root()).args(COLLECT.split(' ')).args(flags.split_whitespace());
        Self(command.env_remove("PROFWELD_LLVM_VERSION").stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
