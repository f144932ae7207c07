//! One merge: running it with both tools, and cutting it down when they disagree.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use crate::LLVM_PROFDATA;
use crate::common::Scratch;
use crate::compare::Promise;

const OUR_OUTPUT: &str = "profweld.out";
const LLVM_OUTPUT: &str = "llvm.out";

#[derive(Clone)]
pub struct Case {
    /// `--instr` or `--sample`, then the flags that the other choices of the case rely on.
    required: Vec<&'static str>,
    files: Vec<(String, Vec<u8>)>,
    /// Command lines by which profweld turns files into inputs of other formats.
    conversions: Vec<String>,
    inputs: Vec<String>,
    flags: Vec<String>,
    threads: u8,
    /// LLVM keeps only one heap profile for each of its threads.
    pub llvm_threads: u8,
    /// After how many bytes profweld goes to disk, if it is to do that early.
    pub spill_after: Option<u64>,
    pub promise: Promise,
}

impl Case {
    pub fn new(kind: &'static str, threads: u8) -> Self {
        let promise = Promise::Bytes;
        Self {
            required: vec![kind],
            files: vec![],
            conversions: vec![],
            inputs: vec![],
            flags: vec![],
            threads,
            llvm_threads: 1,
            spill_after: None,
            promise,
        }
    }

    pub fn flag(&mut self, flag: impl Into<String>) {
        self.flags.push(flag.into());
    }

    pub fn has_flag(&self, start: &str) -> bool {
        self.flags.iter().any(|flag| flag.starts_with(start))
    }

    pub fn require(&mut self, flag: &'static str) {
        self.required.push(flag);
    }

    /// A flag whose value is a file with this content.
    pub fn file_flag(&mut self, flag: &str, content: String) {
        let name = flag.trim_start_matches('-');
        self.files.push((name.to_owned(), content.into_bytes()));
        self.flag(format!("{flag}={name}"));
    }

    /// Adds an input. With a `conversion`, it is what `merge` makes of `content` under those flags.
    pub fn input(&mut self, content: Vec<u8>, conversion: Option<&str>, weight: u64) {
        let mut name = format!("input{}", self.inputs.len());
        self.files.push((name.clone(), content));
        if let Some(flags) = conversion {
            self.conversions.push(format!("merge {} {flags} {name} -o {name}.converted", self.required[0]));
            name += ".converted";
        }
        self.inputs.push(format!("--weighted-input={weight},{name}"));
    }

    /// Fails with a description of the smallest disagreement found, whose files are kept under `name`.
    pub fn check(self, name: &str) -> Result<(), String> {
        let scratch = Scratch::new();
        self.write_inputs(&scratch)
            .map_err(|fault| format!("{name}: {fault}\n  in {}", keep(&scratch, name).display()))?;
        if self.compare(&scratch).is_ok() {
            return Ok(());
        }
        let smallest = self.minimised(&scratch);
        let fault = smallest.compare(&scratch).err().unwrap_or_else(|| "the outcome varies between runs".to_owned());
        let command = smallest.command_line(smallest.threads, OUR_OUTPUT);
        Err(format!("{name}: {fault}\n  in {}\n  profweld {command}", keep(&scratch, name).display()))
    }

    fn write_inputs(&self, scratch: &Scratch) -> Result<(), String> {
        for (name, content) in &self.files {
            scratch.write(name, content);
        }
        for line in &self.conversions {
            let outcome = scratch.profweld(line).output().unwrap();
            if !outcome.status.success() {
                return Err(format!("`profweld {line}` {}", describe(&outcome)));
            }
        }
        Ok(())
    }

    fn command_line(&self, threads: u8, output: &str) -> String {
        let required = self.required.join(" ");
        let flags = self.flags.join(" ");
        let inputs = self.inputs.join(" ");
        format!("merge {required} -j {threads} {flags} {inputs} -o {output}")
    }

    fn compare(&self, scratch: &Scratch) -> Result<(), String> {
        let mut ours = scratch.profweld(&self.command_line(self.threads, OUR_OUTPUT));
        if let Some(bytes) = self.spill_after {
            ours.env("PROFWELD_SPILL_AFTER", bytes.to_string());
        }
        let ours = ours.arg("--exact=false").output().unwrap();
        let theirs = Command::new(LLVM_PROFDATA)
            .current_dir(scratch.root())
            .args(self.command_line(self.llvm_threads, LLVM_OUTPUT).split_whitespace())
            .output()
            .expect("LLVM is installed");
        match (ours.status.code(), theirs.status.code()) {
            (Some(0), Some(0)) => self.promise.check(scratch, OUR_OUTPUT, LLVM_OUTPUT),
            // The inputs are valid, so only a size limit can be beyond both tools.
            (Some(1), Some(1)) if describe(&theirs).contains("Too much profile data") => Ok(()),
            // LLVM drops functions in large steps, and can miss the few that fit.
            (Some(0), Some(1)) if describe(&theirs).contains("Too much profile data") && self.fits(scratch) => Ok(()),
            _ => Err(format!("profweld {}; LLVM {}", describe(&ours), describe(&theirs))),
        }
    }

    /// Whether the case has a size limit, and our output is within it.
    fn fits(&self, scratch: &Scratch) -> bool {
        let mut limits = self.flags.iter().filter_map(|flag| flag.strip_prefix("--output-size-limit=")?.parse().ok());
        limits.any(|limit| scratch.read(OUR_OUTPUT).len() <= limit)
    }

    /// Drops every flag and input that the disagreement does not need.
    fn minimised(mut self, scratch: &Scratch) -> Self {
        for index in (0..self.flags.len()).rev() {
            self.try_change(scratch, |case| drop(case.flags.remove(index)));
        }
        for index in (0..self.inputs.len()).rev() {
            if self.inputs.len() > 1 {
                self.try_change(scratch, |case| drop(case.inputs.remove(index)));
            }
        }
        self
    }

    fn try_change(&mut self, scratch: &Scratch, change: impl FnOnce(&mut Self)) {
        let mut smaller = self.clone();
        change(&mut smaller);
        if smaller.compare(scratch).is_err() {
            *self = smaller;
        }
    }
}

fn describe(outcome: &Output) -> String {
    format!("ended with {} and {:?}", outcome.status, String::from_utf8_lossy(&outcome.stderr))
}

/// Copies the files of a case to where they outlive the test.
fn keep(scratch: &Scratch, name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("differential").join(name);
    std::fs::create_dir_all(&folder).unwrap();
    for entry in std::fs::read_dir(scratch.root()).unwrap().map(Result::unwrap) {
        std::fs::copy(entry.path(), folder.join(entry.file_name())).unwrap();
    }
    folder
}
