//! Counts say what really ran, and every format prints the same ones.

use std::collections::BTreeMap;

use crate::common::Scratch;
use crate::common::counts::assert_says;
use crate::lcov::{LcovRecord, read_lcov};
use crate::{ORDERS, PROGRAMS, cov, fields, fixtures, json_of, text_of, true_fixtures};

const WORDS: &str = "-instr-profile=words.profdata -path-equivalence=/project,. words.o";

fn records(scratch: &Scratch, flags: &str) -> BTreeMap<String, LcovRecord> {
    read_lcov(&cov(scratch, &format!("export -format=lcov {flags}")).out)
}

/// Programs in C, C++ and Rust.
fn all_projects() -> [(Scratch, &'static str); 3] {
    [(true_fixtures(), PROGRAMS), (fixtures(), ORDERS), (fixtures(), WORDS)]
}

#[test]
fn each_line_has_the_count_that_its_comment_says() {
    let scratch = true_fixtures();
    let mut checked = 0;
    for (path, record) in records(&scratch, &format!("{PROGRAMS} -object build/statics")) {
        let source = text_of(&scratch, &path);
        for (number, line) in (1..).zip(source.lines()) {
            if let Some((_, count)) = line.split_once("// ran ") {
                assert_eq!(record.lines.get(&number).copied(), count.parse().ok(), "{path}:{number}: {line}");
                checked += 1;
            }
        }
        assert!(record.lines.keys().all(|&number| number as usize <= source.lines().count()), "{path}");
    }
    assert_eq!(checked, 30);
}

#[test]
fn a_function_is_one_place_and_its_branches_are_those_of_all_its_instances() {
    let record = &records(&true_fixtures(), PROGRAMS)["src/lines.cpp"];
    let starts: Vec<_> = record.functions.values().filter(|(line, _)| (63..77).contains(line)).collect();
    assert_eq!(starts, [&(63, 2), &(71, 3)]);
    // Neither instance of `halves` takes all four ways.
    assert_eq!(record.branches[&72], [2, 1, 1, 1].map(Some));
    // The condition of a macro in a macro counts where it is used, and `while (0)` has one way.
    assert_eq!(record.branches[&54], [0, 1].map(Some));
    assert_eq!(record.branches[&60], [Some(1)]);
}

#[test]
fn the_conditions_of_a_decision_are_covered_by_all_its_instances_together() {
    let totals = json_of(&cov(&true_fixtures(), &format!("export {PROGRAMS}")))["totals"].take();
    assert_eq!([&totals["mcdc"]["covered"], &totals["mcdc"]["count"]], [2, 2]);
}

#[test]
fn the_order_of_objects_and_the_number_of_threads_change_nothing() {
    let scratch = true_fixtures();
    let reversed = "build/idle -object build/slow -object build/fast -object build/slow -object build/lines";
    for command in ["export -format=lcov", "export -format=cobertura", "report"] {
        let other = cov(&scratch, &format!("{command} -instr-profile=profiles {reversed} -j 7"));
        assert_eq!(other.out, cov(&scratch, &format!("{command} {PROGRAMS} -j 1")).out, "{command}");
    }
}

#[test]
fn namesakes_in_a_merged_profile_get_a_warning() {
    let scratch = true_fixtures();
    scratch.profweld("merge profiles -o merged.profdata").assert().success();
    let printed = cov(&scratch, &format!("export -format=lcov {}", PROGRAMS.replace("=profiles", "=merged.profdata")));
    assert_says(&printed.messages, "nothing tells the counts of these namesakes apart");
    // Its build id still shows that this program never ran.
    assert_eq!(read_lcov(&printed.out)["src/idle.c"].lines[&3], 0);
}

#[test]
fn a_static_function_whose_mapping_the_linker_has_dropped_gets_a_warning() {
    let printed = cov(&true_fixtures(), "report -instr-profile=profiles/statics.profraw build/statics");
    assert_says(printed.messages, "util.c:reset at src/net/util.c:3: two sources with one file name");
}

#[test]
fn all_formats_have_the_same_totals() {
    for (scratch, flags) in all_projects() {
        let mut sums = [[0; 2]; 3];
        for totals in records(&scratch, flags).values().map(LcovRecord::totals) {
            for (sum, value) in sums.as_flattened_mut().iter_mut().zip(totals.as_flattened()) {
                *sum += value;
            }
        }
        let json = json_of(&cov(&scratch, &format!("export {flags}")))["totals"].take();
        let in_json = |measure: &str| ["covered", "count"].map(|key| json[measure][key].as_u64().unwrap());
        assert_eq!(["lines", "functions", "branches"].map(in_json), sums);

        let table = cov(&scratch, &format!("report {flags}")).out;
        let cells: Vec<_> = fields(&table, "TOTAL")[0].split_whitespace().map(|it| it.parse().unwrap_or(0)).collect();
        assert_eq!([6, 3, 9].map(|column| [cells[column] - cells[column + 1], cells[column]]), sums);

        let [[lines_run, lines], _, [taken, branches]] = sums;
        assert_says(
            cov(&scratch, &format!("export -format=cobertura {flags}")).out,
            &format!(
                r#"lines-covered="{lines_run}" lines-valid="{lines}" branches-covered="{taken}" branches-valid="{branches}""#
            ),
        );
        let failure = scratch.failure(&format!("cov show {flags} --fail-under-lines=100"));
        assert_says(failure, &format!("{lines_run} of {lines} lines ran"));
    }
}

#[test]
fn annotated_text_has_the_lines_of_lcov() {
    for (scratch, flags) in all_projects() {
        for (path, record) in records(&scratch, flags) {
            let text = cov(&scratch, &format!("show -show-instantiations=false -binary-counters {flags} {path}")).out;
            let counted = text.lines().filter_map(|line| {
                let mut columns = line.split('|').map(str::trim);
                Some((columns.next()?.parse::<u32>().ok()?, columns.next()?.parse::<u64>().ok()?))
            });
            let wanted: Vec<_> = record.lines.iter().map(|(&line, &count)| (line, count.min(1))).collect();
            assert_eq!(counted.collect::<Vec<_>>(), wanted, "{path}");
        }
    }
}

/// The count that readers of JSON work out for a line, which follows `LineCoverageStats` of LLVM.
fn count_by_segments(segments: &[serde_json::Value], line: u64) -> Option<u64> {
    let line_of = |segment: &serde_json::Value| segment[0].as_u64().unwrap();
    let wrapped = segments.iter().rfind(|it| line_of(it) < line).filter(|it| it[3] == true);
    let on_line: Vec<_> = segments.iter().filter(|it| line_of(it) == line).collect();
    let entries: Vec<_> = on_line.iter().copied().filter(|it| it[3] == true && it[4] == true).collect();
    let starts_skipped = on_line.first().is_some_and(|it| it[3] == false && it[4] == true);
    if entries.is_empty() && (starts_skipped || wrapped.is_none()) {
        return None;
    }
    let counted = entries.into_iter().filter(|it| it[5] == false).chain(wrapped);
    Some(counted.map(|it| it[2].as_u64().unwrap()).max().unwrap_or(0))
}

#[test]
fn the_segments_of_json_give_the_lines_of_lcov() {
    for (scratch, flags) in all_projects() {
        let records = records(&scratch, flags);
        for file in json_of(&cov(&scratch, &format!("export {flags}")))["files"].as_array().unwrap() {
            let path = file["filename"].as_str().unwrap();
            for line in 1..130 {
                let count = count_by_segments(file["segments"].as_array().unwrap(), line.into());
                assert_eq!(count, records[path].lines.get(&line).copied(), "{path}:{line}");
            }
        }
    }
}
