//! What the reports of the command share: the kinds of profile, and finding and spelling the names of functions.

mod names;
mod search;
mod subject;

pub(crate) use names::Spelling;
pub(super) use names::TargetNames;
pub(crate) use search::{NameSearch, search_failure};
pub(crate) use subject::ReportSubject;

use crate::diagnostic::Warning;

/// A callback for the warnings about a profile.
///
/// It is called before the report is printed, because some scripts read both as one stream and parse its end.
pub(crate) type Warn<'a> = &'a mut dyn FnMut(&[Warning]);
