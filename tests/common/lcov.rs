//! Reading an lcov tracefile, and checking that it is consistent in itself.
#![allow(dead_code, reason = "each test program uses its own part")]

use std::collections::{BTreeMap, BTreeSet};

/// The record of one source.
#[derive(Debug, Default, PartialEq)]
pub struct LcovRecord {
    pub lines: BTreeMap<u32, u64>,
    /// The line and the calls of each function, by name.
    pub functions: BTreeMap<String, (u32, u64)>,
    /// The count of each way on each line, which is `None` if its condition was never evaluated.
    pub branches: BTreeMap<u32, Vec<Option<u64>>>,
}

/// The records by path. Each must have the totals of its own entries, and nothing that genhtml 2.3 refuses.
#[track_caller]
pub fn read_lcov(text: &str) -> BTreeMap<String, LcovRecord> {
    let mut records = BTreeMap::new();
    for section in text.split_terminator("end_of_record\n") {
        let mut record = LcovRecord::default();
        let mut others = BTreeMap::new();
        for line in section.lines() {
            let (key, value) = line.split_once(':').unwrap();
            record.add(key, value, &mut others);
        }
        let path = others["SF"];
        record.check_totals(&others);
        record.check_branches(path);
        record.check_functions(path);
        assert!(records.insert(path.to_owned(), record).is_none(), "{path} is listed twice");
    }
    records
}

impl LcovRecord {
    fn add<'a>(&mut self, key: &'a str, value: &'a str, others: &mut BTreeMap<&'a str, &'a str>) {
        let (first, rest) = value.split_once(',').unwrap_or_default();
        match key {
            "DA" => assert_eq!(self.lines.insert(first.parse().unwrap(), rest.parse().unwrap()), None),
            "FN" => assert_eq!(self.functions.insert(rest.to_owned(), (first.parse().unwrap(), 0)), None),
            "FNDA" => self.functions.get_mut(rest).unwrap().1 = first.parse().unwrap(),
            "BRDA" => {
                let count = rest.rsplit(',').next().unwrap().parse().ok();
                self.branches.entry(first.parse().unwrap()).or_default().push(count);
            }
            _ => assert_eq!(others.insert(key, value), None),
        }
    }

    /// How many ran and how many there are, of lines, functions and branches.
    pub fn totals(&self) -> [[u64; 2]; 3] {
        let ratio = |counts: Vec<u64>| [counts.iter().filter(|&&count| count > 0).count() as u64, counts.len() as u64];
        [
            ratio(self.lines.values().copied().collect()),
            ratio(self.functions.values().map(|&(_, calls)| calls).collect()),
            ratio(self.branches.values().flatten().map(|count| count.unwrap_or(0)).collect()),
        ]
    }

    fn check_totals(&self, stated: &BTreeMap<&str, &str>) {
        let of = |prefix: &str| ["H", "F"].map(|suffix| stated[&*format!("{prefix}{suffix}")].parse::<u64>().unwrap());
        assert_eq!(["L", "FN", "BR"].map(of), self.totals(), "{}", stated["SF"]);
    }

    /// A line has run if and only if one of its conditions was evaluated.
    fn check_branches(&self, path: &str) {
        for (line, ways) in &self.branches {
            let has_run = self.lines.get(line).map(|&count| count > 0);
            assert_eq!(has_run, Some(ways.iter().any(|count| *count > Some(0))), "{path}:{line}");
        }
    }

    /// A function was called if and only if a line ran between its start and that of the next.
    fn check_functions(&self, path: &str) {
        let checked: Vec<_> = self.functions.iter().filter(|(name, _)| !name.contains("{lambda(")).collect();
        let starts: BTreeSet<_> = checked.iter().map(|&(_, &(line, _))| line).collect();
        for &start in &starts {
            let end = starts.range(start + 1..).next().copied().unwrap_or(u32::MAX);
            let was_called = checked.iter().any(|&(_, &(line, calls))| line == start && calls > 0);
            assert_eq!(was_called, self.lines.range(start..end).any(|(_, &count)| count > 0), "{path}:{start}");
        }
    }
}
