//! What the flags that edit a result do to it.

use crate::common::Scratch;
use crate::common::counts::assert_says;
use crate::{Counts, KINDS, Kind, counts, text};

const NESTED: &str = "\
main:1000:1
 1: 100 parse:60 log:40
 2: parse:700
  1: 650
  2: log:50
   1: 50
 3: log:200
  1: 200
log:30:30
 1: 30
";

fn five_functions(kind: Kind) -> Scratch {
    let folder = Scratch::new();
    folder.write_profile(kind, "in", &[("a", &[5, 5]), ("b", &[60]), ("c", &[1, 19]), ("d", &[10]), ("e", &[0])]);
    folder
}

#[test]
fn the_edits_apply_in_their_order_and_each_gives_one_line() {
    for kind in KINDS {
        let folder = five_functions(kind);
        folder.write_profile(kind, "start", &[("b", &[55])]);
        folder.write("keep", "a\nb\nc\nd\n");
        folder.write("drop", "c\n");
        let messages = folder.edit(
            "--keep-hottest=1 --drop-functions=drop --keep-functions=keep --subtract=start --subtract=start \
             --normalize=file --normalize-total=200 in",
        );
        assert_eq!(folder.out(), counts(&[("a", &[10, 10])]));
        let expected = [
            "note: --normalize scaled the total from 100 to 200",
            "note: --subtract took 110 of 200 counts (55%) from 1 of 5 functions",
            "note: --keep-functions dropped 1 of 5 functions, with 0 of 90 counts (0%)",
            "note: --drop-functions dropped 1 of 4 functions, with 40 of 90 counts (44.44%)",
            "note: --keep-hottest dropped 2 of 3 functions, with 30 of 50 counts (60%)",
        ];
        assert_eq!(messages.lines().collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_list_is_read_as_editors_save_it_and_matches_md5_names() {
    let folder = five_functions(Kind::Sample);
    folder.profweld("merge --use-md5 in -o hashed").assert().success();
    let utf_16: Vec<u8> = "\u{feff}b\r\nc\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for list in ["\u{feff}b\r\n\r\n c \r\n".as_bytes(), &utf_16] {
        folder.write("list", list);
        folder.edit("--keep-functions=list in");
        assert_eq!(folder.names(), "b c");
    }
    folder.edit("--drop-functions=list hashed");
    let mut rows: Vec<_> = folder.out().into_values().collect();
    rows.sort();
    assert_eq!(rows, [vec![0], vec![5, 5], vec![10]]);

    let numbers = folder.names();
    folder.write("list", numbers.replace(' ', "\n"));
    folder.edit("--keep-functions=list hashed");
    assert_eq!(folder.names(), numbers);
}

#[test]
fn small_inlinees_go_at_any_depth_and_their_callers_keep_their_totals() {
    let folder = Scratch::new();
    folder.write("in", NESTED);
    assert_eq!(
        folder.edit("--trim-inlinees=200 in"),
        "note: --trim-inlinees dropped 1 inlinee, with 50 of 1030 counts (4.85%)\n"
    );
    assert_eq!(folder.out_as_text(), NESTED.replace("  2: log:50\n   1: 50\n", ""));
}

#[test]
fn notes_speak_of_one_thing_in_the_singular() {
    let folder = Scratch::new();
    folder.write("in", "main:1:0\n 1: 1 log:1\n");
    let messages = folder.edit("--no-function=log --filter-inlinees in");
    assert_says(messages, "dropped 1 inlinee or call target, with 1 count\n");
    assert_says(folder.edit("--subtract=in in"), "took 1 of 1 count (100%) from 1 of 1 function\n");
}

#[test]
fn filters_and_lists_reach_inlinees_and_call_targets_only_on_request() {
    let folder = Scratch::new();
    folder.write("in", NESTED);
    folder.write("log", "log\n");
    folder.write("others", "main\nparse\n");
    for choice in ["--no-function=^log$", "--function=main|parse", "--drop-functions=log", "--keep-functions=others"] {
        folder.edit(&format!("{choice} in"));
        assert_eq!(folder.out_as_text(), NESTED.replace("log:30:30\n 1: 30\n", ""));
        let messages = folder.edit(&format!("{choice} --filter-inlinees in"));
        assert_says(messages, "--filter-inlinees dropped 3 inlinees and call targets, with 290 counts");
        assert_eq!(folder.out_as_text(), "main:1000:1\n 1: 100 parse:60\n 2: parse:700\n  1: 650\n");
    }
}

/// `main` calls two static functions through a pointer.
const CALLS: &str =
    ":ir\nmain\n7\n1\n9\n1\n0\n1\n2\nlib/a.c;f:6\nlib/b.c;g:3\n\nlib/a.c;f\n7\n1\n6\n\nlib/b.c;g\n7\n1\n3\n";

#[test]
fn the_call_targets_of_an_instrumentation_profile_are_filtered_too() {
    let folder = Scratch::new();
    folder.write("in", CALLS);
    folder.edit("--no-function=b.c --filter-inlinees in");
    let text = folder.out_as_text();
    assert_says(&text, "\n1\nlib/a.c;f:6\n");
    assert!(!text.contains(":3"), "{text}");
}

#[test]
fn a_moved_function_joins_its_new_name_and_stays_a_call_target() {
    let folder = Scratch::new();
    folder.write("old", CALLS);
    folder.write("new", CALLS.replace("lib/a.c", "src/a.c"));
    folder.edit("--map-path=lib/a=src/a old new");
    assert_eq!(folder.out(), counts(&[("lib/b.c;g", &[6]), ("main", &[18]), ("src/a.c;f", &[12])]));
    assert_says(folder.out_as_text(), "src/a.c;f:12\nlib/b.c;g:6\n");
}

#[test]
fn static_names_get_the_separator_of_the_target_release() {
    let folder = Scratch::new();
    folder.write("new", CALLS);
    folder.write("old", CALLS.replace(';', ":"));
    assert_eq!(folder.edit("--translate-static-names --llvm-version=16 new"), "");
    assert_eq!(folder.names(), "lib/a.c:f lib/b.c:g main");
    folder.edit("--translate-static-names old new");
    assert_says(folder.out_as_text(), "lib/a.c;f:12\n");
    folder.write("coverage", ":fe\na.c:f\n7\n1\n1\n");
    folder.edit("--translate-static-names coverage");
    assert_eq!(folder.names(), "a.c:f");
}

fn many_functions() -> Counts {
    (1..=300).map(|number| (format!("f{number:03}"), vec![number])).collect()
}

#[test]
fn the_size_limit_keeps_as_many_of_the_hottest_instrumented_functions_as_fit() {
    let folder = Scratch::new();
    folder.write("in", text(Kind::Instr, &many_functions()));
    for format in ["--binary", "--text"] {
        assert_says(folder.edit(&format!("{format} --output-size-limit=4K in")), "note: --output-size-limit dropped");
        let limited = folder.read("out");
        let kept = folder.out().len();
        assert!(limited.len() <= 4096);
        folder.edit(&format!("{format} --keep-hottest={kept} in"));
        assert_eq!(folder.read("out"), limited);
        folder.edit(&format!("{format} --keep-hottest={} in", kept + 1));
        assert!(folder.read("out").len() > 4096);
    }
    assert_eq!(folder.edit("--output-size-limit=1M in"), "");
    assert_says(
        folder.failure("merge --output-size-limit=100 in -o out"),
        "not even the hottest function fits in 100 bytes",
    );
}

#[test]
fn a_result_on_disk_is_edited_alike() {
    let folder = Scratch::new();
    folder.write("in", text(Kind::Instr, &many_functions()));
    folder.write("drop", "f299\n");
    let line = "merge --weighted-input=2.5,in --weighted-input=0.3,in --subtract=in --drop-functions=drop --keep-hottest=90% \
                --output-size-limit=8K";
    let in_memory = folder.profweld(line).assert().success().get_output().clone();
    let on_disk = folder.profweld(line).env("PROFWELD_SPILL_AFTER", "1").assert().success().get_output().clone();
    assert_eq!(on_disk, in_memory);
}

#[test]
fn a_bad_value_is_refused_and_the_old_output_stays() {
    let folder = five_functions(Kind::Instr);
    folder.write("samples", NESTED);
    folder.write("torn", ":ir\na\n7\n");
    folder.write("binary", b"a\0b");
    folder.write("out", "old");
    for (flags, cause) in [
        ("--keep-hottest=101%", "a share from 0% to 100%"),
        ("--keep-hottest=1.5", "a number of functions"),
        ("--normalize=file --normalize-total=0", "positive whole number"),
        ("--normalize-total=5", "--normalize"),
        ("--map-path=a", "expected OLD=NEW"),
        ("--keep-functions=missing", "missing: "),
        ("--drop-functions=binary", "not a list of functions"),
        ("--only-in=samples", "samples: "),
        ("--subtract=samples", "a sample profile cannot be subtracted from an instrumentation profile"),
        ("--subtract=torn --failure-mode=warn", "--subtract: truncated"),
        ("--translate-static-names --llvm-version=auto", "needs a number"),
        ("--temp-dir=missing", "no such directory"),
    ] {
        assert_says(folder.failure(&format!("merge in {flags} -o out")), cause);
    }
    assert_eq!(folder.read("out"), b"old");
}

#[test]
fn a_hot_marker_outranks_counts_and_survives_normalising() {
    let folder = Scratch::new();
    folder.write("in", format!(":ir\nmarked\n7\n1\n{}\nbusy\n7\n1\n1000\n", u64::MAX));
    folder.edit("--keep-hottest=1 in");
    assert_eq!(folder.names(), "marked");
    assert!(!folder.edit("--normalize=file in").contains("warning"));
    assert!(folder.out_as_text().contains(&format!("\n{}\n", u64::MAX)));
}

#[test]
fn auto_writes_for_a_release_that_has_what_the_flags_ask_for() {
    let folder = Scratch::new();
    folder.write("in", "main:10:1\n 1: 10\n");
    folder.edit("--llvm-version=auto --extbinary --use-md5 in");
    assert!(!folder.out_as_text().contains("main"));
}

#[test]
fn records_that_a_remapping_joins_keep_their_order_when_their_input_goes_to_disk() {
    let scratch = Scratch::new();
    scratch.write("in", String::from_iter((0..40).map(|number| format!("f{number}\n{number}\n1\n5\n\n"))));
    scratch.write("renames", String::from_iter((0..40).map(|number| format!("f{number} g{}\n", number / 2))));
    let output_after = |spill_after: &str| {
        let mut command = scratch.profweld("merge in --remapping-file=renames --exact=false -o out");
        command.env("PROFWELD_SPILL_AFTER", spill_after).assert().success();
        scratch.read("out")
    };
    assert!(output_after("64") == output_after("1000000000"));
}
