//! The JSON of `--report`.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use crate::diagnostic::{Result, Warning, WarningKind};
use crate::edit::Fitted;
use crate::fleet::{Contribution, Inputs, Kind, Report, Shares};
use crate::profile::Release;
use crate::system::{Output, Written};

/// The version of the JSON. It rises when a field changes its meaning or goes away.
const VERSION: u32 = 1;

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    succeeded: bool,
    error: Option<String>,
    kind: Option<&'static str>,
    inputs: Counts,
    rejected: Vec<Rejected<'a>>,
    conflicts: Vec<Conflict<'a>>,
    overflows: Vec<Finding<'a>>,
    build_ids: BTreeMap<String, u64>,
    counts: Totals,
    operands: Vec<Operand>,
    largest_inputs: Vec<Share>,
    llvm_version: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fitted: Option<Fitted>,
    output: Option<Produced>,
}

#[derive(Serialize)]
struct Counts {
    total: u64,
    merged: u64,
    empty: u64,
    rejected: usize,
}

#[derive(Serialize)]
struct Rejected<'a> {
    path: &'a str,
    reason: String,
}

#[derive(Serialize)]
struct Finding<'a> {
    function: Option<&'a str>,
    path: Option<&'a str>,
    count: u64,
}

#[derive(Serialize)]
struct Conflict<'a> {
    #[serde(flatten)]
    finding: Finding<'a>,
    kind: &'static str,
    reason: &'a str,
}

#[derive(Serialize)]
struct Totals {
    total: u128,
    weighted: f64,
}

#[derive(Serialize)]
struct Operand {
    position: usize,
    weight: f64,
    #[serde(flatten)]
    share: Share,
}

#[derive(Serialize)]
struct Share {
    path: String,
    total: u128,
    share: f64,
}

#[derive(Serialize)]
struct Produced {
    path: String,
    size: u64,
    crc32: Option<u32>,
}

/// How a merge went, however far it came.
pub(super) struct Outcome<'a> {
    pub inputs: &'a Inputs,
    pub report: &'a Report,
    pub findings: &'a [Warning],
    pub release: Option<Release>,
    pub fitted: Option<Fitted>,
    pub output: Option<&'a Path>,
    pub result: &'a Result<Written>,
}

impl Outcome<'_> {
    pub fn write(&self, target: Output<'_>) -> Result<()> {
        let Self { inputs, report, findings, release, fitted, output, result } = *self;
        let nothing = Shares::default();
        let shares = report.shares.as_ref().unwrap_or(&nothing);
        let share =
            |path: String, gave: Contribution| Share { path, total: gave.total(), share: shares.share_of(gave) };
        let operands = shares.operands.iter().map(|operand| {
            let (path, weight) = inputs.get(operand.position);
            Operand {
                position: operand.position,
                weight: weight.to_f64(),
                share: share(path.display().to_string(), operand.gave),
            }
        });
        let Report { merged, empty, .. } = *report;
        let findings = findings.iter().chain(result.iter().flat_map(|written| &written.warnings));
        let document = Document {
            version: VERSION,
            succeeded: result.is_ok(),
            error: result.as_ref().err().map(|error| crate::cli::advice::of_error(error).to_string()),
            kind: report.kind.map(|kind| if kind == Kind::Sample { "sample" } else { "instr" }),
            inputs: Counts { total: report.total(), merged, empty, rejected: report.rejected.len() },
            rejected: report.rejected.iter().map(|bad| Rejected { path: &bad.input, reason: bad.reason() }).collect(),
            conflicts: findings.clone().filter_map(conflict).collect(),
            overflows: findings.filter(|warning| warning.kind() == WarningKind::Overflow).map(finding).collect(),
            build_ids: report.build_ids.iter().map(|(id, &files)| (hex::encode(id), files)).collect(),
            counts: Totals { total: shares.all.total(), weighted: shares.all.weighted() },
            operands: operands.collect(),
            largest_inputs: shares.largest_inputs.iter().map(|input| share(input.name.clone(), input.gave)).collect(),
            llvm_version: release.map(Release::major),
            fitted,
            output: result.as_ref().ok().map(|written| Produced {
                path: output.map_or("-".into(), |path| path.display().to_string()),
                size: written.size,
                crc32: written.crc32,
            }),
        };
        let print = |out: &mut dyn std::io::Write| {
            serde_json::to_writer_pretty(&mut *out, &document).map_err(std::io::Error::from)?;
            Ok(writeln!(out)?)
        };
        target.produce(print).map(drop)
    }
}

fn finding(warning: &Warning) -> Finding<'_> {
    Finding { function: warning.function(), path: warning.file(), count: warning.count() }
}

fn conflict(warning: &Warning) -> Option<Conflict<'_>> {
    let kind = match warning.kind() {
        WarningKind::HashMismatch => "hash-mismatch",
        WarningKind::CountMismatch => "count-mismatch",
        _ => return None,
    };
    Some(Conflict { finding: finding(warning), kind, reason: warning.message() })
}
