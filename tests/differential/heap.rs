//! Random merges of heap profiles in YAML.

use std::fmt::Write;

use fastrand::Rng;

use crate::case::Case;
use crate::random::Choices;

const NARROW_FIELDS: [&str; 5] = ["AllocCount", "MinSize", "MaxLifetime", "NumMigratedCpu", "MaxAccessDensity"];
const WIDE_FIELDS: [&str; 5] =
    ["TotalSize", "TotalLifetime", "TotalLifetimeAccessDensity", "MaxAccessCount", "DataTypeId"];

/// What all runs of a program share.
struct HeapProgram {
    stacks: Vec<String>,
    /// The name of each function, its calls, and the most sites that a run gives it.
    functions: Vec<(String, String, usize)>,
}

pub fn case(rng: &mut Rng) -> Case {
    let mut case = Case::new("--instr", rng.u8(1..4));
    if rng.bool() {
        case.spill_after = Some(rng.pick(&[1, 300, 5_000, 100_000]));
    }
    let program = HeapProgram::random(rng);
    let version = rng.u8(2..=4);
    case.input(program.run(rng), None, 1);
    if rng.one_in(3) {
        case.llvm_threads = 2;
        case.input(program.run(rng), None, rng.u64(1..3));
    } else if rng.one_in(3) {
        case.require("--memprof-random-hotness");
        case.require(rng.pick(&["--memprof-random-hotness-seed=1", "--memprof-random-hotness-seed=77"]));
    } else if rng.one_in(3) {
        case.input(format!(":ir\nmain\n7\n1\n{}\n", rng.count(40)).into_bytes(), None, 1);
    }
    // For several inputs, the tables of version 2 and the summary of version 4 go by ids here, and not by first use.
    case.flag(format!("--memprof-version={}", if case.llvm_threads > 1 { 3 } else { version }));
    if rng.bool() {
        case.flag("--memprof-full-schema");
    }
    case
}

impl HeapProgram {
    fn random(rng: &mut Rng) -> Self {
        let size = if rng.one_in(6) { rng.usize(40..200) } else { rng.usize(1..12) };
        let mut stacks: Vec<String> = Vec::new();
        for _ in 0..rng.usize(1..4 * size + 2) {
            let function = rng.usize(..size);
            let line = rng.u8(..3);
            let is_inline = rng.one_in(4);
            let frame =
                format!("{{ Function: f{function}, LineOffset: {line}, Column: 1, IsInlineFrame: {is_inline} }}");
            let stack =
                if stacks.is_empty() || rng.one_in(5) { frame } else { format!("{frame}, {}", rng.pick(&stacks)) };
            stacks.push(stack);
        }
        stacks.sort();
        stacks.dedup();
        let mut functions = Vec::new();
        for function in 0..size {
            let mut calls = Vec::new();
            for stack in rng.some_of(&stacks, 3) {
                calls.push(format!(
                    "{{ Frames: [{stack}], CalleeGuids: [{}] }}",
                    rng.some_of(&["f0", "g"], 2).join(", ")
                ));
            }
            functions.push((format!("f{function}"), calls.join(", "), if rng.one_in(20) { 100 } else { 3 }));
        }
        rng.shuffle(&mut functions);
        Self { stacks, functions }
    }

    fn run(&self, rng: &mut Rng) -> Vec<u8> {
        let mut yaml = "---\nHeapProfileRecords:\n".to_owned();
        for (name, calls, most_sites) in &self.functions {
            let sites: Vec<_> = (0..rng.usize(..=*most_sites)).map(|_| self.site(rng)).collect();
            let sites = sites.join(", ");
            writeln!(yaml, "  - GUID: {name}\n    AllocSites: [{sites}]\n    CallSites: [{calls}]").unwrap();
        }
        yaml.into_bytes()
    }

    fn site(&self, rng: &mut Rng) -> String {
        let mut fields = Vec::new();
        for (names, bits) in [(NARROW_FIELDS, 32), (WIDE_FIELDS, 64)] {
            for name in rng.some_of(&names, names.len()) {
                fields.push(format!("{name}: {}", rng.count(bits)));
            }
        }
        format!("{{ Callstack: [{}], MemInfoBlock: {{ {} }} }}", rng.pick(&self.stacks), fields.join(", "))
    }
}
