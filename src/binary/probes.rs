//! Debug-info correlation: the DWARF variables that describe each function's counters and, from LLVM 23, its MC/DC
//! bitmap. This follows LLVM's `DwarfInstrProfCorrelator`, which calls such a variable a probe. It has nothing to do
//! with pseudo-probes.
//!
//! ```text
//! DW_TAG_subprogram
//!   DW_TAG_variable             name "__profc_NAME", location of the counters
//!     DW_TAG_LLVM_annotation    "Function Name", "CFG Hash" and "Num Counters", one entry each
//!   DW_TAG_variable             name "__profbm_NAME", location of the bitmap
//!     DW_TAG_LLVM_annotation    "Function Name" and "Num BitmapBits"
//! ```

use bstr::BStr;
use gimli::{Operation, UnitOffset};
use hashbrown::HashMap;

use super::correlation::{CorrelatedFunction, Findings, Layout};
use super::dwarf::{Bytes, DebugInfo, Unit, Value, damaged};
use super::program::Program;
use crate::codec::name_hash;
use crate::diagnostic::{Error, Result};

const COUNTERS_PREFIX: &[u8] = b"__profc_";
const BITMAP_PREFIX: &[u8] = b"__profbm_";
const LLVM_ANNOTATION: gimli::DwTag = gimli::DwTag(0x6000);

/// A function with counters, and its entry in the DWARF.
pub(super) struct Probe<'a> {
    pub function: CorrelatedFunction,
    pub debug_info: &'a DebugInfo,
    pub unit: Unit<'a>,
    pub entry: UnitOffset,
}

/// The annotations of a variable of counters or of a bitmap. Those that it lacks are `None`.
#[derive(Default)]
struct Annotations {
    name: Option<Bytes>,
    hash: Option<u64>,
    counters: Option<u32>,
    is_bitmap: bool,
    bitmap_bits: Option<u32>,
    address: Option<u64>,
}

pub(super) fn functions(
    program: &Program<'_>,
    layout: &Layout,
    findings: &mut Findings,
) -> Result<Vec<CorrelatedFunction>> {
    let mut functions = Vec::new();
    visit(program, layout, findings, &mut |probe| functions.push(probe.function))?;
    Ok(functions)
}

/// Calls `found` with each probe, in file order.
pub(super) fn visit(
    program: &Program<'_>,
    layout: &Layout,
    findings: &mut Findings,
    found: &mut dyn FnMut(Probe<'_>),
) -> Result<()> {
    if program.is_coff() {
        return Err(Error::unsupported("unsupported debug info format (only DWARF in ELF and Mach-O is supported)"));
    }
    let debug_info = &DebugInfo::load_required(program)?;
    let mut search = Search { debug_info, layout, findings, found };
    for header in debug_info.headers() {
        let unit = debug_info.dwarf.unit(header).map_err(damaged)?;
        search.unit(unit.unit_ref(&debug_info.dwarf)).map_err(damaged)?;
        search.split_unit(unit.unit_ref(&debug_info.dwarf)).map_err(damaged)?;
    }
    Ok(())
}

struct Search<'a> {
    debug_info: &'a DebugInfo,
    layout: &'a Layout,
    findings: &'a mut Findings,
    found: &'a mut dyn FnMut(Probe<'_>),
}

impl Search<'_> {
    /// Searches the split unit of `unit`, if it has one.
    fn split_unit(&mut self, unit: Unit<'_>) -> gimli::Result<()> {
        match self.debug_info.split_unit(unit) {
            Ok(Some((dwarf, split))) => self.unit(split.unit_ref(&dwarf))?,
            Ok(None) => {}
            Err(error) => self.findings.add(error),
        }
        Ok(())
    }

    /// Skims a unit, and parses only the variables with children that belong to a function.
    fn unit(&mut self, unit: Unit<'_>) -> gimli::Result<()> {
        let mut entries = unit.entries_raw(None)?;
        let mut ancestors = Vec::new();
        let mut counters = Vec::new();
        let mut bitmaps = HashMap::new();
        while !entries.is_empty() {
            let offset = entries.next_offset();
            let Some(entry) = entries.read_abbreviation()? else {
                ancestors.pop();
                continue;
            };
            entries.skip_attributes(entry.attributes())?;
            if entry.has_children() {
                if let (gimli::DW_TAG_variable, Some(&(gimli::DW_TAG_subprogram, function))) =
                    (entry.tag(), ancestors.last())
                    && let Some(annotations) = Annotations::read(unit, offset)?
                {
                    match annotations.name.as_deref().filter(|_| annotations.is_bitmap) {
                        Some(name) => _ = bitmaps.insert(name.to_vec(), annotations),
                        None => counters.extend((!annotations.is_bitmap).then_some((function, annotations))),
                    }
                }
                ancestors.push((entry.tag(), offset));
            }
        }
        for (entry, annotations) in counters {
            let has_code = unit.entry(entry)?.has_attr(gimli::DW_AT_low_pc);
            if let Some(mut function) = self.check(annotations, has_code) {
                bitmaps.get(&function.name).into_iter().for_each(|bitmap| self.add_bitmap(&mut function, bitmap));
                (self.found)(Probe { function, debug_info: self.debug_info, unit, entry });
            }
        }
        Ok(())
    }

    /// Gives a function its bitmap. One that is not fully described is left out, and the profile's reader reports that.
    fn add_bitmap(&self, function: &mut CorrelatedFunction, bitmap: &Annotations) {
        if let Some(address) = bitmap.address.filter(|address| self.layout.bitmap.contains(address))
            && let Some(bits) = bitmap.bitmap_bits
        {
            function.bitmap_offset = address - self.layout.bitmap.start;
            function.bitmap_bytes = bits.div_ceil(8);
        }
    }

    fn check(&mut self, annotations: Annotations, has_code: bool) -> Option<CorrelatedFunction> {
        let name = BStr::new(annotations.name.as_deref().unwrap_or(b"None"));
        let Annotations { name: Some(_), hash: Some(hash), counters: Some(counters), address: Some(address), .. } =
            annotations
        else {
            // With neither code nor counters, the function was stripped as dead.
            if has_code || annotations.address.is_some() {
                self.findings.add(format_args!("Incomplete DIE for function {name}: its counts are dropped"));
            }
            return None;
        };
        let counter_offset = self.layout.counter_offset(address, name, self.findings)?;
        if !has_code {
            self.findings.add(format_args!("Could not find address of function {name}"));
        }
        let name_hash = name_hash(name);
        let name = name.to_vec();
        Some(CorrelatedFunction { name, name_hash, hash, counter_offset, counters, bitmap_offset: 0, bitmap_bytes: 0 })
    }
}

impl Annotations {
    /// Reads the annotations of a variable. Returns `None` if it is neither a function's counters nor its bitmap.
    fn read(unit: Unit<'_>, variable: UnitOffset) -> gimli::Result<Option<Self>> {
        let text = |value: Option<Value>| unit.attr_string(value?).ok();
        let mut entries = unit.entries_at_offset(variable)?;
        let Some(variable) = entries.next_dfs()? else { return Ok(None) };
        let name = text(variable.attr_value(gimli::DW_AT_name));
        let [is_counters, is_bitmap] =
            [COUNTERS_PREFIX, BITMAP_PREFIX].map(|prefix| name.as_ref().is_some_and(|name| name.starts_with(prefix)));
        if !is_counters && !is_bitmap {
            return Ok(None);
        }
        let address = variable.attr_value(gimli::DW_AT_location).and_then(|location| address(unit, &location));
        let mut found = Self { address, is_bitmap, ..Self::default() };
        while let Some(child) = entries.next_dfs()?.filter(|child| child.depth() == 1) {
            let value = child.attr_value(gimli::DW_AT_const_value).filter(|_| child.tag() == LLVM_ANNOTATION);
            let number = value.as_ref().and_then(Value::udata_value);
            match text(child.attr_value(gimli::DW_AT_name)).as_deref() {
                Some(b"Function Name") => found.name = text(value),
                Some(b"CFG Hash") => found.hash = number,
                Some(b"Num Counters") => found.counters = number.and_then(|count| count.try_into().ok()),
                Some(b"Num BitmapBits") => found.bitmap_bits = number.and_then(|count| count.try_into().ok()),
                _ => {}
            }
        }
        Ok(Some(found))
    }
}

/// The first address in a location expression.
fn address(unit: Unit<'_>, location: &Value) -> Option<u64> {
    let mut operations = location.exprloc_value()?.operations(unit.encoding());
    loop {
        match operations.next().ok()?? {
            Operation::Address { address } => return Some(address),
            Operation::AddressIndex { index } => return unit.address(index).ok(),
            _ => {}
        }
    }
}
