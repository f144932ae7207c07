//! Driving many inputs: failure policy, report and spool collection.
