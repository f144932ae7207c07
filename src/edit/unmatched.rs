//! Telling the user that a pattern or a list matches nothing, and what may have been meant.

use std::fmt::Display;

use super::editable::{Editable, Function};
use super::names::NameList;
use crate::diagnostic::{Result, Warning, WarningKind};
use crate::profile::{Pattern, StaticName};
use crate::text::demangle;

/// The warning for a list that has none of the functions of `profile`.
pub(super) fn of_list(profile: &impl Editable, list: &NameList, what: &str) -> Result<Warning> {
    // A user may also have left out the parameters, or the file name before a static function.
    let is_meant = |readable: &[u8]| {
        let symbol = StaticName::parse(readable).map_or(readable, |name| name.symbol);
        let without_parameters = symbol.split(|&byte| byte == b'(').next().unwrap_or(symbol);
        [readable, symbol, without_parameters].into_iter().any(|spelling| list.contains_name(spelling))
    };
    let hint = first_by_demangled_name(profile, is_meant)?
        .map(|name| format!("; it must have the stored (mangled) names, such as '{name}'"));
    Ok(warning(format_args!("no function of the profile is in {what}"), hint))
}

/// The warning for a pattern, if it matches none of the functions of `profile`.
pub(crate) fn of_pattern(profile: &impl Editable, pattern: &Pattern) -> Result<Option<Warning>> {
    let mut is_matched = false;
    profile.visit(|function| is_matched = is_matched || pattern.matches(function.name, function.md5))?;
    if is_matched {
        return Ok(None);
    }
    let hint = first_by_demangled_name(profile, |readable| pattern.is_match(readable))?.map(|name| {
        format!("; patterns match mangled names, and this one matches only the demangled form of '{name}'")
    });
    Ok(Some(warning(format_args!("nothing matches '{}'", pattern.as_str()), hint)))
}

fn warning(finding: impl Display, hint: Option<String>) -> Warning {
    Warning::new(WarningKind::Notice, format_args!("{finding}{}", hint.unwrap_or_default()))
}

/// The alphabetically first stored name whose demangled form passes `is_meant`. That is the same name in every run.
fn first_by_demangled_name(profile: &impl Editable, is_meant: impl Fn(&[u8]) -> bool) -> Result<Option<String>> {
    let mut first: Option<Vec<u8>> = None;
    profile.visit(|Function { name, .. }| {
        let earlier = name.filter(|&name| first.as_deref().is_none_or(|first| name < first));
        if let Some(name) = earlier.filter(|name| is_meant(demangle(name).as_bytes())) {
            first = Some(name.to_vec());
        }
    })?;
    Ok(first.map(|name| String::from_utf8_lossy(&name).into_owned()))
}
