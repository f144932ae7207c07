//! The coverage of the lines that a diff adds.

use crate::common::Scratch;
use crate::common::counts::assert_says;
use crate::{ORDERS, PROGRAMS, Printed, cov, fields, fixtures, make_equally_old, true_fixtures};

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
fn a_series_of_commits_to_one_file_is_refused() {
    let scratch = fixtures();
    scratch.write("twice", DIFF.repeat(2));
    assert_says(scratch.failure(&format!("cov report {ORDERS} --patch=twice")), "twice, as a series of commits does");
}

/// Runs a gate of 50% on `diff` in a `folder` of `scratch`. Returns whether it passes, and what it prints.
fn gate(scratch: &Scratch, folder: &str, flags: &str, diff: &str) -> (bool, Printed) {
    let mut command = scratch.profweld(&format!("cov report {flags} --patch=- --fail-under-lines=50"));
    let output = command.current_dir(scratch.path(folder)).write_stdin(diff).output().unwrap();
    let printed =
        Printed { out: String::from_utf8(output.stdout).unwrap(), messages: String::from_utf8(output.stderr).unwrap() };
    assert!(matches!(output.status.code(), Some(0 | 1)), "{}", printed.messages);
    (output.status.success(), printed)
}

/// The diff that adds `text` to `path` as its line `number`.
fn adding(path: &str, number: u32, text: &str) -> String {
    let before = number - 1;
    format!("diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -{before},0 +{number} @@\n+{text}\n")
}

#[test]
fn the_gate_on_lines_judges_the_added_ones() {
    let (passes, printed) = gate(&fixtures(), "", ORDERS, DIFF);
    assert!(!passes);
    assert_eq!(printed.out, TABLE);
    assert_eq!(printed.messages, "error: 3 of 9 added lines ran (33.33%), which is below --fail-under-lines=50\n");
}

#[test]
fn every_command_takes_a_change() {
    let scratch = fixtures();
    scratch.write("diff", DIFF);
    let printed = |command: &str| cov(&scratch, &format!("{command} {ORDERS} --patch=diff")).out;
    let markdown = printed("report -format=markdown");
    assert_says(&markdown, "- **33.33%** of the added lines ran (3 of 9)\n- **74.00%** of all lines ran (37 of 50)\n");
    assert_says(markdown, "\n| `src/pricing/tax.cpp` | 7 | 5 | 28.57% | 8-9, 21-23 |\n");
    assert_says(
        printed("report -format=json"),
        r#""added_lines":{"covered":1,"total":2,"percent":50.0},"missed_lines":[7]}"#,
    );

    let lines = fields(&printed("export -format=lcov"), "DA:").join(" ");
    assert_eq!(
        lines.split(' ').map(|it| it.split(',').next().unwrap()).collect::<Vec<_>>().join(" "),
        "6 7 6 7 8 9 21 22 23"
    );
    let text = printed("show");
    let marked: Vec<_> = fields(&text, "+").into_iter().map(|line| line[..4].trim()).collect();
    assert_eq!(marked.join(" "), "6 7 6 7 8 9 20 21 22 23");
    let html = printed("show -format=html");
    assert_eq!(html.matches(" data-added ").count(), 10);
    assert_says(html, "2 of 7 added lines ran");

    let failure = scratch.failure(&format!("cov show {ORDERS} --patch=diff --fail-under-file-lines=50"));
    assert_eq!(
        fields(&failure, "error: "),
        ["src/pricing/tax.cpp: 2 of 7 added lines ran (28.57%), which is below --fail-under-file-lines=50"]
    );
}

#[test]
fn a_change_that_adds_no_code_passes() {
    let scratch = fixtures();
    for diff in [
        adding("README.md", 1, "int f() { return 1; }"),
        adding("src/new.h", 1, "int f(); // Its body is { elsewhere }."),
        adding("vendor/new.cpp", 1, "int f() { return 1; }"),
        "diff --git a/logo.png b/logo.png\nindex 1..2\nBinary files a/logo.png and b/logo.png differ\n".to_owned(),
        "diff --git a/a.c b/b.c\nsimilarity index 100%\nrename from a.c\nrename to b.c\n".to_owned(),
        "diff --git a/a.c b/a.c\ndeleted file mode 100644\n--- a/a.c\n+++ /dev/null\n@@ -1 +0,0 @@\n-int f() {}\n"
            .to_owned(),
    ] {
        let (passes, printed) = gate(&scratch, "", &format!("{ORDERS} -ignore-filename-regex=vendor|tax"), &diff);
        assert_eq!((passes, &*printed.messages), (true, ""), "{diff}");
    }
}

#[test]
fn a_gate_fails_on_a_change_that_it_cannot_see() {
    let scratch = fixtures();
    let good = adding("src/orders.cpp", 6, "  if (count <= 0) {");
    assert!(gate(&scratch, "", ORDERS, &good).0);
    for (diff, cause) in [
        (String::new(), "the diff is empty"),
        ("hello".to_owned(), "not a unified diff"),
        (DIFF[..DIFF.len() - 20].to_owned(), "cut short"),
        (good[..good.len() - 4].to_owned(), "cut short"),
        (format!("{good}diff --git a/src/pricing/tax.cpp b/src/pricing/tax.cpp\nindex 1..2\n"), "cut short"),
        (format!("{good}Binary files a/src/pricing/tax.cpp and b/src/pricing/tax.cpp differ\n"), "as binary"),
        (format!("{good}Only in src/pricing: tax.cpp\n"), "\"Only in\""),
        (adding("src/new.cpp", 1, "int f() { return 1; }"), "src/new.cpp: it has changed, but none of the programs"),
        (adding("src/orders.cpp", 6, "  if (count < 1) {"), "the diff is of another version"),
    ] {
        let (passes, printed) = gate(&scratch, "", ORDERS, &diff);
        assert!(!passes, "{diff}");
        assert_says(printed.messages, cause);
    }
}

#[test]
fn only_a_changed_function_that_is_mismatched_fails_the_gate() {
    let scratch = fixtures();
    let flags = "-instr-profile=audit.profdata -path-equivalence=/project,. orders.o";
    let source = crate::text_of(&scratch, "src/orders.cpp");
    let (number, line) = (1..).zip(source.lines()).find(|(_, line)| line.contains("int main(")).unwrap();
    let in_main = gate(&scratch, "", flags, &adding("src/orders.cpp", number, line));
    assert_says(in_main.1.messages, "error: the gate cannot judge: src/orders.cpp:");
    assert!(gate(&scratch, "", flags, &adding("src/orders.cpp", 4, "")).0);
}

#[test]
fn a_path_that_fits_two_sources_fails_the_gate() {
    let flags = "-instr-profile=profiles/statics.profraw build/statics -compilation-dir=/elsewhere";
    let (passes, printed) = gate(&true_fixtures(), "", flags, &adding("util.c", 4, "  close_all();"));
    assert!(!passes);
    assert_says(printed.messages, "fits both /elsewhere/src/disk/util.c and /elsewhere/src/net/util.c");
}

#[test]
fn a_path_is_not_taken_for_its_namesake_below_the_current_folder() {
    let scratch = true_fixtures();
    scratch.write(".git/HEAD", "");
    scratch.write("tools/src/idle.c", scratch.read("src/idle.c"));
    make_equally_old(&scratch);
    let flags = format!("{} -compilation-dir={}", PROGRAMS.replace("build/", "../build/"), scratch.root().display());
    let flags = flags.replace("=profiles", "=../profiles");
    let (passes, printed) = gate(&scratch, "tools", &flags, &adding("src/idle.c", 3, "  return 1; // ran 0"));
    assert!(!passes);
    assert_says(printed.messages, "0 of 1 added lines ran");
}
