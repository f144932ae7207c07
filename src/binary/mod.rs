//! Build ids, sections and debug information of profiled programs.
