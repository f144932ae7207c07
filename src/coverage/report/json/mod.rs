//! LLVM's JSON export, with sorted keys and no spaces, as its `CoverageExporterJson` writes it.

mod values;

mod document;
