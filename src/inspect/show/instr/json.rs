//! An instrumentation profile as one JSON object, with a function on each line.

use std::io::Write;

use serde_json::{Value, json};

use super::{Role, View};
use crate::diagnostic::Result;
use crate::inspect::check::describe::{describe_encoding, instrumentation_flags};
use crate::inspect::names::Spelling;
use crate::inspect::text::{Hex, Quoted, put};
use crate::instr::{PSEUDO_HOT, RecordRef, ValueEntry, ValueKind};
use crate::system::write_in_order;

const SITE_KEYS: [(ValueKind, &str); 3] =
    [(ValueKind::CallTarget, "call_targets"), (ValueKind::MemopSize, "memop_sizes"), (ValueKind::Vtable, "vtables")];

pub(super) fn print(view: &View<'_>, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "{{")?;
    for (key, value) in view.members() {
        writeln!(out, "  \"{key}\": {value},")?;
    }
    write!(out, "  \"functions\": [")?;
    let first = (view.listed_parts() != 0).then(|| view.first_with(|role| role != Role::Hidden)).flatten();
    write_in_order(out, view.listed_parts(), |part, out| {
        view.file.visit(part, |records| {
            for (index, record) in records.iter().enumerate().filter(|(_, record)| view.role(record) != Role::Hidden) {
                put!(out, if first == Some((part, index)) { "\n    " } else { ",\n    " });
                view.push_function(out, record);
            }
        });
    })?;
    Ok(writeln!(out, "\n  ]\n}}")?)
}

impl View<'_> {
    /// All but the functions.
    fn members(&self) -> Vec<(&'static str, Value)> {
        let options = self.options;
        let contents = self.contents;
        let summary = self.summary();
        let (format, version) = describe_encoding(contents.encoding);
        let cutoffs = summary.cutoffs.iter().take(options.listed_cutoffs().len());
        let cutoffs = cutoffs.map(|c| json!({"cutoff": c.cutoff, "min_count": c.min_count, "blocks": c.counters}));
        let totals = json!({
            "functions": summary.functions,
            "blocks": summary.counters,
            "total_count": summary.total,
            "max_function_count": summary.max_first,
            "max_internal_block_count": summary.max_internal,
            "cutoffs": Value::from_iter(cutoffs),
        });
        let mut members = vec![
            ("kind", "instr".into()),
            ("format", format.into()),
            ("version", version.into()),
            ("flags", instrumentation_flags(contents).collect()),
            ("build_ids", contents.binary_ids.iter().map(hex::encode).collect()),
            ("summary", totals),
        ];
        let ranking = self.ranking(&summary);
        let ranked = |(name, max): &(Vec<u8>, u64)| json!({"name": self.spelled(name), "max_count": max});
        if options.value_cutoff != 0 {
            members.push(("functions_below_cutoff", ranking.below_cutoff.into()));
        }
        if options.top != 0 {
            members.push(("top_functions", ranking.top(options.top).iter().map(ranked).collect()));
        }
        if options.hot_functions {
            members.push(("hot_count_threshold", ranking.hot_threshold.into()));
            members.push(("hot_functions", ranking.hot().iter().map(ranked).collect()));
        }
        members.extend(options.traces.then(|| ("temporal_traces", self.traces())));
        members
    }

    fn spelled(&self, name: &[u8]) -> String {
        String::from_utf8_lossy(&self.options.spelling.of(name)).into_owned()
    }

    fn traces(&self) -> Value {
        let traces = self.contents.traces.traces.iter().map(|trace| {
            let names = trace.functions.iter().map(|&hash| self.symbols.get(hash).map(|name| self.spelled(name)));
            json!({"weight": trace.weight, "functions": Value::from_iter(names)})
        });
        json!({"seen": self.contents.traces.stream_size, "traces": Value::from_iter(traces)})
    }

    fn push_function(&self, out: &mut Vec<u8>, record: &RecordRef<'_>) {
        put!(out, "{\"name\":", Quoted(&self.options.spelling.of(record.name)));
        if self.options.spelling == Spelling::Demangled {
            put!(out, ",\"mangled_name\":", Quoted(record.name));
        }
        put!(out, ",\"hash\":\"", Hex(record.hash), "\",\"counters\":");
        push_array(out, record.counts(), |out, count| put!(out, count));
        if record.is_pseudo() {
            let marker = if record.counts().next() == Some(PSEUDO_HOT) { "hot" } else { "warm" };
            put!(out, ",\"pseudo\":\"", marker, "\"");
        }
        if !record.bitmap().is_empty() {
            put!(out, ",\"bitmap\":");
            push_array(out, record.bitmap(), |out, &byte| put!(out, u64::from(byte)));
        }
        for (kind, key) in SITE_KEYS.into_iter().filter(|&(kind, _)| record.sites(kind).len() != 0) {
            put!(out, ",\"", key, "\":");
            let push_site = |out: &mut _, site| push_array(out, site, |out, entry| self.push_value(out, kind, entry));
            push_array(out, record.sites(kind), push_site);
        }
        put!(out, "}");
    }

    fn push_value(&self, out: &mut Vec<u8>, kind: ValueKind, entry: &ValueEntry) {
        match (kind, self.symbols.get(entry.value)) {
            (ValueKind::MemopSize, _) => put!(out, "{\"size\":", entry.value),
            (_, Some(name)) => put!(out, "{\"name\":", Quoted(&self.options.spelling.of(name))),
            (_, None) => put!(out, "{\"name\":null"),
        }
        put!(out, ",\"count\":", entry.count, "}");
    }
}

fn push_array<T>(out: &mut Vec<u8>, items: impl IntoIterator<Item = T>, push: impl Fn(&mut Vec<u8>, T)) {
    put!(out, "[");
    for (index, item) in items.into_iter().enumerate() {
        if index != 0 {
            put!(out, ",");
        }
        push(out, item);
    }
    put!(out, "]");
}
