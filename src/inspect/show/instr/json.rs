//! An instrumentation profile as one JSON object, with a function on each line.

use std::borrow::Cow;
use std::io::Write;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::{InstrView, RecordRole};
use crate::codec::vector::Word;
use crate::diagnostic::Result;
use crate::inspect::check::describe::{describe_encoding, instrumentation_flags};
use crate::inspect::report::Spelling;
use crate::instr::{PSEUDO_HOT, RecordRef, Summary, ValueEntry, ValueKind};
use crate::text::{Hex, JsonObject, demangle, put};

#[derive(Serialize)]
struct FunctionJson<'a> {
    name: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mangled_name: Option<Cow<'a, str>>,
    /// A string, because many readers of JSON round numbers above 2^53.
    #[serde(serialize_with = "hexadecimal")]
    hash: u64,
    #[serde(serialize_with = "numbers")]
    counters: &'a [Word],
    #[serde(skip_serializing_if = "Option::is_none")]
    pseudo: Option<&'static str>,
    #[serde(skip_serializing_if = "<[u8]>::is_empty")]
    bitmap: &'a [u8],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    call_targets: Vec<Vec<ValueJson<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    memop_sizes: Vec<Vec<ValueJson<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    vtables: Vec<Vec<ValueJson<'a>>>,
}

/// One of the values that were seen at a site.
#[derive(Serialize)]
#[serde(untagged)]
enum ValueJson<'a> {
    Size { size: u64, count: u64 },
    Symbol { name: Option<Cow<'a, str>>, count: u64 },
}

fn hexadecimal<S: Serializer>(hash: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    let mut text = Vec::with_capacity("0x".len() + 16);
    put!(text, Hex(*hash));
    serializer.serialize_str(str::from_utf8(&text).unwrap_or_default())
}

fn numbers<S: Serializer>(words: &[Word], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(words.iter().map(|word| word.get()))
}

pub(super) fn print(view: &InstrView<'_>, out: &mut dyn Write) -> Result<()> {
    let summary = view.summary();
    let (format, version) = describe_encoding(view.contents.encoding);
    let mut object = JsonObject::new(out);
    object.field("kind", "instr")?;
    object.field("format", format)?;
    object.field("version", version)?;
    object.field("flags", instrumentation_flags(view.contents))?;
    object.field("build_ids", Vec::from_iter(view.contents.binary_ids.iter().map(hex::encode)))?;
    object.field("summary", view.summary_json(&summary))?;
    view.write_ranking(&mut object, &summary)?;
    if view.options.traces {
        object.field("temporal_traces", view.traces_json())?;
    }
    object.list_in_parts("functions", view.listed_parts(), |part, rows| {
        view.file.visit(part, |records| {
            for record in records.iter().filter(|record| view.role(record) != RecordRole::Hidden) {
                rows.push(view.function_json(record));
            }
        });
    })?;
    object.end()
}

impl InstrView<'_> {
    fn spelled<'a>(&self, name: &'a [u8]) -> Cow<'a, str> {
        match self.options.spelling {
            Spelling::Stored => String::from_utf8_lossy(name),
            Spelling::Demangled => demangle(name),
        }
    }

    fn summary_json(&self, summary: &Summary) -> Value {
        let listed = summary.cutoffs.iter().take(self.options.listed_cutoffs().len());
        let cutoffs =
            listed.map(|entry| json!({"cutoff": entry.cutoff, "min_count": entry.min_count, "blocks": entry.counters}));
        json!({
            "functions": summary.functions,
            "blocks": summary.counters,
            "total_count": summary.total,
            "max_function_count": summary.max_first,
            "max_internal_block_count": summary.max_internal,
            "cutoffs": Value::from_iter(cutoffs),
        })
    }

    fn write_ranking(&self, object: &mut JsonObject<&mut dyn Write>, summary: &Summary) -> Result<()> {
        let options = self.options;
        let ranking = self.ranking(summary);
        let describe = |(name, max): &(Vec<u8>, u64)| json!({"name": self.spelled(name), "max_count": max});
        if options.value_cutoff != 0 {
            object.field("functions_below_cutoff", ranking.below_cutoff)?;
        }
        if options.top != 0 {
            object.list("top_functions", ranking.top(options.top), describe)?;
        }
        if options.hot_functions {
            object.field("hot_count_threshold", ranking.hot_threshold)?;
            object.list("hot_functions", ranking.hot(), describe)?;
        }
        Ok(())
    }

    fn traces_json(&self) -> Value {
        let traces = self.contents.traces.traces.iter().map(|trace| {
            let names = trace.functions.iter().map(|&hash| self.symbols.get(hash).map(|name| self.spelled(name)));
            json!({"weight": trace.weight, "functions": Value::from_iter(names)})
        });
        json!({"seen": self.contents.traces.stream_size, "traces": Value::from_iter(traces)})
    }

    fn function_json<'a>(&'a self, record: &'a RecordRef<'a>) -> FunctionJson<'a> {
        let is_demangled = self.options.spelling == Spelling::Demangled;
        let pseudo = match record.counts().next() {
            Some(PSEUDO_HOT) => Some("hot"),
            _ if record.is_pseudo() => Some("warm"),
            _ => None,
        };
        let sites = |kind| {
            let values = |site: &[ValueEntry]| site.iter().map(|entry| self.value_json(kind, entry)).collect();
            record.sites(kind).map(values).collect()
        };
        FunctionJson {
            name: self.spelled(record.name),
            mangled_name: is_demangled.then(|| String::from_utf8_lossy(record.name)),
            hash: record.hash,
            counters: record.counters,
            pseudo,
            bitmap: record.bitmap(),
            call_targets: sites(ValueKind::CallTarget),
            memop_sizes: sites(ValueKind::MemopSize),
            vtables: sites(ValueKind::Vtable),
        }
    }

    fn value_json(&self, kind: ValueKind, &ValueEntry { value, count, .. }: &ValueEntry) -> ValueJson<'_> {
        if kind == ValueKind::MemopSize {
            return ValueJson::Size { size: value, count };
        }
        ValueJson::Symbol { name: self.symbols.get(value).map(|name| self.spelled(name)), count }
    }
}
