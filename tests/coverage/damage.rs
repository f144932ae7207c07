//! A damaged object gets an error with its file and offset, and never a crash.

use std::io::sink;

use profweld::coverage::{Counts, Coverage, DisplayOptions, ExportOptions, LoadOptions, Object, Report, Rules};
use profweld::{ErrorKind, Fault};

use crate::common::counts::assert_says;
use crate::common::{Scratch, fixture};
use crate::forge::{self, Function, counter, expansion, object, region, sum};
use crate::mappings::{decision, pairs};

#[test]
fn each_kind_of_damage_is_named_with_its_place() {
    let with = |regions: Vec<Vec<u64>>| Function::new("f", 1, regions);
    let ring = Function { expressions: vec![[sum(1); 2], [sum(0); 2]], ..with(vec![region(&[sum(0)], 1)]) };
    let nested = |depth: u64, last: u64| {
        let outer = (1..=depth).map(|id| vec![region(&[expansion(id)], 1)]);
        Function { files: outer.chain([vec![region(&[last], 1)]]).collect(), ..with(Vec::new()) }
    };
    for (function, cause) in [
        (ring, "a count depends on itself"),
        (with(vec![region(&[sum(3)], 1)]), "there is no expression 3"),
        (with(vec![region(&[56], 1)]), "unknown kind of region 7"),
        (with(vec![vec![counter(0), 1, 9, 0, 2]]), "a region ends before it starts"),
        (with(vec![vec![counter(0), 1, 1, 4_000_000_000, 2]]), "past the limit of 10000000"),
        (with(vec![vec![counter(0), 1 << 40]]), "a number has over 32 bits"),
        (with(vec![region(&[expansion(5)], 1)]), "file 5 is missing"),
        (nested(2, expansion(1)), "or is expanded twice"),
        (nested(2, expansion(0)), "macros nest deeper"),
        (nested(513, counter(0)), "macros nest deeper than the limit of 512"),
        (decision(3, &[[2, 0], [2, 0]]), "do not lead from its start to its end"),
        (decision(3, &pairs(31)), "more paths than the limit of 2147483646"),
    ] {
        let scratch = Scratch::new();
        let flags = forge::write(&scratch, &[object(&[with(vec![region(&[1], 1)])]), object(&[function])], "f 1 1 1");
        let failure = scratch.failure(&format!("cov report {flags}"));
        assert!(failure.starts_with("error: 1: offset "), "{failure}");
        assert_says(failure, cause);
    }
}

#[test]
fn the_deepest_macros_can_be_shown() {
    let outer = (1..=512).map(|id| vec![region(&[expansion(id)], 1)]);
    let function =
        Function { files: outer.chain([vec![region(&[counter(0)], 1)]]).collect(), ..Function::new("f", 1, []) };
    let scratch = Scratch::new();
    scratch.write("a.c", "MACRO_USE\n");
    let flags =
        forge::write(&scratch, &[object(&[function])], "f 1 1 1") + " -path-equivalence=/src,. -show-expansions -j 2";
    for format in ["text", "html"] {
        assert!(crate::cov(&scratch, &format!("show -format={format} {flags}")).out.matches("MACRO_US").count() > 512);
    }
}

#[test]
fn too_many_executed_paths_are_refused() {
    let scratch = Scratch::new();
    let profile = format!("f 1 1 1 $16384{}", " 255".repeat(16_384));
    let flags = forge::write(&scratch, &[object(&[decision((1 << 17) - 1, &pairs(16))])], &profile);
    assert_says(
        scratch.failure(&format!("cov report {flags}")),
        "0: f: more paths ran through one decision than the limit",
    );
}

#[test]
fn no_changed_or_missing_byte_crashes_a_report() {
    let scratch = Scratch::new();
    let counts = Counts::open(fixture("coverage/portable.profdata")).unwrap();
    let mut load = LoadOptions::default();
    load.moved_sources.add("/project", fixture("coverage").to_str().unwrap());
    let export = ExportOptions::default();
    let mut display = DisplayOptions::default();
    display.expansions = true;
    display.region_counts = true;
    display.mcdc = true;
    display.color = true;
    let sound = std::fs::read(fixture("coverage/containers/bare.covmapping")).unwrap();
    let cut = (0..sound.len()).map(|length| sound[..length].to_vec());
    let changed = (0..sound.len()).flat_map(|at| [0x01, 0x04, 0x80].map(|bit| (at, bit))).map(|(at, bit)| {
        let mut bytes = sound.clone();
        bytes[at] ^= bit;
        bytes
    });
    let mut refused = 0;
    let mut reported = 0;
    for (turn, bytes) in cut.chain(changed).enumerate() {
        load.rules = if turn % 4 == 0 { Rules::Llvm } else { Rules::Exact };
        match Coverage::load(&[Object::new(scratch.write("object", bytes))], &counts, &load) {
            Ok(coverage) => {
                let report = Report::new(&coverage, coverage.files());
                report.write_json(&export, &mut sink()).unwrap();
                report.write_lcov(&export, &mut sink()).unwrap();
                report.write_cobertura(&export, &mut sink()).unwrap();
                report.write_text(&display, &mut sink()).unwrap();
                report.write_html(&display, &mut sink()).unwrap();
                reported += 1;
            }
            Err(error) => {
                assert!(error.file().is_some_and(|file| file.ends_with("object")), "{error}");
                assert!(error.fault() == Fault::BadInput && error.kind() != ErrorKind::Io, "{error}");
                refused += 1;
            }
        }
    }
    assert!(refused > 300 && reported > 100, "{refused} refused, {reported} reported");
}
