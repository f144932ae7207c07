//! The readers, the fold and the writers, on generated profiles held in memory.
//!
//! `cargo bench -- instr/write` runs one group. `scripts/race.py` measures whole commands.
#![allow(missing_docs, reason = "criterion's macros define public functions")]

#[allow(dead_code, reason = "the generators also serve the differential tests")]
#[path = "../../tests/differential/random.rs"]
mod random;

mod instr;
mod sample;

criterion::criterion_group!(
    benches,
    instr::readers,
    instr::fold,
    instr::writers,
    sample::readers_and_writers,
    sample::fold
);
criterion::criterion_main!(benches);
