//! The annotated text of `llvm-cov show`, on one stream or as a folder of files.

mod decisions;

mod annotator;

mod document;
