//! Text files as editors and other systems save them give the result of the clean file.

use crate::common::counts::assert_says;
use crate::common::{Scratch, fixture};
use crate::stdout;

fn as_saved(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    vec![
        ("UTF-16LE", windows.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16BE", windows.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("mark and CRLF", windows.into()),
        ("trailing spaces", text.replace('\n', "  \n").into()),
        ("blank lines", format!("\n{}", text.replace('\n', "\n\r\n")).into()),
        ("no last newline", text.trim_end().into()),
    ]
}

/// `arguments` name the file `saved`.
fn assert_same_result(text: &str, arguments: &str) {
    let folder = Scratch::with_counts();
    folder.write("saved", text);
    let expected = stdout(&folder, &format!("merge {arguments}"));
    for (how, bytes) in as_saved(text) {
        folder.write("saved", bytes);
        assert!(stdout(&folder, &format!("merge {arguments}")) == expected, "{how}");
    }
    folder.write("saved", text.replace('\n', "\r"));
    assert_says(folder.failure(&format!("merge {arguments}")), "LF or CRLF");
}

#[test]
fn text_profiles_and_yaml() {
    for name in ["instr/ir/expected.proftext", "instr/mcdc/expected.proftext", "memprof/globals.yaml"] {
        assert_same_result(&std::fs::read_to_string(fixture(name)).unwrap(), "saved --memprof-version=4");
    }
}

#[test]
fn sample_profiles_and_symbol_lists() {
    assert_same_result("main:30:1\n 1: 10 parse:4\n 2: parse:20\n  1: 20\n", "saved");
    let samples = Scratch::new();
    let path = samples.write("in", "main:10:1\n 1: 10\n");
    assert_same_result("main\nparse\n", &format!("{} --prof-sym-list saved", path.display()));
}

#[test]
fn remapping_files() {
    assert_same_result("# old new\nmain start\nidle rest\n", "a idle -r saved");
}

#[test]
fn response_files() {
    assert_same_result("-sparse\na idle\n--weighted-input=2,b\n", "@saved");
}

#[test]
fn lists() {
    assert_same_result("a\n# note\n3, b\n", "-f saved");
}

#[test]
fn a_file_that_is_no_list_is_refused_with_the_cause() {
    let folder = Scratch::with_counts();
    for content in [b"a\rb\r".to_vec(), stdout(&folder, "merge a"), vec![b'x'; 1 << 20]] {
        folder.write("list", content);
        assert_says(folder.failure("merge -f list"), "list:1: not a list of inputs");
    }
}
