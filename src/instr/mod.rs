//! Instrumentation profiles (PGO, coverage).
