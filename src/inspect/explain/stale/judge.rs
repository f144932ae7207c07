//! Deciding for each function of a profile whether a build has it, and in the same shape.

use hashbrown::HashSet;
use serde::Serialize;

use crate::binary::{CodeFunctions, CountedFunctions};
use crate::diagnostic::{Error, Remedy, Result, Warning, WarningKind, counted};
use crate::inspect::explain::breakdown::FunctionCounts;
use crate::inspect::explain::{Attribution, Breakdown, share};
use crate::inspect::report::ReportSubject;
use crate::instr::Kind;
use crate::profile::StaticName;
use crate::text::{grouped, percent};

/// What a build can tell about its functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Evidence {
    Names,
    Hashes,
    Symbols,
    DebugInfo,
    ProbeChecksums,
}

impl Evidence {
    pub fn description(self) -> &'static str {
        match self {
            Self::Names => "names",
            Self::Hashes => "structural hashes",
            Self::Symbols => "symbols",
            Self::DebugInfo => "debug info",
            Self::ProbeChecksums => "probe checksums",
        }
    }
}

/// Counts that cannot be used, and the function that is to blame.
#[derive(Clone, Copy)]
pub(super) struct Loss<'a> {
    pub function: &'a FunctionCounts,
    pub count: u64,
}

#[derive(Default)]
pub(super) struct Judgement<'a> {
    pub reshaped: Vec<Loss<'a>>,
    pub gone: Vec<Loss<'a>>,
    pub checked: Vec<Evidence>,
    /// With why not, and what follows from that.
    pub unchecked: Vec<(Evidence, &'static str)>,
    pub warnings: Vec<Warning>,
}

/// Judges an instrumentation profile as a compiler does: by the name of each record, and then by its hash.
pub(super) fn counters<'a>(profile: &'a Breakdown, build: &CountedFunctions) -> Judgement<'a> {
    let names: HashSet<_> = build.records().map(|record| record.md5).collect();
    let shapes: HashSet<_> = build.records().map(|record| [record.md5, record.hash]).collect();
    let mut judgement = Judgement { checked: vec![Evidence::Names, Evidence::Hashes], ..Judgement::default() };
    for function in profile.functions.iter().filter(|function| function.total != 0) {
        let misfits = profile.shapes(function).filter(|(shape, _)| !shapes.contains(&[function.md5, shape.hash]));
        if !names.contains(&function.md5) {
            judgement.gone.push(Loss { function, count: function.total });
        } else if let count @ 1.. = misfits.map(|(_, total)| total).fold(0, u64::saturating_add) {
            judgement.reshaped.push(Loss { function, count });
        }
    }
    judgement.warnings.extend(other_instrumentation(profile, build));
    judgement.warnings.extend(moved_files(profile, &judgement.gone, build));
    judgement
}

fn other_instrumentation(profile: &Breakdown, build: &CountedFunctions) -> Option<Warning> {
    let describe = |kind: Kind| match (kind.contains(Kind::IR), kind.contains(Kind::CONTEXT_SENSITIVE)) {
        (false, _) => "front-end or coverage",
        (true, false) => "IR",
        (true, true) => "context-sensitive IR",
    };
    let ours = describe(profile.instrumentation);
    let theirs = describe(Kind::split_version_word(build.version_word?).ok()?.1);
    let finding = format!("the counts are from {ours} instrumentation and the build has {theirs}, whose hashes differ");
    (ours != theirs).then(|| Warning::new(WarningKind::Notice, finding))
}

/// The name of a static function holds the path of its file, so a build in another folder loses them all.
fn moved_files(profile: &Breakdown, gone: &[Loss<'_>], build: &CountedFunctions) -> Option<Warning> {
    fn without_folder(name: &[u8]) -> Option<[&[u8]; 2]> {
        let name = StaticName::parse(name)?;
        Some([name.file.rsplit(|byte| b"/\\".contains(byte)).next()?, name.symbol])
    }
    let statics: HashSet<_> = build.records().filter_map(|record| without_folder(record.name)).collect();
    let is_moved =
        |loss: &&Loss<'_>| without_folder(profile.name(loss.function)).is_some_and(|key| statics.contains(&key));
    let (functions, count) =
        gone.iter().filter(is_moved).fold((0, 0), |(n, sum), loss| (n + 1, sum + u128::from(loss.count)));
    let finding = format!(
        "{} with {} would match, but for the folder or the separator in the name",
        counted(grouped(functions), "static function"),
        percent(share(count, profile.total(Attribution::Own)))
    );
    (functions != 0).then(|| Warning::new(WarningKind::Notice, finding).with_remedy(Remedy::MapPaths))
}

/// Why the counts of a frame are lost, with the index of the function to blame.
#[derive(Clone, Copy)]
enum Verdict {
    Usable,
    Reshaped(u32),
    Gone(u32),
}

/// Judges a sample or heap profile. A compiler reaches an inlinee only through its caller, so it shares that one's fate.
pub(super) fn stacks<'a>(profile: &'a Breakdown, build: &CodeFunctions) -> Result<Judgement<'a>> {
    if build.is_empty() {
        let cause =
            "the build has no symbols, debug info or pseudo-probes; name its files from before they were stripped";
        return Err(Error::unsupported(cause));
    }
    let mut verdicts = Vec::with_capacity(profile.frames.len());
    let mut reshaped = vec![0u64; profile.functions.len()];
    let mut gone = vec![0u64; profile.functions.len()];
    for frame in &profile.frames {
        let md5 = profile.function_of(frame).md5;
        let of_host = frame.caller.filter(|_| frame.is_inlined).map(|caller| verdicts[caller as usize]);
        let verdict = match of_host {
            Some(lost @ (Verdict::Reshaped(_) | Verdict::Gone(_))) => lost,
            _ if frame.checksum != 0 && build.checksum(md5).is_some_and(|checksum| checksum != frame.checksum) => {
                Verdict::Reshaped(frame.function)
            }
            _ if build.has(md5) || (frame.is_inlined && build.without_inlinees != 0) => Verdict::Usable,
            _ => Verdict::Gone(frame.function),
        };
        verdicts.push(verdict);
        let lost = match verdict {
            Verdict::Usable => continue,
            Verdict::Reshaped(function) => &mut reshaped[function as usize],
            Verdict::Gone(function) => &mut gone[function as usize],
        };
        *lost = lost.saturating_add(frame.own);
    }
    let losses = |counts: Vec<u64>| {
        let losses = profile.functions.iter().zip(counts).map(|(function, count)| Loss { function, count });
        losses.filter(|loss| loss.count != 0).collect()
    };
    let mut judgement = Judgement { reshaped: losses(reshaped), gone: losses(gone), ..Judgement::default() };
    for (evidence, lack) in evidence(profile, build) {
        match lack {
            None => judgement.checked.push(evidence),
            Some(lack) => judgement.unchecked.push((evidence, lack)),
        }
    }
    Ok(judgement)
}

/// Each kind of evidence that applies to the profile, and what is wrong if it is lacking.
fn evidence(profile: &Breakdown, build: &CodeFunctions) -> Vec<(Evidence, Option<&'static str>)> {
    let no_symbols = match build.without_inlinees {
        0 => "which the build lacks",
        _ => "which the build lacks; a function that is not exported counts as gone",
    };
    let no_debug_info = match build.without_inlinees {
        0 => "which the build lacks",
        _ => "which the build lacks; inlinees count as usable, and a function that is now always inlined as gone",
    };
    let no_checksums = if !profile.frames.iter().any(|frame| frame.checksum != 0) {
        Some("which the profile lacks; an edited function counts as usable")
    } else {
        (build.without_probes != 0).then_some("which the build lacks; an edited function counts as usable")
    };
    let mut evidence = vec![
        (Evidence::Symbols, (build.without_symbols != 0).then_some(no_symbols)),
        (Evidence::DebugInfo, (build.without_debug_info != 0).then_some(no_debug_info)),
    ];
    evidence.extend((profile.subject == ReportSubject::Sample).then_some((Evidence::ProbeChecksums, no_checksums)));
    evidence
}
