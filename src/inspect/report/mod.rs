//! What the reports of the command share: the kinds of profile, and finding and spelling the names of functions.

mod names;
mod search;
mod subject;

pub(crate) use names::Spelling;
pub(super) use names::TargetNames;
pub(crate) use search::{NameSearch, search_failure};
pub(crate) use subject::ReportSubject;

use crate::diagnostic::Warning;

/// Takes the warnings about a profile.
///
/// They come before the report, because some callers read both as one stream and parse its end.
pub(crate) type Warn<'a> = &'a mut dyn FnMut(&[Warning]);
