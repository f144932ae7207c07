//! `--fail-under-*` and `--patch`.

use crate::common::counts::assert_says;
use crate::forge::{self, Function, counter, object, region};
use crate::{ORDERS, cov, expected, fixtures};

/// It adds lines 6 to 9 and 21 to 23 of tax.cpp, line 6 and 7 of orders.cpp, and a file without code.
const DIFF: &str = "\
diff --git a/NOTES b/NOTES
new file mode 100644
--- /dev/null
+++ b/NOTES
@@ -0,0 +1 @@
+++ not a header
diff --git a/src/orders.cpp b/src/orders.cpp
--- a/src/orders.cpp
+++ b/src/orders.cpp
@@ -4,4 +4,5 @@ int with_tax(int price, int region);
 
 static int checkout(int count, bool is_member) {
-  if (count == 0) {
+  if (count <= 0) {
+    return -1;
   }
diff --git a/src/pricing/tax.cpp b/src/pricing/tax.cpp
--- a/src/pricing/tax.cpp
+++ b/src/pricing/tax.cpp
@@ -5,0 +6,4 @@
+  case 1:
+    return 7;
+  default:
+    return 0;
@@ -15,0 +20,4 @@
+
+int reverse_charge(int price) {
+  return price;
+}
";

const TABLE: &str = "\
Filename                    Added Lines  Missed Lines     Cover  Not Run
------------------------------------------------------------------------
src/orders.cpp                        2             1    50.00%  7
src/pricing/tax.cpp                   7             5    28.57%  8-9, 21-23
------------------------------------------------------------------------
TOTAL                                 9             6    33.33%
";

#[test]
fn a_gate_fails_below_its_share_and_still_writes_the_output() {
    let scratch = fixtures();
    // Of the 8 functions, 6 ran.
    cov(&scratch, &format!("report {ORDERS} --fail-under-functions=75 --fail-under-lines=0"));
    let failure =
        scratch.failure(&format!("cov export -format=lcov {ORDERS} --fail-under-functions=75.1% -o lcov.info"));
    assert_eq!(failure, "error: 6 of 8 functions ran (75.00%), which is below --fail-under-functions=75.1\n");
    assert_eq!(scratch.read("lcov.info"), expected("orders.lcov").as_bytes());
    for measure in ["lines", "regions", "branches"] {
        assert_says(
            scratch.failure(&format!("cov show {ORDERS} --fail-under-{measure}=99")),
            &format!("{measure} ran"),
        );
    }
    assert_says(scratch.failure(&format!("cov report {ORDERS} --fail-under-lines=101")), "from 0 to 100");
}

#[test]
fn a_share_that_equals_the_limit_passes() {
    // In floating point, 29 / 100 * 100 is below 29.
    let lines = (0..100).map(|line| region(&[counter(u64::from(line >= 29))], 1));
    let printed = forge::lcov(&[object(&[Function::new("f", 1, lines)])], "f 1 2 1 0", "--fail-under-lines=29");
    assert_says(printed.out, "LF:100\nLH:29\n");
}

#[test]
fn a_gate_on_nothing_does_not_pass_in_silence() {
    let scratch = fixtures();
    assert_says(
        scratch.failure(&format!("cov report {ORDERS} -ignore-filename-regex=. --fail-under-lines=1")),
        "no functions",
    );
    let printed = cov(&scratch, "report words.o -instr-profile=words.profdata --fail-under-branches=50");
    assert_says(printed.messages, "the objects record no branches");
}

#[test]
fn a_patch_is_read_however_it_was_saved() {
    let scratch = fixtures();
    let table = |diff: &[u8]| {
        scratch.write("diff", diff);
        cov(&scratch, &format!("report {ORDERS} --patch=diff")).out
    };
    let utf16: Vec<u8> = format!("\u{feff}{DIFF}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(table(&utf16), TABLE);
    for diff in [
        DIFF.to_owned(),
        format!("\u{feff}{}\r\n\r\n", DIFF.replace('\n', " \r\n")),
        DIFF.replace("\n \n", "\n\n").trim_end().to_owned(),
        DIFF.replace(" b/", " ").replace(" a/", " "),
        DIFF.replace("+++ b/src/orders.cpp", "+++ new/src/orders.cpp\t2024-05-17 09:30:00 +0000"),
        format!("Subject: [PATCH] Add\n\n---\n src/orders.cpp | 3 ++-\n\n{DIFF}-- \n2.47.3\n"),
    ] {
        assert_eq!(table(diff.as_bytes()), TABLE, "{diff}");
    }
}

#[test]
fn the_gate_on_lines_judges_the_added_ones() {
    let scratch = fixtures();
    let gate = |diff: &str| {
        scratch.profweld(&format!("cov report {ORDERS} --patch=- --fail-under-lines=50")).write_stdin(diff).assert()
    };
    gate(DIFF)
        .code(1)
        .stdout(TABLE)
        .stderr("error: 3 of 9 added lines ran (33.33%), which is below --fail-under-lines=50\n");
    gate("").success().stderr("");
    let unlinked = gate("--- /dev/null\n+++ b/src/new.cpp\n@@ -0,0 +1 @@\n+int f() { return 1; }\n").success();
    assert_says(&unlinked.get_output().stderr, "no object has code from a source that the diff adds to: b/src/new.cpp");
    for (diff, cause) in [("hello", "not a unified diff"), (&DIFF[..DIFF.len() - 20], "not a sound unified diff")] {
        assert_says(&gate(diff).code(1).get_output().stderr, cause);
    }
}

#[test]
fn a_series_of_commits_to_one_file_is_refused() {
    let scratch = fixtures();
    scratch.write("twice", DIFF.repeat(2));
    assert_says(scratch.failure(&format!("cov report {ORDERS} --patch=twice")), "twice, as a series of commits does");
}

#[test]
fn a_gate_fails_even_if_nobody_reads_the_report() {
    let scratch = fixtures();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_profweld"));
    command.current_dir(scratch.root()).args(format!("cov report {ORDERS} --fail-under-lines=99").split(' '));
    let result = command.stdout(writer).output().unwrap();
    assert_eq!(result.status.code(), Some(1));
    assert_says(result.stderr, "below --fail-under-lines=99");
}
