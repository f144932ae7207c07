//! A source is one file, however its path is spelled, and the sources of a report can be chosen.

use std::os::unix::fs::symlink;

use crate::common::Scratch;
use crate::common::counts::assert_says;
use crate::lcov::read_lcov;
use crate::{ORDERS, PROGRAMS, cov, fields, fixtures, make_equally_old, true_fixtures};

/// The sources of `modes.c`'s two programs, if those were compiled in `folder`.
fn listed(scratch: &Scratch, folder: &str, flags: &str) -> Vec<String> {
    let programs = "-instr-profile=profiles build/fast -object build/slow";
    let lcov = cov(scratch, &format!("export -format=lcov {programs} -compilation-dir={folder} {flags}")).out;
    read_lcov(&lcov).into_keys().collect()
}

#[test]
fn a_checkout_may_be_reached_through_a_link() {
    let scratch = true_fixtures();
    let outside = Scratch::new();
    let link = outside.path("link");
    symlink(scratch.root(), &link).unwrap();
    let link = link.to_str().unwrap();
    let here = scratch.root().canonicalize().unwrap();
    let here = here.to_str().unwrap();
    assert_eq!(listed(&scratch, link, "src"), [format!("{link}/src/modes.c")]);
    assert_eq!(listed(&scratch, here, &format!("{link}/src/modes.c")), [format!("{here}/src/modes.c")]);

    let xml = cov(&scratch, &format!("export -format=cobertura {PROGRAMS} -compilation-dir={link}")).out;
    assert_says(&xml, &format!("<source>{here}</source>"));
    assert_says(xml, r#" filename="src/modes.c" "#);
}

#[test]
fn paths_of_a_sandbox_are_found_in_the_current_folder() {
    let scratch = true_fixtures();
    for folder in ["/proc/self/cwd", "/gone/sandbox/linux-sandbox/7/execroot/_main", "./absent/.."] {
        assert_eq!(listed(&scratch, folder, "src"), ["src/modes.c"], "{folder}");
    }
}

#[test]
fn paths_of_windows_can_be_moved() {
    let scratch = true_fixtures();
    for from in [r"C:\Work\shop", r"c:\work\shop\", "C:/Work/shop"] {
        assert_eq!(listed(&scratch, r"C:\Work\shop", &format!("-path-equivalence={from},. src")), ["src/modes.c"]);
    }
}

#[test]
fn two_paths_of_one_file_are_one_source() {
    let scratch = true_fixtures();
    std::fs::remove_file(scratch.path("src/idle.c")).unwrap();
    symlink("modes.c", scratch.path("src/idle.c")).unwrap();
    make_equally_old(&scratch);
    let lcov = cov(&scratch, "export -format=lcov -instr-profile=profiles build/idle -object build/fast").out;
    assert_eq!(fields(&lcov, "SF:"), ["src/modes.c"]);
}

#[test]
fn sources_are_named_by_where_they_are_now_or_were() {
    let scratch = fixtures();
    let listed = |rest: &str| cov(&scratch, &format!("export -format=lcov {ORDERS} {rest}"));
    let chosen = listed("src/pricing ./src/../src/orders.cpp src -ignore-filename-regex=[.]h$").out;
    assert_eq!(fields(&chosen, "SF:"), ["src/pricing/tax.cpp", "src/orders.cpp"]);
    assert_eq!(fields(&listed("/project/src/orders.cpp").out, "SF:"), ["src/orders.cpp"]);
    assert_eq!(fields(&listed("-ignore-filename-regex=^/project/src/pricing").out, "SF:"), ["src/orders.cpp"]);
}

#[test]
fn named_sources_without_coverage_do_not_stand_for_all() {
    let scratch = fixtures();
    let line = format!("export -format=lcov {ORDERS} src/words.rs");
    let printed = cov(&scratch, &line);
    assert_eq!(printed.out, "");
    assert_says(printed.messages, "none of the named sources");
    assert_eq!(fields(&cov(&scratch, &format!("{line} --exact=false")).out, "SF:").len(), 3);
}

#[test]
fn a_source_that_cannot_be_read_is_skipped_with_a_warning() {
    let scratch = fixtures();
    std::fs::remove_file(scratch.path("src/orders.cpp")).unwrap();
    let printed = cov(&scratch, &format!("show {ORDERS}"));
    assert!(printed.out.starts_with("src/pricing/discount.h:\n"));
    assert_says(&printed.messages, "cannot read the source: src/orders.cpp: No such file");
    assert_says(printed.messages, "--path-equivalence");
}

#[test]
fn no_line_lies_past_the_end_of_a_source_that_has_shrunk() {
    let scratch = true_fixtures();
    scratch.write("src/modes.c", "\n".repeat(6));
    let printed = cov(&scratch, &format!("export -format=lcov {PROGRAMS} src/modes.c"));
    assert_eq!(read_lcov(&printed.out)["src/modes.c"].lines.keys().max(), Some(&6));
    assert_says(printed.messages, "src/modes.c: it has 6 lines, but build/");
}
