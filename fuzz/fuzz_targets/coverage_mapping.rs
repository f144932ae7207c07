//! Coverage mappings, in every kind of object, through to each report that reads no source file.
#![no_main]

use std::io::sink;
use std::sync::LazyLock;

use libfuzzer_sys::{Corpus, fuzz_target};
use profweld::coverage::{Counts, Coverage, DisplayOptions, ExportOptions, LoadOptions, Object, Report, Rules};
use profweld::instr::{MergeOptions, Merger};
use profweld_fuzz::{file_with, fixture, init, only_if};

/// Thin archives are left out, since they name other files.
const MAGICS: [&[u8]; 7] =
    [b"llvmcovm", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"\x64\x86", b"\0asm", b"!<arch>\n"];

/// Cobertura and lcov list every line, and one region may span millions.
const MOST_LINES: u64 = 100_000;

/// The counts of the fixtures that seed the fuzzer.
static COUNTS: LazyLock<Counts<'static>> = LazyLock::new(|| {
    let mut merger = Merger::new(MergeOptions::default());
    for program in ["orders", "portable", "words"] {
        merger
            .add_bytes(program, &std::fs::read(fixture(&format!("coverage/{program}.profdata"))).unwrap(), 1)
            .unwrap();
    }
    Counts::from_merged(&merger.finish().unwrap()).unwrap()
});

fuzz_target!(init: init(), |data: &[u8]| -> Corpus {
    only_if(MAGICS.iter().any(|magic| data.starts_with(magic)), || report_on(data))
});

fn report_on(data: &[u8]) {
    let file = file_with(data);
    let mut object = Object::new(file.path());
    let mut options = LoadOptions::default();
    object.architecture = data.starts_with(b"\xca\xfe\xba\xbe").then(|| "arm64".parse().unwrap());
    options.rules = if data.len().is_multiple_of(2) { Rules::Llvm } else { Rules::Exact };
    let Ok(coverage) = Coverage::load(&[object], &COUNTS, &options) else { return };

    let report = Report::new(&coverage, coverage.files());
    let export = ExportOptions::default();
    let totals = report.totals();
    assert!([totals.lines, totals.regions, totals.branches, totals.mcdc].iter().all(|it| it.covered <= it.total));
    report.write_json(&export, &mut sink()).unwrap();
    report.write_table(&DisplayOptions::default(), &mut sink()).unwrap();
    if totals.lines.total < MOST_LINES {
        report.write_lcov(&export, &mut sink()).unwrap();
        report.write_cobertura(&export, &mut sink()).unwrap();
    }
}
