//! Printing the model in each format. Files are rendered in parallel and written in order, a few at a time.

mod figures;
mod options;
mod pages;
mod source_text;

mod scope;

mod folders;
mod listing;
mod overview;

mod change_table;

mod table;

mod cobertura;
mod html;
mod json;
mod lcov;
mod markdown;
mod sonarqube;
mod summary_json;
mod text;

pub use self::options::{BranchStyle, DisplayOptions, ExportOptions, Names, Watermarks};
pub use self::scope::Report;
