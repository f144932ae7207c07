//! Unified diffs, through to the table of the lines that they add to the sources of a fixture.
#![no_main]

use std::io::sink;
use std::sync::LazyLock;

use libfuzzer_sys::{Corpus, fuzz_target};
use profweld::coverage::{Counts, Coverage, DisplayOptions, LoadOptions, Object, Patch, Report};
use profweld_fuzz::{fixture, init, only_if};

const STARTS: [&[u8]; 5] = [b"diff ", b"--- ", b"Only in ", b"Binary files ", b"\xff\xfe"];

static COVERAGE: LazyLock<Coverage> = LazyLock::new(|| {
    let mut options = LoadOptions::default();
    options.moved_sources.add("/project", fixture("coverage").to_str().unwrap());
    let objects = ["coverage/orders.o", "coverage/tax.o"].map(|path| Object::new(fixture(path)));
    Coverage::load(&objects, &Counts::open(fixture("coverage/orders.profdata")).unwrap(), &options).unwrap()
});

fuzz_target!(init: init(), |data: &[u8]| -> Corpus {
    only_if(STARTS.iter().any(|start| data.starts_with(start)), || report_on(data))
});

/// The patch is given no folder, so that its paths lead to no file but the fixture's sources.
fn report_on(data: &[u8]) {
    let Ok(patch) = Patch::parse(data) else { return };
    let change = patch.apply_to(&COVERAGE);
    let added = change.added_lines(&COVERAGE);
    assert!(added.covered <= added.total);
    let report = Report::new(&COVERAGE, COVERAGE.files()).with_change(&change);
    report.write_table(&DisplayOptions::default(), &mut sink()).unwrap();
    report.write_markdown(&DisplayOptions::default(), &mut sink()).unwrap();
}
