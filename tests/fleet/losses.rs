//! The budget of bad inputs, the report, and the warnings.

use serde_json::{Value, json};

use crate::common::counts::{assert_says, profile};
use crate::common::{Scratch, fixture};
use crate::report;

#[test]
fn past_the_budget_nothing_is_written() {
    let folder = Scratch::with_counts();
    let inputs = "a bad a a bad a a a";
    for budget in ["0", "1", "0%", "24.9%", "1 --failure-mode=all", "1 --failure-mode=warn", "2 --failure-mode=any"] {
        let messages = folder.failure(&format!("merge {inputs} -o out --max-rejected {budget}"));
        assert_says(messages, "error: no profile can be merged: 2 of 8 inputs rejected");
        assert!(!folder.path("out").exists());
    }
    for budget in ["2", "25%", "100%"] {
        assert_eq!(folder.merge_with_messages(&format!("{inputs} --max-rejected {budget}")).0, "main=6");
    }
}

#[test]
fn the_report_accounts_for_every_input_and_finding() {
    let folder = Scratch::with_counts();
    folder.write("empty", "");
    folder.write("wider", "main\n7\n2\n0\n0\n");
    folder.write("huge", profile("spin", 1 << 63));
    let mut report = report(&folder, "a bad empty wider wider huge huge --failure-mode=all", 0);
    // The tests of editing check these.
    for field in ["counts", "operands", "largest_inputs", "llvm_version"] {
        report.as_object_mut().unwrap().remove(field).unwrap();
    }
    let output = folder.read("out");
    let expected = json!({
        "version": 1,
        "succeeded": true,
        "error": null,
        "kind": "instr",
        "inputs": {"total": 7, "merged": 5, "empty": 1, "rejected": 1},
        "rejected": [{"path": "bad", "reason": "line 7: truncated profile data: number of counters is missing"}],
        "conflicts": [{
            "function": "main",
            "path": "wider",
            "count": 2,
            "kind": "count-mismatch",
            "reason": "function basic block count change detected (counter mismatch): kept 1 count in 1 counter, dropped 0 counts in 2 counters",
        }],
        "overflows": [{"function": "spin", "path": "huge", "count": 1}],
        "build_ids": {},
        "output": {"path": "out", "size": output.len(), "crc32": crc32fast::hash(&output)},
    });
    assert_eq!(report, expected);
}

#[test]
fn the_report_counts_the_files_of_each_build() {
    let folder = Scratch::new().with_copy_of("correlate");
    let programs = "--binary-file binary/program --binary-file other-binary/program";
    let report = report(&folder, &format!("{programs} binary/1.profraw binary/2.profraw other-binary/1.profraw"), 0);
    let id =
        |build: &str| hex::encode(&std::fs::read(fixture(&format!("correlate/{build}/1.profraw"))).unwrap()[136..156]);
    assert_eq!(report["build_ids"], json!({id("binary"): 2, id("other-binary"): 1}));
}

#[test]
fn a_failure_has_a_report_too() {
    let folder = Scratch::with_counts();
    folder.write("wider", "main\n7\n2\n1\n1\n");
    folder.write("other-build", "main\n8\n1\n1\n");
    for (arguments, error, merged, conflicts) in [
        ("a wider bad", "no profile can be merged", 2, vec!["count-mismatch"]),
        ("a wider other-build --deny=hash-mismatch", "other-build", 3, vec!["count-mismatch", "hash-mismatch"]),
        ("a missing", "missing: ", 1, vec![]),
        ("-f missing", "missing: ", 0, vec![]),
    ] {
        let report = report(&folder, arguments, 1);
        assert_says(report["error"].as_str().unwrap(), error);
        assert_eq!((&report["succeeded"], &report["output"]), (&json!(false), &Value::Null));
        assert_eq!(report["inputs"]["merged"], merged);
        let kinds: Vec<_> = report["conflicts"].as_array().unwrap().iter().map(|found| &found["kind"]).collect();
        assert_eq!(kinds, conflicts);
    }
}

#[test]
fn names_in_the_report_stay_text() {
    let folder = Scratch::new();
    let name = "a\"}, \\ \u{1} é";
    folder.write("t", crate::tar([(name, "torn\n")]));
    assert_eq!(report(&folder, "t", 1)["rejected"][0]["path"], format!("t:{name}"));
}

#[test]
fn many_alike_warnings_print_as_a_few_and_a_count() {
    let folder = Scratch::with_counts();
    let functions = |counters: &str| (0..500).map(|number| format!("f{number}\n7\n{counters}\n")).collect::<String>();
    folder.write("narrow", functions("1\n7"));
    folder.write("wide", functions("2\n1\n1"));
    let arguments = format!("narrow wide wide wide {} --failure-mode=all", "bad ".repeat(300));
    let messages = folder.merge_with_messages(&arguments).1;
    assert!(messages.lines().count() < 30, "{messages}");
    for expected in ["and 290 more like: truncated", "and 490 more like: function basic block", "(3 times)"] {
        assert_says(&messages, expected);
    }
    let report = report(&folder, &arguments, 0);
    assert_eq!([&report["rejected"], &report["conflicts"]].map(|list| list.as_array().unwrap().len()), [300, 500]);
}
