//! A run as a text profile.

use fastrand::Rng;

use super::program::{
    BYTE_COVERAGE, CALL_TARGETS, CONTEXT_SENSITIVE, ENTRY_FIRST, IR_LEVEL, LOOP_ENTRIES, MEMOP_SIZES, Module, Record,
    Run, TEMPORAL, Value,
};
use crate::random::Choices;

const FLAG_LINES: [(u64, &str); 5] = [
    (IR_LEVEL, ":ir"),
    (CONTEXT_SENSITIVE, ":csir"),
    (ENTRY_FIRST, ":entry_first"),
    (LOOP_ENTRIES, ":instrument_loop_entries"),
    (BYTE_COVERAGE, ":single_byte_coverage"),
];
/// First counters that mark a function as hot or warm.
const PSEUDO_COUNTS: [u64; 2] = [u64::MAX, u64::MAX - 1];

pub fn encode(run: &Run<'_>, rng: &mut Rng) -> Vec<u8> {
    let mode = run.module.mode;
    let mut lines = vec!["# A generated profile".to_owned()];
    lines.extend(FLAG_LINES.iter().filter(|(flag, _)| mode.has(*flag)).map(|(_, line)| line.to_string()));
    if mode.has(TEMPORAL) {
        let names: Vec<&str> = run.module.functions.iter().map(|function| function.name.as_str()).collect();
        let trace = names[rng.usize(..names.len())..].join(",");
        lines.push(format!(":temporal_prof_traces\n1\n1\n{}\n{trace}", rng.u8(1..)));
    }
    for record in &run.records {
        write_record(&mut lines, run.module, record, rng);
        lines.push(rng.pick(&["", "# next"]).to_owned());
    }
    lines.join("\n").into_bytes()
}

fn write_record(lines: &mut Vec<String>, module: &Module, record: &Record<'_>, rng: &mut Rng) {
    let name = &record.function.name;
    let hash = record.function.hash;
    lines.push(if rng.bool() { format!("{name}\n{hash}") } else { format!("{name}\n{hash:#x}") });
    let mut counts = record.counts.clone();
    if rng.one_in(40) {
        counts[0] = rng.pick(&PSEUDO_COUNTS);
    }
    lines.push(counts.len().to_string());
    lines.extend(counts.iter().map(u64::to_string));
    if !record.bitmap.is_empty() {
        lines.push(format!("${}", record.bitmap.len()));
        lines.extend(record.bitmap.iter().map(|byte| format!("{byte:#x}")));
    }
    let kinds = record.value_kinds();
    if !kinds.is_empty() {
        lines.push(kinds.len().to_string());
    }
    for (kind, sites) in kinds {
        lines.push(format!("{kind}\n{}", sites.len()));
        for site in sites {
            lines.push(site.len().to_string());
            lines.extend(site.iter().map(|&(value, count)| format!("{}:{count}", spelled(module, kind, value))));
        }
    }
}

fn spelled(module: &Module, kind: usize, value: Value) -> String {
    match (kind, value) {
        (_, None) => "** External Symbol **".to_owned(),
        (MEMOP_SIZES, Some(size)) => size.to_string(),
        (CALL_TARGETS, Some(index)) => module.functions[index].name.clone(),
        (_, Some(index)) => module.vtables[index].clone(),
    }
}
