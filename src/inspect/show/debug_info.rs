//! `show --debug-info`: the counters that a program's debug info describes.

use std::io::Write;

use super::{ShowFormat, ShowOptions};
use crate::binary::{CounterDescription, DescribedCounters};
use crate::diagnostic::Result;
use crate::text::put;
use crate::text::yaml::Emitter;

pub(crate) fn show_debug_info(counters: &DescribedCounters, options: &ShowOptions, out: &mut dyn Write) -> Result<()> {
    let mut text = Vec::new();
    if options.format == ShowFormat::Yaml {
        let mut yaml = Emitter::default();
        for description in &counters.descriptions {
            emit(description, &mut yaml);
        }
        put!(text, "---\nProbes:\n", &yaml.text, "...\n");
        return Ok(out.write_all(&text)?);
    }
    if options.symbol_list {
        let mut names = Vec::from_iter(&counters.function_names);
        names.sort_unstable();
        names.dedup();
        for name in names {
            put!(text, name, "\n");
        }
    }
    if options.detailed_summary {
        put!(text, format_args!("Counters section size: {:#X} bytes\n", counters.section_bytes));
    }
    put!(text, "Found ", counters.function_names.len(), " functions\n");
    Ok(out.write_all(&text)?)
}

/// The keys are those of LLVM's `InstrProfCorrelator::Probe`.
fn emit(description: &CounterDescription, yaml: &mut Emitter) {
    yaml.key("  - ", "Function Name").string(&description.name);
    if let Some(name) = &description.linkage_name {
        yaml.key("    ", "Linkage Name").string(name);
    }
    yaml.key("    ", "CFG Hash").line(format_args!("{:#X}", description.hash));
    yaml.key("    ", "Counter Offset").line(format_args!("{:#X}", description.counter_offset));
    yaml.key("    ", "Num Counters").line(description.counters);
    if let Some(file) = &description.file {
        yaml.key("    ", "File").string(file);
    }
    if description.line != 0 {
        yaml.key("    ", "Line").line(description.line);
    }
}
