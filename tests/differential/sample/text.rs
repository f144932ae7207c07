//! Imaginary sampled programs, and text profiles of them.

use fastrand::Rng;

use crate::random::Choices;

const DEEPEST_INLINING: usize = 4;
/// Few enough that profiles meet at the same places. The large discriminators have flow-sensitive bits.
const LOCATIONS: [&str; 10] = ["0", "1", "2", "2.1", "2.3", "2.259", "7.1048833", "7.1", "12", "65535"];

#[derive(Clone, Copy, PartialEq)]
pub enum Checksums {
    Absent,
    OneForEachName,
    /// Some profiles come from another build.
    Changing,
}

pub struct Program {
    pub names: Vec<String>,
    pub contexts: bool,
    pub vtables: bool,
    pub checksums: Checksums,
    pub attributes: bool,
    pub count_bits: u32,
}

impl Program {
    pub fn random(rng: &mut Rng) -> Self {
        let size = if rng.one_in(10) { rng.usize(20..150) } else { rng.usize(1..8) };
        let contexts = rng.one_in(3);
        let checksums = match rng.u8(..8) {
            0 | 1 => Checksums::OneForEachName,
            2 if !contexts => Checksums::Changing,
            _ => Checksums::Absent,
        };
        Self {
            names: rng.names(size),
            contexts,
            vtables: !contexts && rng.one_in(8),
            checksums,
            attributes: contexts && rng.bool(),
            count_bits: rng.pick(&[4, 12, 12, 50]),
        }
    }

    pub fn has_metadata(&self) -> bool {
        self.contexts || self.vtables || self.checksums != Checksums::Absent
    }

    /// Whether every instance of a function has the same metadata.
    pub fn instances_agree(&self) -> bool {
        !self.attributes && !self.vtables && self.checksums != Checksums::Changing
    }

    /// A function may come twice, and then adds up.
    pub fn profile(&self, rng: &mut Rng) -> String {
        let mut lines = Vec::new();
        for _ in 0..rng.usize(1..=2 * self.names.len()) {
            let function = rng.usize(..self.names.len());
            let key = if self.contexts { self.context(rng, function) } else { self.names[function].clone() };
            lines.push(format!("{key}:{}:{}", self.count(rng), self.count(rng)));
            self.write_body(rng, &mut lines, function, 1);
        }
        lines.join("\n") + "\n"
    }

    fn count(&self, rng: &mut Rng) -> u64 {
        rng.count(self.count_bits)
    }

    fn context(&self, rng: &mut Rng, leaf: usize) -> String {
        let callers = &self.names[..self.names.len().min(3)];
        let depth = rng.usize(..4);
        let frame = |_| format!("{}:{} @ ", rng.pick(callers), rng.pick(&LOCATIONS[1..4]));
        format!("[{}{}]", (0..depth).map(frame).collect::<String>(), self.names[leaf])
    }

    fn write_body(&self, rng: &mut Rng, lines: &mut Vec<String>, function: usize, depth: usize) {
        let indent = " ".repeat(depth);
        for location in rng.some_of(&LOCATIONS, 5) {
            let targets = if rng.one_in(3) { self.counted(rng, &self.names) } else { String::new() };
            lines.push(format!("{indent}{location}: {}{targets}", self.count(rng)));
            if self.vtables && rng.one_in(3) {
                let others = self.counted(rng, &["_ZTV1B", "_ZTV1C"].map(String::from));
                lines.push(format!("{indent}{location}: vtables _ZTV1A:{}{others}", self.count(rng)));
            }
        }
        while !self.contexts && depth < DEEPEST_INLINING && rng.one_in(3) {
            let callee = rng.usize(..self.names.len());
            lines.push(format!("{indent}{}: {}:{}", rng.pick(&LOCATIONS), self.names[callee], self.count(rng)));
            self.write_body(rng, lines, callee, depth + 1);
        }
        if self.checksums != Checksums::Absent {
            let changed = self.checksums == Checksums::Changing && rng.one_in(6);
            lines.push(format!("{indent}!CFGChecksum: {}", (function as u64 + 1) << (32 + u8::from(changed))));
        }
        if self.attributes {
            lines.push(format!("{indent}!Attributes: {}", rng.u8(..2)));
        }
    }

    /// Some of the names, each with a count.
    fn counted(&self, rng: &mut Rng, names: &[String]) -> String {
        rng.some_of(names, 3).iter().map(|name| format!(" {name}:{}", self.count(rng))).collect()
    }
}
