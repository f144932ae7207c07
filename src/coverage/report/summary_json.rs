//! The totals and the missed lines of each file as JSON, for scripts. This is profweld's own, unlike the export.

use std::borrow::Cow;
use std::io::Write;

use serde::Serialize;

use super::overview::CountedLines;
use super::scope::Report;
use crate::coverage::summary::{CoverageSummary, Measure, Ratio};
use crate::diagnostic::Result;
use crate::text::JsonObject;

#[derive(Serialize)]
struct JsonRatio {
    covered: u64,
    total: u64,
    /// The percentage, or null if there is nothing to cover.
    percent: Option<f64>,
}

impl From<Ratio> for JsonRatio {
    fn from(ratio: Ratio) -> Self {
        Self { covered: ratio.covered, total: ratio.total, percent: (ratio.total > 0).then(|| ratio.percent()) }
    }
}

/// A measure that is unknown is null.
#[derive(Serialize)]
struct JsonTotals {
    lines: JsonRatio,
    functions: Option<JsonRatio>,
    regions: Option<JsonRatio>,
    branches: Option<JsonRatio>,
    mcdc: Option<JsonRatio>,
    #[serde(skip_serializing_if = "Option::is_none")]
    added_lines: Option<JsonRatio>,
    /// With a baseline, this is null for a new file.
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline_lines: Option<Option<JsonRatio>>,
}

impl JsonTotals {
    fn new(summary: CoverageSummary, added: Option<Ratio>, baseline: Option<Option<Ratio>>) -> Self {
        let known = |measure| summary.known(measure).map(JsonRatio::from);
        Self {
            lines: summary.lines.into(),
            functions: known(Measure::Functions),
            regions: known(Measure::Regions),
            branches: known(Measure::Branches),
            mcdc: known(Measure::Mcdc),
            added_lines: added.map(JsonRatio::from),
            baseline_lines: baseline.map(|before| before.map(JsonRatio::from)),
        }
    }
}

#[derive(Serialize)]
struct JsonFile<'a> {
    path: Cow<'a, str>,
    #[serde(flatten)]
    totals: JsonTotals,
    missed_lines: Vec<u32>,
}

impl Report<'_> {
    /// Writes an object with `totals`, and with `files`, each of which has its `path`, its totals and `missed_lines`.
    ///
    /// With a change, the files are those that it adds code to, and only added lines are listed as missed.
    pub fn write_summary_json(&self, out: &mut dyn Write) -> Result<()> {
        let files = self.added_lines_of_files().unwrap_or_else(|| self.lines_of_files());
        let added = self.change.map(|change| change.added_lines(self.coverage));
        let totals = JsonTotals::new(self.totals(), added, self.baseline.map(|baseline| Some(baseline.lines())));
        JsonObject::new(out).field("totals", totals)?.list("files", &files, |file| self.json_file(file))?.end()
    }

    fn json_file<'f>(&self, counted: &'f CountedLines<'_>) -> JsonFile<'f> {
        let before = self.baseline.map(|baseline| baseline.lines_of(counted.file));
        JsonFile {
            path: String::from_utf8_lossy(counted.name),
            totals: JsonTotals::new(counted.file.summary(), self.change.map(|_| counted.ratio()), before),
            missed_lines: counted.lines.each().filter(|line| line.count == 0).map(|line| line.line).collect(),
        }
    }
}
