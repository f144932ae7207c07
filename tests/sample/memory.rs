//! Results and inputs that do not fit within the memory limit.

use std::fmt::Write;

use fastrand::Rng;
use profweld::sample::{MergeOptions, Merger};
use profweld::{ErrorKind, Fault, Memory, MergeRules, Remedy};

use crate::common::Scratch;
use crate::{extensible, merge, try_merge_into};

const NAMES: u32 = 60;

/// A body in which some checksums differ from those of other inputs, and some counts are close to overflowing.
fn push_body(text: &mut String, rng: &mut Rng, depth: usize) {
    let indent = " ".repeat(depth);
    for offset in 1..rng.u32(2..5) {
        let count = if rng.u32(..300) == 0 { u64::MAX / 3 } else { rng.u64(..1 << 17) };
        write!(text, "{indent}{offset}: {count}").unwrap();
        for target in rng.u32(..4)..2 {
            write!(text, " f{}:{}", (offset * 7 + target * 13 + rng.u32(..2)) % NAMES, rng.u32(..9)).unwrap();
        }
        text.push('\n');
    }
    for callee in (0..3).filter(|_| depth < 3).skip(rng.usize(1..4)) {
        writeln!(text, "{indent}7: f{callee}:{}", rng.u32(..99)).unwrap();
        push_body(text, rng, depth + 1);
    }
    let checksum = if rng.u32(..8) == 0 { rng.u32(u32::from(depth == 1)..4) } else { 1 };
    writeln!(text, "{indent}!CFGChecksum: {checksum}\n{indent}!Attributes: {}", 2 * rng.u32(..2)).unwrap();
}

fn random_text(rng: &mut Rng, has_contexts: bool) -> String {
    let mut text = String::new();
    for _ in 0..40 {
        let name = format!("f{}", rng.u32(..NAMES / 2));
        if has_contexts {
            let callers: String =
                (0..rng.u32(..3)).map(|_| format!("f{}:{} @ ", rng.u32(..3), rng.u32(1..3))).collect();
            write!(text, "[{callers}{name}]").unwrap();
        } else {
            text += &name;
        }
        writeln!(text, ":{}:{}", rng.u32(..999), rng.u32(..9)).unwrap();
        push_body(&mut text, rng, 1);
    }
    text
}

/// The folder `in` has text and binary inputs, one of them with symbols. The file `hashed` has only MD5s.
fn folder_of_inputs(has_contexts: bool) -> Scratch {
    let scratch = Scratch::new();
    let rng = &mut Rng::with_seed(1);
    for number in 0..8 {
        scratch.write(&format!("in/{number}"), random_text(rng, has_contexts));
    }
    scratch.write("symbols", "idle\nf3\nunused\n");
    scratch.write("renames", "f1 f2\nf20 f21\n");
    for conversion in
        ["in/1 -o in/1 --prof-sym-list=symbols", "in/2 -o in/2 --compress-all-sections", "in/3 -o hashed --use-md5"]
    {
        scratch.profweld(&format!("merge {conversion}")).assert().success();
    }
    scratch
}

/// The output, the messages and the report, which has no timings.
fn results(scratch: &Scratch, flags: &str, threads: u8, spill_after: Option<u64>) -> (Vec<u8>, String, Vec<u8>) {
    let mut command = scratch.profweld(&format!("merge in {flags} -j {threads} -o out --report=report"));
    command
        .env_remove("PROFWELD_SPILL_AFTER")
        .envs(spill_after.map(|bytes| ("PROFWELD_SPILL_AFTER", bytes.to_string())));
    let messages = String::from_utf8(command.assert().success().get_output().stderr.clone()).unwrap();
    (scratch.read("out"), messages, scratch.read("report"))
}

/// Each set of flags meets one limit that stores every input, and one that only the table outgrows.
fn assert_spilling_changes_nothing(has_contexts: bool, all_flags: &[&str]) {
    let scratch = folder_of_inputs(has_contexts);
    for (flags, limits) in all_flags.iter().zip([[500, 150_000], [8000, 400_000]].into_iter().cycle()) {
        let whole = results(&scratch, flags, 1, None);
        assert!(whole.1.contains("Function hash mismatch"), "{}", whole.1);
        for spill_after in limits {
            let spilled = results(&scratch, flags, 3, Some(spill_after));
            assert_eq!(spilled.1, whole.1, "{flags} at {spill_after}");
            assert!(spilled == whole, "{flags} at {spill_after}");
        }
    }
}

#[test]
fn spilling_changes_no_byte_warning_or_report() {
    assert_spilling_changes_nothing(
        false,
        &[
            "--weighted-input=3,in/0 --weighted-input=0.3,in/4 --split-layout",
            "hashed --text --remapping-file=renames --no-function=f7",
            "hashed --exact=false --compress-all-sections --md5-prof-sym-list --output-size-limit=2500",
            "--convert-sample-profile-layout=flat --subtract=in/5 --keep-hottest=20",
        ],
    );
}

#[test]
fn neither_does_it_with_contexts() {
    assert_spilling_changes_nothing(
        true,
        &[
            "hashed --weighted-input=0.7,in/4 --output-size-limit=6000",
            "--sample-merge-cold-context --sample-trim-cold-context --profile-summary-cold-count=400 --llvm-version=13",
            "--convert-sample-profile-layout=nest --generate-merged-base-profiles --text",
        ],
    );
}

fn merger_within(bytes: u64) -> Merger {
    let mut memory = Memory::default();
    memory.max_bytes = Some(bytes);
    Merger::with_rules(MergeOptions::default(), MergeRules::default(), &memory)
}

#[test]
fn names_that_outgrow_the_limit_go_to_disk_and_snapshots_go_on() {
    let inputs = Vec::from_iter((0..300).map(|number| format!("{}{number}:1:0\n", "long".repeat(5000))));
    let mut merger = merger_within(16 << 20);
    for (number, input) in inputs.iter().enumerate() {
        merger.add_bytes("input", input.as_bytes(), 1).unwrap();
        if number == 250 {
            assert_eq!(merger.snapshot().unwrap().functions().len(), 251);
        }
    }
    assert!(extensible(&merger.finish().unwrap()) == extensible(&merge(&inputs)));
}

#[test]
fn a_function_that_cannot_fit_blames_no_input_and_names_a_limit_that_is_enough() {
    let targets = String::from_iter((0..60_000).map(|number| format!(" {number}: 1 f:1\n")));
    let text = format!("main:1:0\n{targets}").into_bytes();
    for input in [extensible(&merge(&[&text])), text] {
        let error = try_merge_into(merger_within(16 << 20), &[&input]).unwrap_err();
        assert_eq!(
            (error.kind(), error.fault(), error.remedy()),
            (ErrorKind::OutOfMemory, Fault::System, Some(Remedy::RaiseMemoryLimit))
        );
        let named: u64 = error.message().split(' ').find_map(|word| word.parse().ok()).unwrap();
        extensible(&try_merge_into(merger_within(named << 20), &[&input]).unwrap());
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs GNU time, and makes a result of 50 MB"]
fn the_peak_stays_within_the_limit() {
    let scratch = Scratch::new();
    let name = |number: u32| format!("_ZN7service{:060}Ev", number % 200_000);
    let function = |number| {
        let lines = (1..6).map(|offset| format!(" {offset}: {number} {}:3\n", name(number * offset)));
        format!("{}:{number}:1\n{}", name(number), String::from_iter(lines))
    };
    scratch.write("text", String::from_iter((0..200_000).map(function)));
    scratch.profweld("merge text -o binary").assert().success();
    let peak_of = |arguments: &str| -> usize {
        scratch.run("time", &format!("-f %M -o peak {} merge {arguments} -o out", crate::common::program()));
        String::from_utf8(scratch.read("peak")).unwrap().trim().parse().unwrap()
    };
    // The limit allows for the pages of an optimised program. A debug build has three times as many, and reaches more of
    // them in a large merge.
    scratch.write("tiny", "main:1:1\n");
    let is_debug_build = cfg!(debug_assertions) && std::env::var_os("PROFWELD_UNDER_TEST").is_none();
    let debug_pages = if is_debug_build { peak_of("tiny").saturating_sub(8 << 10) } else { 0 };
    for arguments in ["text -j 1", "binary -j 8"] {
        let peak = peak_of(&format!("{arguments} --max-memory=32M")) - debug_pages;
        assert!(peak <= 32 << 10, "{peak} KiB for {arguments}");
        assert!(scratch.read("out") == scratch.read("binary"));
    }
}
