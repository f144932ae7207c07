//! The warnings about what an output cannot hold, and about the options that it has no use for.

use super::plan::WritePlan;
use super::survey::{LostFields, OutputSurvey};
use crate::diagnostic::{Remedy, Warning, WarningKind};
use crate::profile::since;
use crate::sample::options::{Format, Version};

pub(super) fn warnings(plan: &WritePlan<'_>, survey: &OutputSurvey) -> Vec<Warning> {
    ignored_options(plan).chain(lost_fields(plan, survey.lost)).chain(other_losses(plan, survey)).collect()
}

fn lost_fields(plan: &WritePlan<'_>, lost: LostFields) -> impl Iterator<Item = Warning> {
    let LostFields { checksums, attributes, vtables } = lost;
    let keep_vtables = (plan.format == Format::Extensible && plan.release >= since::VTABLES_AND_FLAT_MARKS)
        .then_some(Remedy::KeepVtableCounts);
    let lost =
        [(checksums, "checksums", None), (attributes, "attributes", None), (vtables, "vtable counts", keep_vtables)];
    lost.into_iter().filter(|&(count, ..)| count != 0).map(|(count, what, remedy)| {
        dropped(&format!("dropped the {what} of {count} functions and inlinees, which this output cannot hold"), remedy)
    })
}

fn other_losses(plan: &WritePlan<'_>, survey: &OutputSurvey) -> Vec<Warning> {
    let WritePlan { options, format, kind, symbols, .. } = *plan;
    let mut warnings = Vec::new();
    let mut warn = |finding, remedy| warnings.push(dropped(finding, remedy));
    let extensible = format == Format::Extensible;
    let has_md5 = survey.has_bare_names;
    if !symbols.is_empty() && !extensible {
        let finding = "Profile Symbol list is not empty but the output format is not ExtBinary format. The list \
                           will be lost in the output.";
        warn(finding, None);
    }
    if extensible && plan.has_md5_symbols() && !options.md5_symbols && symbols.has_spelled() {
        warn("dropped the spelling of symbols: some inputs list only MD5s, so all are written as MD5s", None);
    }
    if kind.hashed_suffixes && !plan.marks_unique_suffixes() {
        let remedy = if extensible { Remedy::KeepNames } else { Remedy::UseExtensibleFormat };
        warn("dropped the mark that MD5 names had unique suffixes", Some(remedy));
    }
    if kind.flow_sensitive && !plan.has_marks() {
        let finding = "dropped the mark of a flow-sensitive profile, which this output cannot hold";
        warn(finding, Some(Remedy::ReadAsFlowSensitive));
    }
    if kind.partial && !extensible {
        let finding =
            "dropped the mark of a partial profile, so the compiler takes a function without samples for cold";
        warn(finding, Some(Remedy::UseExtensibleFormat));
    }
    if has_md5 && matches!(format, Format::Text | Format::Binary) {
        warn("names that are known only by MD5 are written as decimal numbers, which a compiler will not match", None);
    }
    if has_md5 && extensible && !options.md5_names && survey.has_spelled_names {
        warn("dropped the spelling of names: some inputs have only MD5s, so all names are written as MD5s", None);
    }
    warnings
}

fn dropped(finding: &str, remedy: Option<Remedy>) -> Warning {
    let warning = Warning::new(WarningKind::DataDropped, finding);
    match remedy {
        Some(remedy) => warning.with_remedy(remedy),
        None => warning,
    }
}

fn ignored_options(plan: &WritePlan<'_>) -> impl Iterator<Item = Warning> {
    let WritePlan { options, format, .. } = *plan;
    let plain = matches!(format, Format::Binary | Format::Compact);
    let asked = [
        ("compression", options.compress),
        ("MD5 names", options.md5_names && format != Format::Compact),
        ("a partial profile", options.partial),
        ("the split layout", options.split && plain),
        ("vtable counts", options.vtables && plain),
        ("a symbol list of MD5s", options.md5_symbols),
        ("version 104", options.version == Version::V104),
    ];
    asked.into_iter().filter(move |&(_, is_asked)| is_asked && format != Format::Extensible).map(|(what, _)| {
        let finding = format_args!("the request for {what} is ignored, as it needs the extensible binary format");
        Warning::new(WarningKind::Notice, finding).with_remedy(Remedy::UseExtensibleFormat)
    })
}
