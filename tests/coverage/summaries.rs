//! The lines that never ran, and the formats for pull requests, scripts and SonarQube.

use crate::common::Scratch;
use crate::common::counts::assert_says;
use crate::lcov::read_lcov;
use crate::{ORDERS, cov, fields, fixtures};

#[test]
fn a_table_can_end_in_the_lines_that_never_ran() {
    let scratch = fixtures();
    let table = cov(&scratch, &format!("report {ORDERS} --show-missing")).out;
    assert!(fields(&table, "pricing/tax.cpp")[0].ends_with("%  8-9, 21-23"), "{table}");
    let table = cov(&scratch, &format!("report {ORDERS} --show-missing -show-functions src/pricing/tax.cpp")).out;
    assert!(fields(&table, "tax.cpp:_ZL4ratei")[0].ends_with("%  8-9"), "{table}");
}

#[test]
fn json_and_sonarqube_have_the_lines_of_lcov() {
    let scratch = fixtures();
    let summary = cov(&scratch, &format!("report -format=json {ORDERS}")).out;
    let summary: serde_json::Value = serde_json::from_str(&summary).unwrap();
    assert_eq!(summary["totals"]["lines"], serde_json::json!({"covered": 37, "total": 50, "percent": 74.0}));
    let mut xml = String::new();
    let records = read_lcov(&cov(&scratch, &format!("export -format=lcov {ORDERS}")).out);
    for (index, (path, record)) in records.iter().enumerate() {
        let missed: Vec<_> = record.lines.iter().filter(|&(_, &count)| count == 0).map(|(line, _)| line).collect();
        assert_eq!(summary["files"][index]["path"], **path);
        assert_eq!(summary["files"][index]["missed_lines"], serde_json::json!(missed));

        xml += &format!("<file path=\"{path}\">\n");
        for (line, &count) in &record.lines {
            xml += &format!("<lineToCover lineNumber=\"{line}\" covered=\"{}\"", count > 0);
            if let Some(ways) = record.branches.get(line) {
                let taken = ways.iter().filter(|&&count| count > Some(0)).count();
                xml += &format!(" branchesToCover=\"{}\" coveredBranches=\"{taken}\"", ways.len());
            }
            xml += "/>\n";
        }
        xml += "</file>\n";
    }
    let exported = cov(&scratch, &format!("export -format=sonarqube {ORDERS}")).out;
    assert_says(exported, &format!("<coverage version=\"1\">\n{xml}</coverage>\n"));
}

fn markdown_of(tracefile: String) -> String {
    let scratch = Scratch::new();
    scratch.write("in.info", tracefile);
    cov(&scratch, "report -format=markdown --add=in.info").out
}

#[test]
fn a_path_stays_text_in_markdown() {
    let markdown = markdown_of("SF:a|`b` <img> [c](d) @e *f* &amp;\x1b.c\nDA:1,0\nend_of_record\n".to_owned());
    let cell = fields(&markdown, "| <code>")[0].split_once("</code> | 1 | 1 | 0.00% |").unwrap().0;
    assert!(!cell.contains(['|', '`', '<', '[', '@', '*', '\\', '\x1b']) && !cell.contains("&amp;"), "{cell}");
    assert!(cell.starts_with("a&#124;&#96;b"));
}

#[test]
fn markdown_fits_a_comment_and_keeps_the_worst_files() {
    let record = |number: u32| {
        let lines: String =
            (1..=if number == 1999 { 999 } else { 3 }).map(|line| format!("DA:{line},{}\n", line % 2)).collect();
        format!("SF:src/of/some/depth/file{number}.c\n{lines}end_of_record\n")
    };
    let markdown = markdown_of((0..2000).map(record).collect());
    assert!((50_000..60_000).contains(&markdown.len()));
    assert!(fields(&markdown, "| `src/of/some/depth/file1999.c`")[0].ends_with(" 38, 40, … |"));
    assert!(markdown.ends_with(" of 2000 files with the most missed lines.\n"));
}

#[test]
fn help_lists_only_the_formats_of_its_command() {
    for (command, formats) in [
        ("export", "text, json, lcov, cobertura, sonarqube"),
        ("report", "text, json, markdown"),
        ("show", "text, html"),
    ] {
        let help = cov(&Scratch::new(), &format!("{command} --help")).out;
        assert_says(help.split_whitespace().collect::<Vec<_>>().join(" "), &format!("[possible values: {formats}]"));
    }
}
