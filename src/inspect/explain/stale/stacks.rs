//! Judging a sample or heap profile, frame by frame, as LLVM's `SampleProfileLoader` would apply it.

use super::judgement::{BuildEvidence, Judgement, LossCause, LostCounts, sum};
use crate::binary::{CodeFunctions, Fit, NameMatcher, NameMatches, NameSources};
use crate::diagnostic::{Error, Result};
use crate::inspect::explain::Breakdown;
use crate::inspect::explain::breakdown::StackFrame;
use crate::inspect::report::ReportSubject;

const WITHOUT_PROBES: &str = "the profile is of pseudo-probes, and these functions have none; \
    build with -fpseudo-probe-for-profiling, and name the files from before they were stripped";

pub(super) fn judge<'a>(profile: &'a Breakdown, build: &CodeFunctions) -> Result<Judgement<'a>> {
    if build.table.is_empty() {
        let cause =
            "the build has no symbols, debug info or pseudo-probes; name its files from before they were stripped";
        return Err(Error::unsupported(cause));
    }
    let mut judgement = judge_frames(profile, build, &NameMatches::without_renaming(&build.table));
    judgement.lost_after_renaming = sum(&judge_frames(profile, build, &match_names(profile, build)).losses);
    judgement.why_ignored = WITHOUT_PROBES.to_owned();
    for (evidence, lack) in evidence(profile, build) {
        match lack {
            None => judgement.checked.push(evidence),
            Some(lack) => judgement.unchecked.push((evidence, lack)),
        }
    }
    Ok(judgement)
}

fn match_names<'b>(profile: &Breakdown, build: &'b CodeFunctions) -> NameMatches<'b> {
    let mut matcher = NameMatcher::new(&build.table);
    for frame in &profile.frames {
        let function = profile.function_of(frame);
        matcher.add(function.md5, function.is_named.then(|| profile.name(function)), frame.checksum);
    }
    matcher.finish(NameSources { inputs: 1, always_has_main: false })
}

/// Finds the lost counts of each frame. A compiler reaches an inlinee only through its caller, so the inlinees of a
/// lost function are lost too, and are charged to that function.
fn judge_frames<'a>(profile: &'a Breakdown, build: &CodeFunctions, names: &NameMatches<'_>) -> Judgement<'a> {
    let mut judgement = Judgement::default();
    // For each frame that is lost, the cause and the index of the function to blame.
    let mut fates: Vec<Option<(LossCause, u32)>> = Vec::with_capacity(profile.frames.len());
    let mut lost = vec![[0u64; LossCause::ALL.len()]; profile.functions.len()];
    for frame in &profile.frames {
        let fate = match frame.caller {
            Some(caller) if frame.is_inlined && fates[caller as usize].is_some() => fates[caller as usize],
            _ => cause_of_loss(frame, profile, build, names).map(|cause| (cause, frame.function)),
        };
        if let Some((cause, function)) = fate {
            let count = &mut lost[function as usize][cause as usize];
            *count = count.saturating_add(frame.own);
        } else if !build.table.has(profile.function_of(frame).md5) {
            judgement.unverified += u128::from(frame.own);
        }
        fates.push(fate);
    }
    for (function, counts) in profile.functions.iter().zip(lost) {
        for (cause, count) in LossCause::ALL.into_iter().zip(counts).filter(|&(_, count)| count != 0) {
            judgement.losses.push(LostCounts { function, cause, count });
        }
    }
    judgement
}

fn cause_of_loss(
    frame: &StackFrame,
    profile: &Breakdown,
    build: &CodeFunctions,
    names: &NameMatches<'_>,
) -> Option<LossCause> {
    let md5 = profile.function_of(frame).md5;
    match names.fit(md5, frame.checksum) {
        Fit::Reshaped => Some(LossCause::Reshaped),
        // A function that is always inlined leaves no trace in a build that has only symbols.
        Fit::Gone if frame.is_inlined && build.without_inlinees != 0 => None,
        Fit::Gone => Some(LossCause::Gone),
        // Only a profile of probes needs probes in the build. A build that has probes also accepts a profile of lines.
        _ if profile.is_probe_based && !build.table.is_shaped(names.current_md5(md5)) => Some(LossCause::Ignored),
        Fit::AsItIs | Fit::Renamed(_) => None,
    }
}

/// Each kind of evidence that applies to the profile, and what is wrong if it is lacking.
fn evidence(profile: &Breakdown, build: &CodeFunctions) -> Vec<(BuildEvidence, Option<&'static str>)> {
    let mut no_symbols = "which the build lacks";
    let mut no_debug_info = "which the build lacks";
    if build.without_inlinees != 0 {
        no_symbols = "which the build lacks; a function that is not exported counts as gone";
        no_debug_info =
            "which the build lacks; inlinees count as usable, and a function that is now always inlined as gone";
    }
    let mut evidence = vec![
        (BuildEvidence::Symbols, (build.without_symbols != 0).then_some(no_symbols)),
        (BuildEvidence::DebugInfo, (build.without_debug_info != 0).then_some(no_debug_info)),
    ];
    if profile.subject == ReportSubject::Sample {
        let lack = if profile.is_probe_based {
            (build.without_probes != 0).then_some("which the build lacks")
        } else {
            Some("which the profile lacks; an edited function counts as usable")
        };
        evidence.push((BuildEvidence::ProbeChecksums, lack));
    }
    evidence
}
