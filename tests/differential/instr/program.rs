//! Imaginary instrumented programs and their runs.

use fastrand::Rng;

use crate::random::Choices;

pub const LOOP_ENTRIES: u64 = 1 << 55;
pub const IR_LEVEL: u64 = 1 << 56;
pub const CONTEXT_SENSITIVE: u64 = 1 << 57;
pub const ENTRY_FIRST: u64 = 1 << 58;
pub const BYTE_COVERAGE: u64 = 1 << 60;
pub const ENTRY_ONLY: u64 = 1 << 61;
pub const TEMPORAL: u64 = 1 << 63;

pub const CALL_TARGETS: usize = 0;
pub const MEMOP_SIZES: usize = 1;
pub const VTABLES: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Bitmaps {
    Nowhere,
    InSomeFunctions,
    Everywhere,
}

/// How all programs of one case were compiled.
#[derive(Clone, Copy)]
pub struct Mode {
    pub flags: u64,
    pub value_kinds: usize,
    pub bitmaps: Bitmaps,
}

impl Mode {
    pub fn random(rng: &mut Rng) -> Self {
        if rng.one_in(3) {
            let bitmaps = rng.pick(&[Bitmaps::Nowhere, Bitmaps::InSomeFunctions, Bitmaps::Everywhere]);
            return Self { flags: rng.pick(&[0, 0, 0, BYTE_COVERAGE]), value_kinds: 0, bitmaps };
        }
        let rare = [ENTRY_FIRST, LOOP_ENTRIES, BYTE_COVERAGE, BYTE_COVERAGE | ENTRY_ONLY, CONTEXT_SENSITIVE];
        let variant = if rng.bool() { rng.pick(&rare) } else { 0 };
        let flags = IR_LEVEL | variant | if rng.one_in(5) { TEMPORAL } else { 0 };
        Self { flags, value_kinds: rng.usize(..=3), bitmaps: Bitmaps::Nowhere }
    }

    pub fn has(self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    /// LLVM's text reader lets a function without a bitmap inherit the one before it.
    pub fn has_text_form(self) -> bool {
        !self.has(ENTRY_ONLY) && self.bitmaps != Bitmaps::InSomeFunctions
    }

    /// The first release whose indexed format holds all of this mode.
    pub fn oldest_release(self) -> u32 {
        let basic = self.flags & !(IR_LEVEL | CONTEXT_SENSITIVE | ENTRY_FIRST) == 0;
        if basic && self.bitmaps == Bitmaps::Nowhere && self.value_kinds <= VTABLES { 13 } else { 20 }
    }
}

#[derive(Clone)]
pub struct Function {
    pub name: String,
    pub hash: u64,
    pub counters: usize,
    pub bitmap_bytes: usize,
    pub sites: [usize; 3],
}

impl Function {
    fn random(rng: &mut Rng, mode: Mode, name: &str) -> Self {
        let hash = if rng.one_in(4) { rng.u64(..4) } else { rng.u64(..1 << 61) };
        let counters = if rng.one_in(10) { rng.usize(1..70) } else { rng.usize(1..5) };
        let bitmap_bytes = match mode.bitmaps {
            Bitmaps::Nowhere => 0,
            Bitmaps::InSomeFunctions => rng.usize(..3),
            Bitmaps::Everywhere => rng.usize(1..12),
        };
        let sites = [0, 1, 2].map(|kind| if kind < mode.value_kinds { rng.pick(&[0, 0, 1, 1, 2, 9]) } else { 0 });
        Self { name: name.to_owned(), hash, counters, bitmap_bytes, sites }
    }

    /// The same function in another build, where one thing about it has changed.
    fn edited(&self, rng: &mut Rng, mode: Mode) -> Self {
        let other = Self::random(rng, mode, &self.name);
        let same = self.clone();
        match rng.u8(..6) {
            0 => Self { counters: other.counters, ..same },
            1 => Self { bitmap_bytes: other.bitmap_bytes, sites: other.sites, ..same },
            _ => other,
        }
    }
}

/// An executable or shared library.
pub struct Module {
    pub mode: Mode,
    pub functions: Vec<Function>,
    pub vtables: Vec<String>,
    pub build_id: Vec<u8>,
    pub names_per_chunk: usize,
    pub compresses_names: bool,
}

impl Module {
    /// A few modules that share functions.
    pub fn family(rng: &mut Rng, mode: Mode, names: &[String]) -> Vec<Self> {
        let shared: Vec<Function> = names.iter().map(|name| Function::random(rng, mode, name)).collect();
        (0..rng.usize(1..5)).map(|_| Self::link(rng, mode, &shared)).collect()
    }

    fn link(rng: &mut Rng, mode: Mode, shared: &[Function]) -> Self {
        let mut functions = shared.to_vec();
        rng.shuffle(&mut functions);
        functions.truncate(rng.usize(shared.len().div_ceil(2)..=shared.len()));
        if rng.one_in(3) {
            functions.iter_mut().step_by(rng.usize(1..5)).for_each(|function| *function = function.edited(rng, mode));
        }
        let vtables = if mode.value_kinds > VTABLES { rng.usize(1..20) } else { 0 };
        Self {
            mode,
            functions,
            vtables: (0..vtables).map(|index| format!("_ZTV5Kind{index}")).collect(),
            build_id: (0..rng.pick(&[0, 8, 16, 20, 20])).map(|_| rng.u8(..)).collect(),
            names_per_chunk: rng.usize(1..40),
            compresses_names: rng.bool(),
        }
    }
}

/// What a value site saw: a size, or the index of a function or vtable. `None` is a target outside the module.
pub type Value = Option<usize>;
pub type Site = Vec<(Value, u64)>;

/// What one function recorded.
pub struct Record<'a> {
    pub function: &'a Function,
    /// When it first ran, or 0.
    pub timestamp: u64,
    pub counts: Vec<u64>,
    pub bitmap: Vec<u8>,
    pub sites: [Vec<Site>; 3],
}

impl Record<'_> {
    /// The kinds that have sites.
    pub fn value_kinds(&self) -> Vec<(usize, &Vec<Site>)> {
        self.sites.iter().enumerate().filter(|(_, sites)| !sites.is_empty()).collect()
    }
}

pub struct Run<'a> {
    pub module: &'a Module,
    pub records: Vec<Record<'a>>,
}

impl<'a> Run<'a> {
    /// No count has more than `most_bits` bits.
    pub fn new(rng: &mut Rng, module: &'a Module, most_bits: u32) -> Self {
        let bits = if rng.one_in(5) { most_bits } else { 16 };
        let record = |function: &'a Function| {
            let ran = u8::from(!rng.one_in(3));
            Record {
                function,
                timestamp: u64::from(ran) * rng.u64(1..50),
                counts: (0..function.counters).map(|_| u64::from(ran) * rng.count(bits)).collect(),
                bitmap: (0..function.bitmap_bytes).map(|_| ran * rng.u8(..)).collect(),
                sites: [0, 1, 2].map(|kind| (0..function.sites[kind]).map(|_| site(rng, module, kind, bits)).collect()),
            }
        };
        Self { module, records: module.functions.iter().map(record).collect() }
    }
}

/// At most one target is outside the module, since the tools pair several such targets differently.
fn site(rng: &mut Rng, module: &Module, kind: usize, bits: u32) -> Site {
    let values: Vec<Value> = match kind {
        CALL_TARGETS => (0..module.functions.len().min(30)).map(Some).chain([None]).collect(),
        MEMOP_SIZES => (0..24).map(|size| Some(size * size)).collect(),
        _ => (0..module.vtables.len()).map(Some).chain([None]).collect(),
    };
    let most = rng.pick(&[1, 3, 3, 24]);
    rng.some_of(&values, most).into_iter().map(|value| (value, rng.count(bits))).collect()
}
