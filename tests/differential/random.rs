//! Random choices that both generators make.

use fastrand::Rng;

pub trait Choices {
    fn one_in(&mut self, odds: u32) -> bool;
    fn pick<T: Clone>(&mut self, options: &[T]) -> T;
    /// Up to `most` different options, in any order.
    fn some_of<T: Clone>(&mut self, options: &[T], most: usize) -> Vec<T>;
    /// A number of at most `bits` bits. Zeros and ties are common.
    fn count(&mut self, bits: u32) -> u64;
    /// Different function names, in the styles of several languages.
    fn names(&mut self, count: usize) -> Vec<String>;
    /// A pattern for `--function` that matches some of `names`.
    fn pattern(&mut self) -> &'static str;
    /// The lines of a remapping file, which may give two of `names` the same name.
    fn remapping(&mut self, names: &[String]) -> String;
}

impl Choices for Rng {
    fn one_in(&mut self, odds: u32) -> bool {
        self.u32(..odds) == 0
    }

    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.usize(..options.len())].clone()
    }

    fn some_of<T: Clone>(&mut self, options: &[T], most: usize) -> Vec<T> {
        let amount = self.usize(..=most);
        let mut chosen = self.choose_multiple(options.iter().cloned(), amount);
        self.shuffle(&mut chosen);
        chosen
    }

    fn count(&mut self, bits: u32) -> u64 {
        match self.u8(..4) {
            0 => 0,
            1 => self.u64(1..4),
            _ => self.u64(..) >> self.u32(64 - bits..64),
        }
    }

    fn names(&mut self, count: usize) -> Vec<String> {
        let name = |index| {
            let prefix = self.pick(&["f", "_Z3run", "_ZN4core3fmt5write", "lib/a.c;step", "größe", "Z"]);
            let stem: String = (0..self.usize(..4)).map(|_| self.lowercase()).collect();
            format!("{prefix}{stem}{index}{}", self.pick(&["", "", "", "Ev", ".cold", ".__uniq.1234"]))
        };
        (0..count).map(name).collect()
    }

    fn pattern(&mut self) -> &'static str {
        self.pick(&["^_Z", "1", "[a-m][0-9]", "Ev$", "f|step", "^f.*[02468]$", "matches-nothing"])
    }

    fn remapping(&mut self, names: &[String]) -> String {
        let rule = |old: String| {
            let new = if self.bool() { self.pick(names) } else { format!("new_{old}") };
            format!("{old} {new}\n")
        };
        let old: Vec<String> = names.iter().step_by(2).take(4).cloned().collect();
        old.into_iter().map(rule).collect()
    }
}
