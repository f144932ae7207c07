//! `top`, `diff`, `stale`, `blame`, `html` and the exports.

#[cfg(unix)]
#[path = "../common/browser.rs"]
mod browser;
#[path = "../common/mod.rs"]
mod common;
#[path = "../common/printed.rs"]
mod printed;

mod blame;
#[cfg(unix)]
mod browsing;
mod diff;
mod export;
mod page;
mod stale;
mod top;

use common::Scratch;
use printed::{assert_has, printed, printed_json, warnings};
use serde_json::Value;

/// `lex` is inlined into `parse` and also stands alone, and `peek` is only ever inlined.
const INLINED: &str = "\
parse:1000:1\n 1: 100\n 2: lex:500\n  1: 100\n  2: peek:400\n   1: 400\n 3: lex:100\n  1: 100\n\
lex:250:5\n 1: 250\n";

const CONTEXTS: &str = "[main]:10:1\n 1: 10\n[main:1 @ serve]:60:1\n 1: 60\n[timer:2 @ serve]:30:1\n 1: 30\n";

/// A folder with the fixtures of these commands and of heap profiles, and two sample profiles.
fn scratch() -> Scratch {
    let scratch = Scratch::new().with_copy_of("explain").with_copy_of("memprof");
    scratch.write("inlined", INLINED);
    scratch.write("contexts", CONTEXTS);
    scratch
}

/// A text profile of IR counters, from the name, hash and counters of each function.
fn counters(functions: &[(&str, u64, &[u64])]) -> String {
    let record = |(name, hash, counts): &(&str, u64, &[u64])| {
        format!(
            "{name}\n{hash}\n{}\n{}",
            counts.len(),
            String::from_iter(counts.iter().map(|count| format!("{count}\n")))
        )
    };
    format!(":ir\n{}", String::from_iter(functions.iter().map(record)))
}

/// The given fields of each row of a JSON list, as words.
fn rows(list: &Value, fields: &[&str]) -> Vec<String> {
    let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let row = |row: &Value| Vec::from_iter(fields.iter().map(|&field| word(&row[field]))).join(" ");
    list.as_array().unwrap().iter().map(row).collect()
}
