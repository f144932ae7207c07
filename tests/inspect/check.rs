//! `check`.

use serde_json::json;

use crate::common::{Scratch, fixture};
use crate::{assert_has, gzip, printed, printed_json, scratch, tar, warnings, with_closed_pipe};

fn read_fixture(path: &str) -> Vec<u8> {
    std::fs::read(fixture(path)).unwrap()
}

/// What a check prints that finds a bad input.
fn findings(scratch: &Scratch, line: &str) -> String {
    String::from_utf8_lossy(&scratch.profweld(line).assert().code(1).get_output().stdout).into_owned()
}

#[test]
fn every_kind_of_profile_is_described() {
    let scratch = scratch();
    for (path, description) in [
        ("instr/ir-llvm13/1.profraw", "instr, raw version 7 (ir), read by LLVM 13\n"),
        ("instr/coverage-llvm16/1.profraw", "instr, raw version 8 (front-end), read by LLVM 14 to 17, build id "),
        ("instr/temporal/1.profraw", "instr, raw version 10 (ir temporal), read by LLVM 19 to 22, build id "),
        ("instr/ir-llvm19/expected.profdata", "instr, indexed version 12 (ir), read by LLVM 19 to 23, build id "),
        ("instr/mcdc/expected.proftext", "instr, text (front-end), read by LLVM 18 to 23\n"),
        ("memprof/run1.memprofraw", "memprof, raw version 5, read by LLVM 22 to 23, build ids "),
        ("memprof/garden.yaml", "memprof, yaml, read by LLVM 20 to 23\n"),
    ] {
        scratch.write("profile", read_fixture(path));
        assert_has(&printed(&scratch, "check profile"), &format!("profile: ok: {description}"));
    }
}

#[test]
fn bad_inputs_are_listed_among_the_good_in_input_order() {
    let scratch = scratch();
    let raw = read_fixture("instr/ir-llvm13/1.profraw");
    scratch.write("runs/1", &raw);
    scratch.write("runs/2", &raw[..raw.len() / 2]);
    scratch.write("runs/3", "");
    scratch.write("runs/4", gzip(&tar(&[("text", b"main\n1\n2\n5\nx\n"), ("raw", &raw)])));
    let listing = findings(&scratch, "check absent runs");
    let starts =
        ["absent: bad: ", "runs/1: ok: ", "runs/2: bad: offset ", "runs/3: ok: empty", "runs/4:text: bad: line 5: "];
    assert_eq!(listing.lines().count(), 6);
    listing.lines().zip(starts).for_each(|(line, start)| assert!(line.starts_with(start), "{listing}"));
    assert_has(&listing, "runs/4:raw: ok: instr, raw version 7");
    assert_has(&scratch.failure("check absent runs"), "3 of 6 inputs are bad");
}

#[test]
fn each_of_many_inputs_gets_its_own_result() {
    let scratch = scratch();
    let raw = read_fixture("instr/ir-llvm13/1.profraw");
    let text = scratch.read("marked.proftext");
    // The cut file has the skeleton of the whole one, which is remembered by then.
    let kinds = [(&raw[..], ": ok: instr, raw"), (&raw[..raw.len() - 8], ": bad: "), (&text[..], ": ok: instr, text")];
    (0..900).for_each(|index| _ = scratch.write(&format!("runs/{index:03}"), kinds[index % 3].0));
    let listing = findings(&scratch, "check -j 4 runs");
    assert_eq!(listing.lines().count(), 900);
    for (index, line) in listing.lines().enumerate() {
        assert_has(line, &format!("runs/{index:03}{}", kinds[index % 3].1));
    }
    assert_eq!(with_closed_pipe(&scratch, "check runs"), (Some(1), "error: 300 of 900 inputs are bad\n".into()));
}

#[test]
fn json_lists_every_input_and_the_totals() {
    let scratch = scratch();
    scratch.write("list", "old.profdata\nshort\n");
    scratch.write("short", "main\n1\n2\n5\n");
    scratch.failure("check --json -f list -o report");
    let mut report: serde_json::Value = serde_json::from_slice(&scratch.read("report")).unwrap();
    assert_has(report["inputs"][1]["reason"].take().as_str().unwrap(), "truncated");
    let sound = json!({
        "path": "old.profdata",
        "ok": true,
        "kind": "instr",
        "format": "indexed",
        "version": 13,
        "flags": ["ir", "context-sensitive"],
        "llvm_releases": {"first": 22, "last": 23},
        "build_ids": [],
        "warnings": [],
    });
    let bad = json!({"path": "short", "ok": false, "reason": null});
    assert_eq!(report, json!({"inputs": [sound, bad], "total": 2, "bad": 1}));
}

#[test]
fn a_lightweight_profile_is_checked_against_its_program_if_one_is_given() {
    let scratch = Scratch::new().with_copy_of("correlate");
    let alone = &printed_json(&scratch, "check --json binary/1.profraw")["inputs"][0];
    assert_eq!(alone["flags"], json!(["front-end", "counters-only"]));
    assert_has(alone["warnings"][0].as_str().unwrap(), "not checked against its program");
    assert!(!printed(&scratch, "check --binary-file=binary/program binary/1.profraw").contains("warning"));
    let listing = findings(&scratch, "check --binary-file=other-binary/program binary/1.profraw");
    assert_has(&listing, alone["build_ids"][0].as_str().unwrap());
}

#[test]
fn damage_to_the_heap_section_is_found() {
    let scratch = scratch();
    let mut bytes = read_fixture("memprof/expected/garden-v4.profdata");
    let section = u64::from_le_bytes(bytes[40..48].try_into().unwrap()) as usize;
    bytes[section + 8..section + 16].fill(0x7f);
    scratch.write("damaged", bytes);
    assert_has(&findings(&scratch, "check damaged"), "damaged: bad: ");
}

#[cfg(unix)]
#[test]
fn a_name_cannot_pass_for_a_line() {
    let scratch = scratch();
    scratch.write("runs/a\nb", "");
    assert_eq!(printed(&scratch, "check runs"), "runs/a\\nb: ok: empty\n");
    assert_eq!(printed_json(&scratch, "check --json runs")["inputs"][0]["path"], "runs/a\nb");
}

#[test]
fn nothing_to_check_is_an_error() {
    let scratch = scratch();
    std::fs::create_dir(scratch.path("runs")).unwrap();
    assert_has(&scratch.failure("check runs"), "no input files found");
    assert_has(&scratch.failure("check"), "no input files specified");
    assert_has(&scratch.failure("check old.profdata -o old.profdata"), "cannot be the same");
}

#[test]
fn every_command_agrees_about_dumps_that_clash() {
    let scratch = scratch();
    scratch.write("mixed", [read_fixture("instr/coverage/1.profraw"), read_fixture("instr/ir/1.profraw")].concat());
    scratch.failure("merge mixed -o merged");
    assert_has(&findings(&scratch, "check mixed"), "mixed: bad: ");
    for line in ["show mixed", "overlap mixed old.profdata", "order mixed", "top mixed"] {
        let messages = warnings(&scratch, line);
        ["warning: mixed", "front-end", "IR"].iter().for_each(|part| assert_has(&messages, part));
        assert!(!messages.contains("--allow"), "{messages}");
    }
}

#[test]
fn only_releases_that_read_every_dump_are_named() {
    let scratch = scratch();
    scratch.write("both", [read_fixture("instr/ir-llvm16/1.profraw"), read_fixture("instr/ir/1.profraw")].concat());
    assert_has(&printed(&scratch, "check both"), "read by no LLVM release");
}

#[test]
fn a_program_that_was_not_used_is_named() {
    let scratch = scratch().with_copy_of("correlate").with_copy_of("memprof");
    let programs = "--binary-file=binary/program --profiled-binary=orchard.debug";
    let messages = warnings(&scratch, &format!("check {programs} old.profdata"));
    assert_has(&messages, "binary/program: the program was not used, as no input is a lightweight profile from it");
    assert_has(&messages, "orchard.debug: the program was not used");
    assert_eq!(warnings(&scratch, &format!("check {programs} binary/1.profraw run1.memprofraw")), "");
}

#[test]
fn an_input_whose_program_is_missing_is_not_called_bad() {
    let scratch = scratch().with_copy_of("correlate");
    let line = "check --binary-file=other-binary/program binary/1.profraw old.profdata";
    assert_has(&findings(&scratch, line), "binary/1.profraw: unchecked: ");
    assert_has(&scratch.failure(line), "1 of 2 inputs could not be checked");
}
