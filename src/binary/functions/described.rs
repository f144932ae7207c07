//! All that debug info says about the counters of a build for debug-info correlation.

use std::path::Path;

use crate::binary::correlation::{Correlation, Findings, Layout};
use crate::binary::probes::{self, Probe};
use crate::binary::program::{Program, with_program};
use crate::diagnostic::{Result, Warning};

/// The counters of a program, as its debug info describes them.
pub(crate) struct DescribedCounters {
    /// In file order. Each object that had a copy of an inline function describes it again.
    pub descriptions: Vec<CounterDescription>,
    /// The name of each function that has counters of its own.
    pub function_names: Vec<Vec<u8>>,
    pub section_bytes: u64,
    pub warnings: Vec<Warning>,
}

/// One function's counters, and its place in the source.
pub(crate) struct CounterDescription {
    pub name: Vec<u8>,
    pub linkage_name: Option<Vec<u8>>,
    pub hash: u64,
    /// Bytes into the counter section.
    pub counter_offset: u64,
    pub counters: u32,
    pub file: Option<Vec<u8>>,
    /// The line of its declaration, or 0 if that is not known.
    pub line: u64,
}

impl DescribedCounters {
    /// Reads the program at `path`. `max_warnings` is as in [`Sources`](crate::binary::Sources).
    pub fn read(path: &Path, max_warnings: u32) -> Result<Self> {
        with_program(path, |program| {
            Self::of(program, max_warnings).map_err(|error| error.context("unable to correlate profile"))
        })
    }

    fn of(program: &Program<'_>, max_warnings: u32) -> Result<Self> {
        let layout = Layout::of(program)?;
        let mut findings = Findings::new(program, max_warnings);
        let mut descriptions = Vec::new();
        let mut functions = Vec::new();
        probes::visit(program, &layout, &mut findings, &mut |probe| {
            descriptions.push(CounterDescription::of(&probe));
            functions.push(probe.function);
        })?;
        let Correlation { functions, warnings } = Correlation::new(functions, findings)?;
        let function_names = functions.into_iter().map(|function| function.name).collect();
        Ok(Self { descriptions, function_names, section_bytes: layout.counter_bytes(), warnings })
    }
}

impl CounterDescription {
    fn of(&Probe { ref function, debug_info, unit, entry }: &Probe<'_>) -> Self {
        Self {
            name: function.name.clone(),
            linkage_name: debug_info.linkage_name(unit, entry).map(|name| name.to_vec()),
            hash: function.hash,
            counter_offset: function.counter_offset,
            counters: function.counters,
            file: debug_info.declaration_file(unit, entry),
            line: debug_info.declaration_line(unit, entry),
        }
    }
}
