//! The HTML report: an index with a tree of folders, and a page for each source. It needs no network.

mod figures;
mod fragments;
mod stops;

mod details;
mod functions;

mod index;

mod source;

mod document;
