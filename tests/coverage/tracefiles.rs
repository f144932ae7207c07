//! `--add` and `--baseline`.

use crate::common::Scratch;
use crate::common::counts::assert_says;
use crate::lcov::{LcovRecord, read_lcov};
use crate::{BUILD, ORDERS, cov, fields, fixtures, text_of, true_fixtures};

/// The one record of the export of a tracefile.
fn read_back(tracefile: impl AsRef<[u8]>) -> LcovRecord {
    let scratch = Scratch::new();
    scratch.write("in.info", tracefile);
    read_lcov(&cov(&scratch, "export -format=lcov --add=in.info").out).remove("a.c").unwrap()
}

const LCOV_1: &str = "TN:\nSF:a.c\nFN:1,f\nFNDA:3,f\nFNF:1\nFNH:1\nBRDA:2,0,0,3\nBRDA:2,0,1,0\nBRDA:3,0,0,-\nBRF:3\nBRH:1\n\
                      DA:1,3\nDA:2,3\nDA:3,0\nLF:3\nLH:2\nend_of_record\n";

#[test]
fn the_dialects_of_each_tool_are_read() {
    let wanted = LcovRecord {
        lines: [(1, 3), (2, 3), (3, 0)].into(),
        functions: [("f".into(), (1, 3))].into(),
        branches: [(2, vec![Some(3), Some(0)]), (3, vec![None])].into(),
    };
    for tracefile in [
        LCOV_1.to_owned(),
        // lcov 2 has ends of functions, versions, comments, checksums, exceptions, expressions and MC/DC.
        format!("#comment\n{}", LCOV_1.replace("FN:1,f", "VER:7\nFN:1,3,f").replace("DA:1,3", "DA:1,3,k9Yx+Q")),
        LCOV_1.replace("FN:1,f\nFNDA:3,f", "FNL:0,1,3\nFNA:0,1,g\nFNA:0,2,f").replace("2,0,1,0", "2,e0,!g(a, b),0\nMCDC:2,1,t,1,0,a"),
        // llvm-cov lists each instantiation, and writes a count below zero as a huge one.
        LCOV_1.replace("FNDA:3,f", "FN:1,g\nFNDA:1,f\nFNDA:2,g").replace("LF:", "DA:4,18446744073709551615\nLF:"),
        // Entries come in any order, and a source may have a record for each test.
        "SF:a.c\nDA:3,0\nDA:0,9\nDA:1,1\nFNDA:1,f\nFN:1,f\nBRDA:3,0,0,-\nend_of_recordTN:other\nSF:./a.c\nFN:1,f\nFNDA:2,f\n\
         DA:2,3e0\nDA:1,2\nBRDA:2,0,0,3\nBRDA:2,0,1,0\nend_of_record"
            .to_owned(),
        format!("\u{feff}{}\r\n", LCOV_1.replace('\n', " \r\n\r\n")),
    ] {
        assert_eq!(read_back(&tracefile), wanted, "{tracefile}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{LCOV_1}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read_back(utf16), wanted);
}

#[test]
fn a_bad_tracefile_is_refused_with_its_line() {
    let scratch = Scratch::new();
    for (tracefile, cause) in [
        ("", "in.info: the tracefile has no counts of lines"),
        ("SF:a.c\nLF:3\nLH:2\nend_of_record\n", "no counts of lines"),
        (&LCOV_1[..LCOV_1.len() - 14], "in.info:16: the tracefile is cut short"),
        ("<?xml version=\"1.0\"?>", "in.info:1: not a line of an lcov tracefile"),
        ("SF:a.c\nDA:1,1\nSF:b.c\n", "in.info:3: a record starts before end_of_record"),
        ("SF:a.c\nDA:1\n", "in.info:2: expected a count"),
        ("SF:a.c\nDA:4000000000,1\n", "past the limit of 10000000"),
        ("DA:1,1\n", "a count comes before SF:"),
    ] {
        scratch.write("in.info", tracefile);
        assert_says(scratch.failure("cov report --add=in.info"), cause);
    }
}

#[test]
fn an_export_comes_back_as_it_was() {
    let scratch = true_fixtures();
    cov(&scratch, &format!("export -format=lcov {BUILD} -o all.info"));
    let exported = text_of(&scratch, "all.info");
    assert_eq!(read_lcov(&cov(&scratch, "export -format=lcov --add=all.info").out), read_lcov(&exported));
}

#[test]
fn adding_the_tracefile_of_a_run_is_adding_its_profile() {
    let scratch = fixtures();
    let export = |rest: &str| {
        cov(&scratch, &format!("export -format=lcov -path-equivalence=/project,. orders.o -object tax.o {rest}")).out
    };
    scratch.write("other.info", export("-instr-profile=raw/orders-2.profraw"));
    assert_eq!(export("-instr-profile=raw/orders-1.profraw --add=other.info"), export("-instr-profile=raw"));
}

#[test]
fn another_compiler_has_other_lines_functions_and_branches() {
    let scratch = true_fixtures();
    let records = "SF:src/modes.c\nFN:3,main\nFNDA:5,main\nDA:3,5\nDA:6,5\nend_of_record\n\
                   SF:src/lines.cpp\nDA:41,1\nDA:47,1\nBRDA:47,0,0,1\nBRDA:47,0,1,1\nBRDA:47,e0,2,0\nend_of_record\n";
    scratch.write("gcc.info", records);
    let records = read_lcov(&cov(&scratch, &format!("export -format=lcov {BUILD} --add=gcc.info")).out);
    assert_eq!(records["src/modes.c"].functions, [("main".into(), (4, 8))].into());
    assert_eq!([3, 6, 8].map(|line| records["src/modes.c"].lines[&line]), [5, 7, 1]);
    assert_eq!(records["src/lines.cpp"].branches[&47], [Some(1), Some(1), None]);
    // This line ran only there, and nothing says which way it went.
    assert!(!records["src/lines.cpp"].branches.contains_key(&41));
}

#[test]
fn what_a_tracefile_lacks_is_unknown() {
    let scratch = true_fixtures();
    scratch.write("web/src/app.js", "run();\nidle();\n");
    scratch.write("web/coverage/lcov.info", "SF:src/app.js\nDA:1,1\nDA:2,0\nend_of_record\n");
    let flags = format!("{BUILD} --add=web/coverage/lcov.info");
    let table = cov(&scratch, &format!("report {flags}")).out;
    let row: Vec<_> = fields(&table, "web/src/app.js")[0].split_whitespace().collect();
    assert_eq!(row.join(" "), "- - - - - - 2 1 50.00% - - -");
    assert_says(cov(&scratch, &format!("report -format=json {flags}")).out, r#""functions":null,"regions":null,"#);
    assert_says(cov(&scratch, &format!("show {flags}")).out, "    2|      0|idle();\n");
    cov(&scratch, &format!("report {flags} --fail-under-lines=50"));
    let failure = scratch.failure(&format!("cov report {flags} --fail-under-regions=1"));
    assert_says(failure, "cannot judge: a tracefile has the lines of web/src/app.js, but not its regions");
}

#[test]
fn the_paths_of_another_checkout_are_found_here() {
    let scratch = true_fixtures();
    let record = |path: &str| format!("SF:{path}\nDA:3,7\nend_of_record\n");
    let added = |tracefile: String, flags: &str| {
        scratch.write("other.info", tracefile);
        let printed = cov(&scratch, &format!("export -format=lcov {BUILD} --add=other.info {flags}"));
        (read_lcov(&printed.out)["src/idle.c"].lines[&3], printed.messages)
    };
    for folder in ["/ci/shop/", r"D:\a\shop\", "../"] {
        let (count, messages) = added(record(&format!("{folder}src/idle.c")) + &record("/usr/include/other.h"), "");
        assert_eq!(count, 7, "{folder}");
        assert_says(&messages, "are taken for those in /");
        assert_says(messages, "other.info: left out 1 record of sources outside the root");
    }
    // Nothing tells which of two folders is the checkout.
    let doubtful = record("/ci/a/src/idle.c") + &record("/ci/b/src/idle.c");
    let (count, messages) = added(doubtful.clone(), "");
    assert_eq!(count, 0);
    assert_says(messages, "none of its paths is that of a source here");
    assert_eq!(added(doubtful, "-path-equivalence=/ci/b,.").0, 7);
}

#[test]
fn a_tracefile_of_a_longer_source_fails_a_gate() {
    let scratch = true_fixtures();
    scratch.write("old.info", "SF:src/idle.c\nDA:30,1\nend_of_record\n");
    let failure = scratch.failure(&format!("cov report {BUILD} --add=old.info --fail-under-lines=1"));
    assert_says(failure, "src/idle.c: it has 4 lines, but its counts are of one with 30");
}

/// A tracefile in which so many of the lines of each source ran, and so many did not.
fn tracefile(files: &[(&str, u32, u32)]) -> String {
    let record = |&(path, run, missed): &(&str, u32, u32)| {
        let lines: String = (1..=run + missed).map(|line| format!("DA:{line},{}\n", u32::from(line <= run))).collect();
        format!("SF:{path}\n{lines}end_of_record\n")
    };
    files.iter().map(record).collect()
}

#[test]
fn a_baseline_shows_the_change_of_each_file_and_of_all() {
    // Now 12 of 15 lines of orders.cpp run, 12 of 17 of tax.cpp, and 37 of 50 in all.
    let scratch = fixtures();
    let before = [
        ("/ci/src/orders.cpp", 9, 1),
        ("/ci/src/pricing/tax.cpp", 12, 5),
        ("/ci/src/gone.cpp", 19, 4),
        ("/usr/x.h", 0, 9),
    ];
    scratch.write("base.info", tracefile(&before));
    let flags = format!("{ORDERS} --root=. --baseline=base.info");
    let table = cov(&scratch, &format!("report {flags}")).out;
    let last_cells: Vec<_> =
        table.lines().filter(|line| line.contains('%')).filter_map(|line| line.split(' ').next_back()).collect();
    assert_eq!(last_cells, ["-10.00", "new", "0.00", "-6.00"]);
    assert_says(
        cov(&scratch, &format!("report -format=markdown {flags}")).out,
        "a change of **-6.00** points from 80.00%",
    );
    assert_says(
        cov(&scratch, &format!("report -format=json {flags}")).out,
        r#""baseline_lines":{"covered":40,"total":50,"#,
    );
    assert_says(cov(&scratch, &format!("show -format=html {flags}")).out, r#"<td class="number">-10.00</td>"#);
    assert_says(cov(&scratch, &format!("export {flags}")).messages, "from 80.00% to 74.00% (-6.00 points)");

    cov(&scratch, &format!("report {flags} --fail-on-drop=6"));
    assert_says(scratch.failure(&format!("cov report {flags} --fail-on-drop=5.9")), "which is past --fail-on-drop=5.9");
    // What the report leaves out is left out of the baseline too.
    cov(&scratch, &format!("report {flags} --fail-on-drop=0 --include-source=tax.cpp"));
}

#[test]
fn a_baseline_of_another_project_fails_the_gate() {
    let scratch = fixtures();
    scratch.write("base.info", tracefile(&[("other.c", 0, 1)]));
    let failure = scratch.failure(&format!("cov report {ORDERS} --baseline=base.info --fail-on-drop=0"));
    assert_says(failure, "cannot judge: base.info: it has none of the sources of the report");
    assert_says(scratch.failure(&format!("cov report {ORDERS} --fail-on-drop=0")), "--baseline");
}
