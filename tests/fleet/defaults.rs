//! The defaults that keep counts from being lost or doubled, beside LLVM's results for the same inputs.

use crate::common::counts::{assert_says, profile};
use crate::common::{Scratch, fixture};

#[test]
#[cfg(unix)]
fn a_file_that_links_reach_twice_counts_once() {
    use std::os::unix::fs::symlink;

    let folder = Scratch::new();
    folder.write("runs/monday/a", profile("main", 1));
    folder.write("runs/tuesday/a", profile("main", 10));
    folder.write("elsewhere", profile("main", 100));
    symlink("tuesday", folder.path("runs/latest")).unwrap();
    symlink("monday/a", folder.path("runs/first")).unwrap();
    for name in ["runs/outside", "runs/outside-again"] {
        symlink("../elsewhere", folder.path(name)).unwrap();
    }
    let (counts, messages) = folder.merge_with_messages("runs");
    assert_eq!(counts, "main=111");
    assert_says(messages, "links lead to 3 files again");
    assert_eq!(folder.merge("runs --exact=false"), "main=222");
    assert_eq!(folder.merge("runs/latest runs/tuesday"), "main=20", "what is named twice counts twice");
    assert_eq!(folder.merge("runs --include=first"), "main=1", "the file is taken by no other path");
}

#[test]
fn inputs_without_counts_do_not_replace_an_output_that_has_some() {
    let folder = Scratch::with_counts();
    folder.write("killed/1.profraw", "");
    folder.write("killed/2.profraw", "");
    for format in ["--binary", "--text"] {
        folder.profweld(&format!("merge a {format} -o out")).assert().success();
        let good = folder.read("out");
        assert_says(folder.failure(&format!("merge killed {format} -o out")), "out: no input holds any counts");
        assert_eq!(folder.read("out"), good);
    }
    for arguments in ["killed -o new", "killed -o new", "a --function=nothing -o out"] {
        folder.profweld(&format!("merge {arguments}")).assert().success();
    }
    folder.profweld("merge a -o out").assert().success();
    folder.profweld("merge killed -o out").env("PROFWELD_EXACT", "0").assert().success();
    assert_eq!(folder.read("out"), folder.read("new"));
}

#[test]
fn the_flag_for_llvms_results_comes_before_the_variable() {
    let folder = Scratch::with_counts();
    folder.write("wider", "main\n7\n2\n50\n50\n");
    let kept = |flag: &str, variable: &str| {
        let mut command = folder.profweld(&format!("merge a wider --text {flag}"));
        String::from_utf8(command.env("PROFWELD_EXACT", variable).unwrap().stderr).unwrap()
    };
    assert_says(kept("", "0"), "kept 1 count in");
    assert_says(kept("--exact", "0"), "kept 100 counts in");
    assert_says(kept("--exact=false", "1"), "kept 1 count in");
    let refusal = folder.profweld("merge a --text").env("PROFWELD_EXACT", "maybe").assert().code(1);
    assert_says(&refusal.get_output().stderr, "PROFWELD_EXACT");
}

#[test]
fn the_report_names_the_release_that_the_inputs_chose() {
    let folder = Scratch::with_counts();
    folder.write("raw", std::fs::read(fixture("instr/ir-llvm19/1.profraw")).unwrap());
    for (arguments, release) in [("raw", Some(19)), ("raw --lossless", Some(19)), ("raw --text", None), ("a", None)] {
        assert_eq!(crate::report(&folder, arguments, 0)["llvm_version"].as_u64(), release, "{arguments}");
    }
}

#[test]
fn a_file_of_another_tool_is_called_what_it_is() {
    let folder = Scratch::new();
    folder.write("a.gcda", b"adcg*22B\x12\x34\x56\x78\0\0\0\xa1");
    folder.write("lcov.info", "TN:\nSF:a.c\nDA:1,1\nend_of_record\n");
    for command in ["merge -o out", "merge --sample -o out", "show", "top"] {
        assert_says(folder.failure(&format!("{command} a.gcda")), "GCC profile");
        assert_says(folder.failure(&format!("{command} lcov.info")), "lcov tracefile");
    }
}

#[test]
fn sizes_are_taken_as_people_write_them() {
    let folder = Scratch::with_counts();
    for size in ["1.5G", "512Mi", "512MiB", "64m", "100000000"] {
        assert_eq!(folder.merge(&format!("a --max-memory={size}")), "main=1", "{size}");
    }
    assert_says(folder.failure("merge a --max-memory=0.5Mi -o out"), "the limit is 524288 bytes");
}
