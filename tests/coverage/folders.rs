//! A build folder as the object, the root, and globs.

use std::os::unix::fs::symlink;

use crate::common::counts::assert_says;
use crate::common::{Scratch, fixture};
use crate::lcov::read_lcov;
use crate::{BUILD, cov, fields, json_of, make_equally_old, true_fixtures};

const SOURCES: [&str; 6] = ["disk/util.c", "idle.c", "lines.cpp", "modes.c", "net/util.c", "steps.inc"];

fn listed(scratch: &Scratch, flags: &str) -> Vec<String> {
    read_lcov(&cov(scratch, &format!("export -format=lcov {BUILD} {flags}")).out).into_keys().collect()
}

fn rename(scratch: &Scratch, from: &str, to: &str) {
    scratch.write(to, scratch.read(from));
    std::fs::remove_file(scratch.path(from)).unwrap();
}

#[test]
fn a_folder_stands_for_its_programs_and_each_counts_once() {
    let scratch = true_fixtures();
    let programs = "build/fast -object build/idle -object build/lines -object build/slow -object build/statics";
    let named = cov(&scratch, &format!("export -instr-profile=profiles {programs}"));

    rename(&scratch, "build/slow", "build/tests/deep/slow.test");
    rename(&scratch, "build/idle", "elsewhere/idle");
    scratch.write("build/copy", scratch.read("build/fast"));
    for (target, link) in
        [("fast", "link"), ("../elsewhere", "linked"), (".", "loop"), ("..", "up"), ("gone", "dangling")]
    {
        symlink(target, scratch.path("build").join(link)).unwrap();
    }
    scratch.write("build/notes", "not a program");
    scratch.write("build/torn", &scratch.read("build/fast")[..100]);
    // These have mappings of other sources: objects that are not linked, and a program that tried the compiler.
    for (from, to) in
        [("orders.o", "orders"), ("containers/gnu.a", "archive"), ("containers/linked.so", "CMakeFiles/a.out")]
    {
        scratch.write(&format!("build/{to}"), std::fs::read(fixture("coverage").join(from)).unwrap());
    }
    make_equally_old(&scratch);
    let found = cov(&scratch, &format!("export {BUILD} --root=/"));
    assert_eq!(json_of(&found)["totals"], json_of(&named)["totals"]);
    assert_eq!(found.messages.lines().count(), named.messages.lines().count(), "{}", found.messages);
    assert_eq!(cov(&scratch, &format!("report {BUILD} -dump-collected-objects")).out.lines().count(), 6);
}

#[test]
fn an_outdated_program_is_passed_over_unless_a_profile_names_it() {
    let scratch = true_fixtures();
    let gate = format!("report {BUILD} --fail-under-lines=1");
    for remove in [false, true] {
        scratch.write("src/idle.c", "int main(void) {\n\n\n  return 2;\n}\n");
        if remove {
            std::fs::remove_file(scratch.path("src/idle.c")).unwrap();
        }
        let printed = cov(&scratch, &gate);
        assert!(!printed.out.contains("idle.c"));
        assert_says(
            printed.messages,
            "note: passed over 1 outdated program that no profile names, such as build/idle\n",
        );
    }
    scratch.write("src/modes.c", scratch.read("src/modes.c"));
    assert_says(scratch.failure(&format!("cov {gate}")), "src/modes.c: it has changed since build/");
}

#[test]
fn a_folder_without_programs_is_an_error() {
    let scratch = true_fixtures();
    let failure = scratch.failure("cov report -instr-profile=profiles -object build/fast src");
    assert_says(&failure, "src: no coverage data found in any program below this folder");
    assert_says(failure, "put --sources before a source");
}

#[test]
fn paths_start_at_the_root_in_every_format() {
    let scratch = true_fixtures();
    let flags = format!("{BUILD} --root=src -compilation-dir={}", scratch.root().display());
    assert_eq!(listed(&scratch, "--root=src"), SOURCES);
    assert_eq!(listed(&scratch, "--root=src/net"), ["util.c"]);
    for (command, text) in [
        ("export", r#""filename":"net/util.c""#),
        ("export -format=cobertura", r#" filename="net/util.c" "#),
        ("export -format=sonarqube", r#"<file path="net/util.c">"#),
        ("report --include-source=net", "\nnet/util.c "),
        ("report -format=markdown", "| `net/util.c` |"),
        ("report -format=json", r#"{"path":"net/util.c","#),
        ("show", "\nnet/util.c:\n"),
    ] {
        assert_says(cov(&scratch, &format!("{command} {flags}")).out, text);
    }
    cov(&scratch, &format!("show -format=html -o html {flags}"));
    assert!(scratch.path("html/coverage/net/util.c.html").exists());
}

#[test]
fn a_root_that_leaves_sources_out_says_so() {
    let scratch = true_fixtures();
    assert_says(scratch.failure(&format!("cov report {BUILD} --root=absent")), "absent: the root is not a folder");
    assert_says(
        scratch.failure(&format!("cov report {BUILD} --root=profiles --fail-under-lines=1")),
        "no source lies below /",
    );
    let mut below = scratch.profweld("cov report ../../build -instr-profile=../../profiles -compilation-dir=../..");
    let messages = below.current_dir(scratch.path("src/net")).assert().success().get_output().stderr.clone();
    assert_says(messages, "note: left out what is outside the current folder: 5 sources, such as /");
}

#[test]
fn globs_are_those_of_gitignore() {
    let scratch = true_fixtures();
    for (flags, kept) in [
        ("--exclude-source=util.c --exclude-source=*.inc", "idle.c lines.cpp modes.c"),
        ("--include-source=net/", "net/util.c"),
        ("--include-source=src/*.c", "idle.c modes.c"),
        ("--include-source=./src/**/u*", "disk/util.c net/util.c"),
        ("--include-source=*.c --exclude-source=src/*/ --exclude-source=!disk", "disk/util.c idle.c modes.c"),
        ("--include-source=/modes.c --root=src", "modes.c"),
    ] {
        assert_eq!(listed(&scratch, flags).join(" ").replace("src/", ""), kept, "{flags}");
    }
    scratch.write("tools/unbuilt.c", "");
    let printed = cov(&scratch, &format!("report {BUILD} --exclude-source=tools --exclude-source=/modes.c"));
    assert_eq!(
        fields(&printed.messages, "warning: the pattern "),
        ["'/modes.c' matches no source; paths are like src/disk/util.c"]
    );
    assert_says(scratch.failure(&format!("cov report {BUILD} --exclude-source={{a")), "{a");
}
