//! `profweld collect`: each file of a spool counts exactly once.

#[path = "../common/mod.rs"]
mod common;

mod crashes;
mod draining;
mod folders;
mod forgetting;
mod kept;
mod kinds;
mod library;
mod monitoring;
mod outputs;
mod paths;
mod periods;
mod rejecting;
mod releases;
mod retries;
mod routes;
mod state;
#[cfg(target_os = "linux")]
mod steps;
#[cfg(unix)]
mod watching;
#[cfg(unix)]
mod writers;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use common::Scratch;
use common::counts::assert_says;

const COLLECT: &str = "collect spool --state state -o out --settle 0";
const NOT_A_PROFILE: &[u8] = b"\xff\x00 not a profile";

/// The tests of periods count in these, so that one hardly ever ends while a test runs.
const PERIOD: &str = "--period=100d";
const PERIOD_LENGTH: Duration = Duration::from_secs(100 * 86_400);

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

fn status(site: &Scratch) -> serde_json::Value {
    let printed = site.profweld("collect --state state --status --json").assert().success();
    serde_json::from_slice(&printed.get_output().stdout).unwrap()
}

/// The files of all segments, by route and with the oldest first.
fn segments(site: &Scratch) -> Vec<PathBuf> {
    let list = |value: &serde_json::Value| value.as_array().unwrap().clone();
    let periods = list(&status(site)["routes"]).into_iter().flat_map(|route| list(&route["periods"]));
    let names = periods.flat_map(|period| list(&period["files"]));
    names.map(|name| site.path("state").join(name.as_str().unwrap())).collect()
}

/// Puts a file into the spool in one step, as a careful producer does.
fn deliver(site: &Scratch, name: &str, content: impl AsRef<[u8]>) {
    fs::rename(site.write("delivery", content), site.path("spool").join(name)).unwrap();
}

/// The same for a file that was written so many periods ago, into a folder that may be new.
fn deliver_aged(site: &Scratch, name: &str, content: impl AsRef<[u8]>, periods: u32) {
    let target = site.path("spool").join(name);
    fs::create_dir_all(target.parent().unwrap()).unwrap();
    set_age(site.write("delivery", content), PERIOD_LENGTH * periods);
    fs::rename(site.path("delivery"), target).unwrap();
}

/// Copies a file into the spool with its date, as a mirror does.
fn mirror(site: &Scratch, original: &Path, name: &str) {
    let copy = site.write(&format!("spool/{name}"), fs::read(original).unwrap());
    let date = original.metadata().unwrap().modified().unwrap();
    fs::File::options().write(true).open(copy).unwrap().set_modified(date).unwrap();
}

/// A file that was uploaded an hour ago to a bucket, from which [`mirror`] can bring it.
fn upload(site: &Scratch, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = site.write(&format!("bucket/{name}"), content);
    set_age(&path, Duration::from_secs(3600));
    path
}

/// Only Unix can do this to a folder too.
fn set_age(path: impl AsRef<Path>, age: Duration) {
    let file = fs::File::options().read(true).write(cfg!(windows)).open(path).unwrap();
    file.set_modified(SystemTime::now() - age).unwrap();
}

/// A raw profile of a real program, which has a build id.
fn raw(mode: &str, run: u32) -> Vec<u8> {
    fs::read(common::fixture(&format!("instr/{mode}/{run}.profraw"))).unwrap()
}

fn archive(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, name, *content).unwrap();
    }
    archive.into_inner().unwrap()
}

fn reason(site: &Scratch, name: &str) -> String {
    String::from_utf8(site.read(&format!("state/rejected/{name}.reason"))).unwrap()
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
        let mut command = Command::new(common::program());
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
