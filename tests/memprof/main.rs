//! Heap profiles: reading, symbolizing, merging, writing and showing them.

#[path = "../common/mod.rs"]
mod common;

mod damage;
mod encodings;
mod generated;
mod library;
mod live;
mod memory;
mod merging;
mod raw;
mod weights;
mod yaml;

use std::fmt::Write;

use common::{Scratch, fixture};
use profweld::binary::{Binaries, Sources};
use profweld::{Output, instr, memprof};

const LOSSLESS: &str = "--memprof-version=4 --memprof-full-schema";

/// A folder with a copy of every fixture; those that LLVM wrote are under `expected/`.
fn with_fixtures() -> Scratch {
    Scratch::new().with_copy_of("memprof")
}

fn read_fixture(name: &str) -> Vec<u8> {
    std::fs::read(fixture("memprof").join(name)).unwrap()
}

/// Merges into `out`, and returns it with the warnings.
///
/// The expected files are LLVM 22's, which writes its own versions whatever release made the inputs.
fn merge(folder: &Scratch, arguments: &str) -> (Vec<u8>, String) {
    merge_by_default(folder, &format!("--exact=false {arguments}"))
}

/// The same with the rules that users get.
fn merge_by_default(folder: &Scratch, arguments: &str) -> (Vec<u8>, String) {
    let result = folder.profweld(&format!("merge {arguments} -o out")).assert().success();
    (folder.read("out"), String::from_utf8_lossy(&result.get_output().stderr).into_owned())
}

fn show(folder: &Scratch, arguments: &str) -> String {
    let result = folder.profweld(&format!("show --memory {arguments}")).assert().success();
    String::from_utf8(result.get_output().stdout.clone()).unwrap()
}

/// A merger that knows the program of the raw fixtures.
fn merger() -> instr::Merger {
    let mut sources = Sources::default();
    sources.profiled_binaries.push(fixture("memprof/orchard.debug"));
    let mut options = instr::MergeOptions::default();
    options.binaries = Binaries::open(&sources).unwrap();
    instr::Merger::new(options)
}

fn written(merger: instr::Merger, heap: memprof::WriteOptions) -> Vec<u8> {
    let mut options = instr::WriteOptions::default();
    let mut bytes = Vec::new();
    options.memprof = heap;
    merger.finish().unwrap().write(Output::stream(&mut bytes), &options).unwrap();
    bytes
}

/// YAML whose functions, frames and callers overlap with those of other seeds.
fn random_yaml(seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let frames = |random: &mut fastrand::Rng| {
        let frame = |_| {
            let function = random.u8(..3);
            let line = random.u8(..2);
            let inline = random.u8(..4) == 0;
            format!("{{ Function: f{function}, LineOffset: {line}, Column: 1, IsInlineFrame: {inline} }}")
        };
        (0..seed % 3 + 2).map(frame).skip((seed % 2) as usize).collect::<Vec<_>>().join(", ")
    };
    let mut functions: Vec<u32> = (0..[3, 30, 120][random.usize(..3)]).collect();
    random.shuffle(&mut functions);
    let mut yaml = "---\nHeapProfileRecords:\n".to_owned();
    for function in functions {
        let mut allocations = Vec::new();
        for _ in 0..random.u8(..3) {
            let block = format!("AllocCount: {}, TotalSize: {}, MaxSize: 9", random.u8(1..), random.u32(..));
            allocations.push(format!("{{ Callstack: [{}], MemInfoBlock: {{ {block} }} }}", frames(&mut random)));
        }
        let call = |random: &mut fastrand::Rng| {
            let callee = random.u8(..4);
            format!("{{ Frames: [{}], CalleeGuids: [ f{callee} ] }}", frames(random))
        };
        let calls: Vec<_> = (0..random.u8(..4)).map(|_| call(&mut random)).collect();
        let allocations = allocations.join(", ");
        let calls = calls.join(", ");
        writeln!(yaml, "  - GUID: f{function}\n    AllocSites: [{allocations}]\n    CallSites: [{calls}]").unwrap();
    }
    yaml
}
