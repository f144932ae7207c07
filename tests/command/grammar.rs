//! LLVM's spellings of options, and response files.

use crate::common::Scratch;
use crate::common::counts::{assert_says, counts, profile};
use crate::stdout;

#[test]
fn a_name_takes_one_dash_or_two_and_a_value_either_way() {
    let folder = Scratch::with_counts();
    for output in ["-o out", "-o=out", "--o out", "-output out", "-output=out", "--output out", "-o other -o out"] {
        folder.write("out", "");
        folder.profweld(&format!("merge a {output} -text b")).assert().success().stdout("").stderr("");
        assert_eq!(counts(&folder.read("out")), "main=11", "{output}");
    }
    assert!(!folder.path("other").exists());
}

#[test]
fn a_one_letter_option_takes_an_attached_value() {
    let folder = Scratch::with_counts();
    folder.write("list.txt", "a\nb\n");
    for output in ["out.text", "./out", "1=2"] {
        folder.profweld(&format!("merge -j2 -flist.txt -text -o{output}")).assert().success();
        assert_eq!(counts(&folder.read(output)), "main=11", "{output}");
    }
    assert_eq!(stdout(&folder, "top -n1 a"), stdout(&folder, "top -n 1 a"));
}

#[test]
fn booleans_take_a_value_after_an_equals_sign() {
    let folder = Scratch::with_counts();
    for on in ["-sparse", "--sparse", "-sparse=", "-sparse=true", "-sparse=TRUE", "-sparse=1", "-sparse=0 -sparse"] {
        assert_eq!(folder.merge(&format!("{on} a idle")), "main=1", "{on}");
    }
    for off in ["-sparse=false", "-sparse=False", "--sparse=0", "-sparse -sparse=0"] {
        assert_eq!(folder.merge(&format!("{off} a idle")), "idle=0 main=1", "{off}");
    }
    assert_says(folder.failure("merge a -sparse=yes"), "'yes' is not a boolean");
    assert_says(folder.failure("merge a -sparse true"), "true: No such file");
}

#[test]
fn the_last_selector_wins_and_takes_no_value() {
    let folder = Scratch::with_counts();
    assert_eq!(folder.merge("--binary --sample --gcc --instr --text a"), "main=1");
    for format in ["--binary", "--extbinary"] {
        assert_eq!(stdout(&folder, &format!("merge --text {format} a")), stdout(&folder, "merge a"));
    }
    assert_says(folder.failure("merge a --text=true"), "does not allow a value");
}

#[test]
fn numbers_take_any_base_but_weights_are_decimal() {
    let folder = Scratch::with_counts();
    for threads in ["-j 0", "-j=1", "-j 0x2", "--num-threads 0b11", "-num-threads=010", "-j 100000"] {
        assert_eq!(folder.merge(&format!("{threads} --weighted-input=010,a")), "main=10");
    }
    for threads in ["-j 08", "-j -1", "-j many"] {
        assert_says(folder.failure(&format!("merge a {threads}")), "unsigned integer");
    }
    assert_says(folder.failure("merge a -j"), "requires a value");
}

#[test]
fn an_empty_value_is_no_value() {
    let folder = Scratch::with_counts();
    assert_eq!(folder.merge("a -r missing -r= --function= -f= --debug-info= --profiled-binary="), "main=1");
}

#[test]
fn two_dashes_end_the_options() {
    let folder = Scratch::with_counts();
    folder.write("-sparse", profile("main", 5));
    assert_eq!(folder.merge("a -- -sparse"), "main=6");
}

#[test]
fn a_general_flag_may_come_before_the_subcommand() {
    let folder = Scratch::with_counts();
    assert_eq!(stdout(&folder, "--llvm-version 19 merge a -o -"), stdout(&folder, "merge a --llvm-version=19"));
}

#[test]
fn a_mistake_exits_with_1_and_suggests_the_near_name() {
    let folder = Scratch::with_counts();
    for (line, suggestion) in [
        ("merge a -spars", "'--sparse'"),
        ("merge a --failure-mod=all", "'--failure-mode'"),
        ("merge a --failure-mode=wran", "warn"),
        ("merge a --deny=overflows", "'overflow'"),
        ("merge a -outptu b", "a similar argument exists: '--output'"),
        ("merg a -o out", "'merge'"),
        ("", "Usage"),
        ("merge -o out", "no input files specified"),
    ] {
        assert_says(folder.failure(line), suggestion);
    }
}

#[test]
fn a_response_file_stands_anywhere_and_may_name_another() {
    let folder = Scratch::with_counts();
    folder.write("with space", profile("main", 1000));
    folder.write("@absent", profile("main", 10_000));
    folder.write("outer", "merge --text\n'with space' @inner\n");
    folder.write("inner", "a\t\"b\" @absent");
    folder.write("value", "2,c");
    assert_eq!(counts(&stdout(&folder, "@outer --weighted-input @value")), "main=11211");
}

#[test]
fn response_files_that_never_end_are_refused() {
    let folder = Scratch::new();
    folder.write("cycle", "@cycle");
    assert_says(folder.failure("merge @cycle"), "cycle: recursive expansion");
    for level in 0..30 {
        folder.write(&level.to_string(), format!("@{0} @{0}", level + 1));
    }
    assert_says(folder.failure("merge @0"), "number 10000 in all");
}
