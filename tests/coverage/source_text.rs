//! What the text of sources adds to a report or takes out: markers, Rust's test code, and sources that are in no program.

use crate::common::Scratch;
use crate::common::counts::assert_says;
use crate::lcov::read_lcov;
use crate::{BUILD, Printed, cov, fields, json_of, make_equally_old, text_of, true_fixtures};

/// Writes `sources`, and a tracefile in which each of their lines has run and has a branch.
fn traced_project(sources: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    let mut tracefile = String::new();
    for (path, text) in sources {
        scratch.write(path, text);
        let entries: String =
            (1..=text.lines().count()).map(|line| format!("DA:{line},1\nBRDA:{line},0,0,1\n")).collect();
        tracefile += &format!("SF:{path}\n{entries}end_of_record\n");
    }
    scratch.write("all.info", tracefile);
    scratch
}

/// Checks that just the lines that say OUT are left out, and the branches of those that say PLAIN.
#[track_caller]
fn check_left_out(scratch: &Scratch, sources: &[(&str, &str)], flags: &str) -> Printed {
    let printed = cov(scratch, &format!("export -format=lcov --add=all.info {flags}"));
    let mut records = read_lcov(&printed.out);
    for (path, text) in sources {
        let record = records.remove(*path).unwrap_or_default();
        for (number, line) in (1..).zip(text.lines()) {
            let is_counted = !line.contains("OUT");
            assert_eq!(record.lines.contains_key(&number), is_counted, "{path}:{number}: {line}");
            assert_eq!(
                record.branches.contains_key(&number),
                is_counted && !line.contains("PLAIN"),
                "{path}:{number}: {line}"
            );
        }
    }
    printed
}

const MARKED: &str = r#"void f() {
  a(); // LCOV_EXCL_LINE OUT
  b(); /* GCOVR_EXCL_BR_LINE */ // PLAIN
  c(); // GRCOV_EXCL_START OUT
  d(); // LCOV_EXCL_START OUT
  e(); // LCOV_EXCL_STOP OUT
  f(); // GRCOV_EXCL_STOP
  g(); // LCOV_EXCL_BR_START PLAIN
  h(); // PLAIN
  i(); // LCOV_EXCL_BR_STOP
  puts("LCOV_EXCL_START"); puts(R"(
    // LCOV_EXCL_LINE
  )"); // MY_LCOV_EXCL_LINE LCOV_EXCL_EXCEPTION_BR_LINE
  auto idle = [] { // GCOVR_EXCL_FUNCTION OUT
    j("}"); // OUT
  }; // OUT
  k(); // LCOV_EXCL_STOP
}
"#;

#[test]
fn markers_have_the_meaning_that_lcov_and_gcovr_give_them() {
    let sources = [("a.cpp", MARKED), ("b.py", "a()\nb()  # LCOV_EXCL_LINE OUT\n")];
    let scratch = traced_project(&sources);
    let messages = "note: markers left out 8 lines and 11 branches in 2 sources\n\
                    warning: a.cpp:17: LCOV_EXCL_STOP has no start before it\n";
    assert_eq!(check_left_out(&scratch, &sources, "").messages, messages);
    scratch.write("a.cpp", format!("\u{feff}{}", MARKED.replace('\n', " \r\n")));
    assert_eq!(check_left_out(&scratch, &sources, "").messages, messages);
    assert_says(cov(&scratch, "export -format=lcov --add=all.info --markers=false").out, "LF:18\n");
}

#[test]
fn a_marker_that_is_never_closed_is_an_error_with_its_line() {
    let scratch = traced_project(&[("a.c", "\n// LCOV_EXCL_BR_START\n// LCOV_EXCL_STOP\n"), ("b.c", "\n")]);
    assert_says(
        scratch.failure("cov report --add=all.info"),
        "a.c:2: LCOV_EXCL_BR_START is never closed by LCOV_EXCL_BR_STOP",
    );
    cov(&scratch, "report --add=all.info --exclude-source=a.c");
}

#[test]
fn markers_act_on_every_measure_and_format() {
    let scratch = true_fixtures();
    let source = text_of(&scratch, "src/lines.cpp");
    let source = source.replace("(T first, T second) {", "(T first, T second) { // GCOVR_EXCL_FUNCTION");
    scratch.write("src/lines.cpp", source.replace("CLAMP(letter);", "CLAMP(letter); // LCOV_EXCL_BR_LINE"));
    make_equally_old(&scratch);
    let totals = |flags: &str| {
        let totals = json_of(&cov(&scratch, &format!("export {BUILD} {flags}")))["totals"].take();
        ["lines", "functions", "regions", "branches", "mcdc"].map(|measure| totals[measure]["count"].as_u64().unwrap())
    };
    assert_eq!(totals("--markers=false"), [109, 17, 77, 40, 2]);
    assert_eq!(totals(""), [104, 16, 71, 32, 0]);
    let text = cov(&scratch, &format!("show {BUILD} -show-branches=count")).out;
    assert!(text.contains("   73|       |") && !text.contains("Branch (56:") && !text.contains("Branch (72:"));
    // The rules of llvm-cov are for comparing with it.
    assert_eq!(totals("--exact=false")[1], 17);
    assert_says(scratch.failure(&format!("cov report {BUILD} --exact=false --markers")), "leave out --exact=false");
}

const LIBRARY: &str = r##"pub fn size() -> &'static str {
    #[cfg(test)] // OUT
    println!("}"); // OUT
    match 1 {
        #[cfg(test)] // OUT
        0 => { // OUT
        } // OUT
        _ => r#"
#[cfg(test)]
mod fake {"#, // #[test]
    }
}
/// OUT
#[inline] // OUT
#[cfg(all(unix, any(test, all(test, windows)),))] // OUT
fn helper() { /* } */ // OUT
} // OUT
#[cfg(any(test, feature = "test"))]
fn shared() {}
#[cfg(not(test))]
#[cfg_attr(test, inline)]
fn real() {}
#[tokio::test(flavor = "multi_thread")] // OUT
async fn waits() { let _ = '}'; // OUT
} // OUT
mod inner {
    #[cfg(test)] mod deep; // OUT
}
mod private { // OUT
    #![cfg(test)] // OUT
} // OUT
wrapped! {
    #[test] // OUT
    fn generic<A, B>() { // OUT
    } // OUT
    fn kept() {}
}
#[cfg(test)] mod tests; // OUT
#[cfg(test)] #[path = "odd/place.rs"] mod moved; // OUT
"##;

#[test]
fn rust_test_code_is_found_by_parsing() {
    let sources = [
        ("src/lib.rs", LIBRARY),
        ("src/tests/mod.rs", "mod util; // OUT\n"),
        ("src/tests/util.rs", "fn f() {} // OUT\n"),
        ("src/inner/deep.rs", "fn f() {} // OUT\n"),
        ("src/odd/place.rs", "fn f() {} // OUT\n"),
        ("src/net/mock.rs", "fn f() {} // OUT\n"),
        ("src/net/tests.rs", "fn f() {}\n"),
        ("src/whole.rs", "#![cfg(test)] // OUT\nfn f() {} // OUT\n"),
    ];
    let scratch = traced_project(&sources);
    // This source has no code of its own.
    scratch.write("src/net.rs", "#[cfg(test)]\nmod mock;\nmod tests;\n");
    scratch.write("Cargo.toml", "");
    let printed = check_left_out(&scratch, &sources, "--skip-test-code");
    assert_eq!(fields(&printed.out, "SF:"), ["src/lib.rs", "src/net/tests.rs"]);
}

const UNBUILT: &str = r#"const char *text = "void fake() { return; }";
// void commented() { }
class EXPORTED Shop { int size() const; };
#if 0
void disabled() { }
#endif
int Shop::size() const
{
  // Nothing runs on this line.

  return 1;
}
void marked() { } // LCOV_EXCL_LINE
"#;

fn project_with_unbuilt_sources() -> Scratch {
    let scratch = true_fixtures();
    scratch.write("src/spare.cpp", UNBUILT);
    scratch.write("src/spare.h", "int spare(int x);\nstruct Spare { int x; };\n");
    scratch.write("tools/tool.rs", "trait Tool { fn run(); }\nfn main() {\n}\n");
    scratch.write(".gitignore", "/ignored\n");
    scratch.write("out/CMakeCache.txt", "");
    for passed_over in ["ignored/a.c", "out/generated.c", ".hidden/a.c"] {
        scratch.write(passed_over, "void f() { }\n");
    }
    scratch
}

#[test]
fn sources_that_are_in_no_program_count_as_never_run_on_request() {
    let scratch = project_with_unbuilt_sources();
    let lcov = |flags: &str| read_lcov(&cov(&scratch, &format!("export -format=lcov {BUILD} {flags}")).out);
    let mut added = lcov("--include-unbuilt");
    for (path, record) in lcov("") {
        assert_eq!(added.remove(&path), Some(record));
    }
    assert_eq!(added.keys().collect::<Vec<_>>(), ["src/spare.cpp", "tools/tool.rs"]);
    assert_eq!(added["src/spare.cpp"].lines, [(8, 0), (11, 0), (12, 0)].into());
    assert_eq!(added["src/spare.cpp"].functions, [("Shop::size".into(), (8, 0))].into());
    assert_eq!(added["tools/tool.rs"].lines, [(2, 0), (3, 0)].into());
    assert_eq!(lcov("--include-unbuilt tools").len(), 1);
    assert!(!lcov("--include-unbuilt --exclude-source=tools").contains_key("tools/tool.rs"));
    let export = json_of(&cov(&scratch, &format!("export {BUILD} --include-unbuilt tools")));
    assert_eq!(export["functions"][0]["name"], "main");
}

#[test]
fn otherwise_those_in_a_named_folder_get_a_warning() {
    let scratch = project_with_unbuilt_sources();
    let warning =
        "warning: no program contains the functions of src/spare.cpp, so they are in no total; --include-unbuilt";
    assert_says(cov(&scratch, &format!("report {BUILD} src")).messages, warning);
    assert!(!cov(&scratch, &format!("report {BUILD}")).messages.contains("spare"));
}
