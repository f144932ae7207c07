//! lcov tracefiles, added to the coverage of a fixture and compared with it.
#![no_main]

use std::io::sink;
use std::sync::LazyLock;

use libfuzzer_sys::{Corpus, fuzz_target};
use profweld::coverage::{
    Baseline, Counts, Coverage, DisplayOptions, ExportOptions, LoadOptions, Object, Report, Tracefile,
};
use profweld_fuzz::{fixture, init, only_if};

/// JSON goes through every line up to the last, and a tracefile may name one in the millions.
const MOST_LINES: u32 = 100_000;

static COUNTS: LazyLock<Counts<'static>> = LazyLock::new(|| Counts::open(fixture("coverage/orders.profdata")).unwrap());

fuzz_target!(init: init(), |data: &[u8]| -> Corpus {
    only_if(data.starts_with(b"SF:") || data.starts_with(b"TN:"), || report_on(data))
});

/// The root keeps the report to the fixtures, whatever paths the tracefile has.
fn report_on(data: &[u8]) {
    let Ok(tracefile) = Tracefile::parse(data) else { return };
    let mut options = LoadOptions::default();
    options.moved_sources.add("/project", fixture("coverage").to_str().unwrap());
    options.sources.root = Some(fixture("coverage"));
    options.tracefiles.push(tracefile.clone());
    let coverage = Coverage::load(&[Object::new(fixture("coverage/orders.o"))], &COUNTS, &options).unwrap();
    let baseline = Baseline::new(&tracefile, &coverage);
    let report = Report::new(&coverage, coverage.files()).with_baseline(&baseline);

    let export = ExportOptions::default();
    let display = DisplayOptions::default();
    report.write_table(&display, &mut sink()).unwrap();
    report.write_markdown(&display, &mut sink()).unwrap();
    report.write_summary_json(&mut sink()).unwrap();
    report.write_cobertura(&export, &mut sink()).unwrap();
    report.write_html(&display, &mut sink()).unwrap();
    if coverage.files().flat_map(|file| file.lines()).all(|line| line.line < MOST_LINES) {
        report.write_json(&export, &mut sink()).unwrap();
    }

    // What is exported can be read again.
    let mut lcov = Vec::new();
    report.write_lcov(&export, &mut lcov).unwrap();
    Tracefile::parse(&lcov).unwrap();
}
