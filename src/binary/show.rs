//! The text of `show --debug-info`.

use std::io::Write;
use std::path::Path;

use super::correlation::{Correlation, Findings, Layout};
use super::probes::{self, Probe};
use super::program::{Program, with_program};
use super::yaml::Emitter;
use crate::diagnostic::{Result, Warning};

/// What to print about the counters that debug info describes.
pub(crate) struct DebugInfoView {
    /// Every probe as YAML, and nothing else.
    pub yaml: bool,
    /// The names of the functions, sorted.
    pub names: bool,
    /// The size of the counter section.
    pub section_size: bool,
    /// As [`super::Sources::max_warnings`].
    pub max_warnings: u32,
}

pub(crate) fn show_debug_info(path: &Path, view: &DebugInfoView, out: &mut dyn Write) -> Result<Vec<Warning>> {
    let read =
        |program: &Program<'_>| describe(program, view).map_err(|error| error.context("unable to correlate profile"));
    let (text, warnings) = with_program(path, read)?;
    out.write_all(&text)?;
    Ok(warnings)
}

fn describe(program: &Program<'_>, view: &DebugInfoView) -> Result<(Vec<u8>, Vec<Warning>)> {
    let layout = Layout::of(program)?;
    let mut findings = Findings::new(program, view.max_warnings);
    let mut functions = Vec::new();
    let mut yaml = Emitter::default();
    probes::visit(program, &layout, &mut findings, &mut |probe| {
        if view.yaml {
            emit(&probe, &mut yaml);
        }
        functions.push(probe.function);
    })?;
    let Correlation { functions, warnings } = Correlation::new(functions, findings)?;
    if view.yaml {
        return Ok(([b"---\nProbes:\n", &yaml.text[..], b"...\n"].concat(), warnings));
    }
    let mut text = Vec::new();
    if view.names {
        let mut names: Vec<_> = functions.iter().map(|function| &function.name[..]).collect();
        names.sort_unstable();
        names.dedup();
        names.into_iter().for_each(|name| text.extend([name, b"\n"].concat()));
    }
    if view.section_size {
        writeln!(text, "Counters section size: {:#X} bytes", layout.counter_bytes())?;
    }
    writeln!(text, "Found {} functions", functions.len())?;
    Ok((text, warnings))
}

fn emit(&Probe { ref function, debug_info, unit, entry }: &Probe<'_>, yaml: &mut Emitter) {
    yaml.key("  - ", "Function Name").string(&function.name);
    if let Some(name) = debug_info.linkage_name(unit, entry) {
        yaml.key("    ", "Linkage Name").string(&name);
    }
    yaml.key("    ", "CFG Hash").line(format_args!("{:#X}", function.hash));
    yaml.key("    ", "Counter Offset").line(format_args!("{:#X}", function.counter_offset));
    yaml.key("    ", "Num Counters").line(function.counters);
    if let Some(file) = debug_info.declaration_file(unit, entry) {
        yaml.key("    ", "File").string(&file);
    }
    if let line @ 1.. = debug_info.declaration_line(unit, entry) {
        yaml.key("    ", "Line").line(line);
    }
}
