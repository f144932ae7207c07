//! An overlap as one JSON object, with a function on each line.

use std::io::Write;

use serde_json::{Value, json};

use crate::diagnostic::Result;
use crate::inspect::overlap::Overlap;
use crate::inspect::overlap::instr::{InstrFunctionOverlap, InstrOverlap, Measure, Measures};
use crate::inspect::overlap::sample::{SampleCounts, SampleFunctionOverlap, SampleOverlap, SetOverlap};
use crate::text::JsonObject;

impl Overlap {
    /// `files` are the names of the base and the test profile.
    pub(crate) fn print_json(&self, [base, test]: [&str; 2], out: &mut dyn Write) -> Result<()> {
        let (kind, program) = match self {
            Self::Instr(overlap) => ("instr", instr_program(overlap)),
            Self::Sample(overlap) => ("sample", sample_program(overlap)),
        };
        let mut object = JsonObject::new(out);
        object.field("kind", kind)?;
        object.field("base", base)?;
        object.field("test", test)?;
        object.field("score", self.score())?;
        object.field("program", program)?;
        match self {
            Self::Instr(overlap) => object.list("functions", &overlap.functions, instr_function)?,
            Self::Sample(overlap) => object.list("functions", &overlap.functions, sample_function)?,
        };
        object.end()
    }
}

fn instr_program(overlap: &InstrOverlap) -> Value {
    let mut program = measures(&overlap.program);
    program["matched_functions"] = overlap.matched_functions.into();
    program["mismatched_functions"] = overlap.mismatched_functions.into();
    program["test_only_functions"] = overlap.test_only_functions.into();
    program
}

fn sample_program(overlap: &SampleOverlap) -> Value {
    json!({
        "samples": samples(&overlap.samples),
        "functions": set(&overlap.all_functions),
        "hot_functions": set(&overlap.hot_functions),
        "hot_blocks": set(&overlap.hot_blocks),
    })
}

fn measures(measures: &Measures) -> Value {
    let one = |Measure { overlap, mismatched, test_only, base_sum, test_sum }| {
        json!({
            "overlap": overlap,
            "mismatched": mismatched,
            "test_only": test_only,
            "base_sum": base_sum,
            "test_sum": test_sum,
        })
    };
    json!({
        "edges": one(measures.edges),
        "call_targets": one(measures.call_targets),
        "memop_sizes": one(measures.memop_sizes),
        "vtables": one(measures.vtables),
    })
}

fn instr_function(function: &InstrFunctionOverlap) -> Value {
    let mut object = measures(&function.measures);
    object["name"] = String::from_utf8_lossy(&function.name).into();
    object["hash"] = format!("{:#018x}", function.hash).into();
    object["counters"] = function.counters.into();
    object
}

fn samples(counts: &SampleCounts) -> Value {
    json!({
        "overlap": counts.overlap(),
        "base": counts.base,
        "test": counts.test,
        "base_only": counts.base_only,
        "test_only": counts.test_only,
        "common": counts.common,
        "union": counts.union,
    })
}

fn set(set: &SetOverlap) -> Value {
    json!({"overlap": set.overlap(), "common": set.common, "base_only": set.base_only, "test_only": set.test_only})
}

fn sample_function(function: &SampleFunctionOverlap) -> Value {
    let name = String::from_utf8_lossy(&function.name);
    json!({"name": name, "similarity": function.similarity, "samples": samples(&function.samples)})
}
