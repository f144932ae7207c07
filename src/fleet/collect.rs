//! Folding the profiles that appear in a directory into a running result.
