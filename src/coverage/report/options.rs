//! What reports hold, and how they look.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;
use std::time::SystemTime;

use crate::profile::Release;
use crate::text::demangle;

/// What an export holds. The default is everything.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExportOptions {
    /// Only the totals of each file.
    pub summary_only: bool,
    /// No list of functions.
    pub skip_functions: bool,
    /// In JSON, no macro expansions.
    pub skip_expansions: bool,
    /// In lcov and XML, no branches.
    pub skip_branches: bool,
    /// In lcov, the branches of each instantiation apart, and not added up.
    pub separate_instantiations: bool,
    /// In XML, the folder that paths start from if the coverage has no root. By default it is the one that all files share.
    pub source_root: Option<PathBuf>,
    /// In JSON, also the MC/DC test vectors that never ran.
    pub unexecuted_vectors: bool,
    /// The release of LLVM whose version of JSON is written. The default is 22.
    pub release: Option<Release>,
    /// How functions are named.
    pub names: Names,
    /// In Cobertura, when the profile was made.
    pub created: Option<SystemTime>,
}

/// How tables, annotated text and HTML look. The default is that of `llvm-cov`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DisplayOptions {
    /// Whether text has the escape codes of a terminal's colours.
    pub color: bool,
    /// Whether control characters in the names of text are escaped, as a terminal needs.
    pub escape_names: bool,
    /// How functions are named.
    pub names: Names,
    /// Whether tables have columns for regions.
    pub region_summary: bool,
    /// Whether tables have columns for functions.
    pub function_summary: bool,
    /// Whether tables have columns for branches.
    pub branch_summary: bool,
    /// Whether tables have columns for instantiations.
    pub instantiation_summary: bool,
    /// Whether tables have columns for MC/DC.
    pub mcdc_summary: bool,
    /// Whether tables end in a column of the lines that never ran.
    pub missed_lines: bool,
    /// Whether a folder of text files has a table for each folder of sources.
    pub folder_summaries: bool,

    /// Whether each line has its count.
    pub line_counts: bool,
    /// Whether regions have their counts, where those differ from the line's.
    pub region_counts: bool,
    /// Whether the counts of lines and branches are only 0 or 1.
    pub binary_counts: bool,
    /// Whether and how branches follow their line. In HTML they can always be opened.
    pub branches: Option<BranchStyle>,
    /// Whether MC/DC tables follow their line. In HTML they can always be opened.
    pub mcdc: bool,
    /// Whether MC/DC tables also list the test vectors that never ran.
    pub unexecuted_vectors: bool,
    /// Whether the body of each macro follows its use.
    pub expansions: bool,
    /// Whether each instantiation follows a function that has several.
    pub instantiations: bool,

    /// The name of the project, for the top of each page.
    pub title: Option<String>,
    /// When the profile was made, for each page.
    pub created: Option<SystemTime>,
    /// In HTML, how many columns apart tab stops are.
    pub tab_size: u32,
    /// In HTML, which shares are good, fair and bad.
    pub watermarks: Watermarks,
    /// Whether the report keeps a trace of what annotated text marks, as `llvm-cov -dump` prints it.
    pub(crate) trace: bool,
}

impl DisplayOptions {
    pub(super) fn shown<'a>(&self, name: &'a [u8]) -> Cow<'a, [u8]> {
        if self.escape_names {
            crate::diagnostic::Printable::new(name).to_string().into_bytes().into()
        } else {
            name.into()
        }
    }
}

impl Default for DisplayOptions {
    fn default() -> Self {
        Self {
            color: false,
            escape_names: false,
            names: Names::default(),
            region_summary: true,
            function_summary: true,
            branch_summary: true,
            instantiation_summary: false,
            mcdc_summary: false,
            missed_lines: false,
            folder_summaries: false,
            line_counts: true,
            region_counts: false,
            binary_counts: false,
            branches: None,
            mcdc: false,
            unexecuted_vectors: false,
            expansions: false,
            instantiations: true,
            title: None,
            created: None,
            tab_size: 2,
            watermarks: Watermarks::default(),
            trace: false,
        }
    }
}

/// How the sides of a branch are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BranchStyle {
    /// By how often each was taken.
    Count,
    /// By each one's share.
    Percent,
}

/// How functions are named.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Names {
    /// Mangled in text, lcov and JSON, as `llvm-cov` has them, and demangled in HTML and Cobertura.
    #[default]
    Usual,
    /// Demangled everywhere.
    Demangled,
    /// By this table, from mangled names. Those that it lacks stay as they are.
    Given(HashMap<Vec<u8>, Vec<u8>>),
}

impl Names {
    pub(super) fn in_text<'a>(&'a self, name: &'a [u8]) -> Cow<'a, [u8]> {
        match self {
            Self::Usual => name.into(),
            _ => self.in_html(name),
        }
    }

    pub(super) fn in_html<'a>(&'a self, name: &'a [u8]) -> Cow<'a, [u8]> {
        match self {
            Self::Given(names) => names.get(name).map_or(name, Vec::as_slice).into(),
            _ => demangle(name).into_owned().into_bytes().into(),
        }
    }
}

/// The percentages from which coverage is good, and fair.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Watermarks {
    /// From here on it is good; 100 by default.
    pub high: f64,
    /// Below this it is bad; 80 by default.
    pub low: f64,
}

impl Default for Watermarks {
    fn default() -> Self {
        Self { high: 100.0, low: 80.0 }
    }
}
