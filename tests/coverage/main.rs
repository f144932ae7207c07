//! `profweld cov`. There are two sets of fixtures:
//!
//! - `coverage`, from `scripts/fixtures/coverage.sh`, has llvm-cov's outputs, which `--exact=false` must give. They have
//!   the paths of Unix.
//! - `true-coverage`, from `scripts/fixtures/true-coverage.sh`, has programs whose comments say what really ran.
#![cfg(unix)]

#[path = "../common/browser.rs"]
mod browser;
#[path = "../common/mod.rs"]
mod common;
#[path = "../common/lcov.rs"]
mod lcov;

mod browsing;
mod changes;
mod cobertura;
mod damage;
mod faults;
mod folders;
mod forge;
mod gates;
mod golden;
mod html;
mod inputs;
mod mappings;
mod names;
mod paths;
mod since;
mod source_text;
mod summaries;
mod tracefiles;
mod truth;

use common::Scratch;

/// The objects of the main fixture, its profile, and where its sources are.
const ORDERS: &str = "-instr-profile=orders.profdata -path-equivalence=/project,. orders.o -object tax.o";

/// The programs of the true coverage fixture, and their profiles.
const PROGRAMS: &str = "-instr-profile=profiles build/lines -object build/fast -object build/slow -object build/idle";

/// The same by their folder, which has one more.
const BUILD: &str = "build -instr-profile=profiles";

fn fixtures() -> Scratch {
    copy_of("coverage")
}

fn true_fixtures() -> Scratch {
    copy_of("true-coverage")
}

/// A copy of some fixtures, in which no file is newer than another.
fn copy_of(area: &str) -> Scratch {
    let scratch = Scratch::new().with_copy_of(area);
    make_equally_old(&scratch);
    scratch
}

fn make_equally_old(scratch: &Scratch) {
    let time = std::time::UNIX_EPOCH + std::time::Duration::from_secs(1_700_000_000);
    let entries = walkdir::WalkDir::new(scratch.root()).into_iter().map(Result::unwrap);
    for file in entries.filter(|entry| entry.file_type().is_file()) {
        std::fs::File::open(file.path()).unwrap().set_modified(time).unwrap();
    }
}

/// What a command printed.
struct Printed {
    out: String,
    messages: String,
}

/// Runs `profweld cov`, which must succeed.
#[track_caller]
fn cov(scratch: &Scratch, line: &str) -> Printed {
    let result = scratch.profweld(&format!("cov {line}")).assert().success();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Printed { out: text(&result.get_output().stdout), messages: text(&result.get_output().stderr) }
}

/// The same by the rules of llvm-cov.
#[track_caller]
fn cov_as_llvm(scratch: &Scratch, line: &str) -> Printed {
    cov(scratch, &format!("{line} --exact=false"))
}

fn json_of(printed: &Printed) -> serde_json::Value {
    serde_json::from_str::<serde_json::Value>(&printed.out).unwrap()["data"][0].take()
}

fn text_of(scratch: &Scratch, file: &str) -> String {
    String::from_utf8(scratch.read(file)).unwrap()
}

fn expected(name: &str) -> String {
    std::fs::read_to_string(common::fixture("coverage/expected").join(name)).unwrap()
}

/// What follows `prefix` on the lines that start with it.
fn fields<'a>(text: &'a str, prefix: &str) -> Vec<&'a str> {
    text.lines().filter_map(|line| line.strip_prefix(prefix)).collect()
}
