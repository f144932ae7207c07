//! Looking into profiles: show, overlap, order and check.
