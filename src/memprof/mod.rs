//! Heap profiles (MemProf).
