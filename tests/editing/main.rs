//! Weighing, subtracting and trimming, from the command and from the library.

#[path = "../common/mod.rs"]
mod common;

mod exact;
mod fitting;
mod flags;
mod live;
mod messages;
mod service;
mod weighing;

use std::collections::BTreeMap;
use std::fmt::Write;

use common::Scratch;
use profweld::fleet::{Kind, Profile};
use profweld::sample::Name;

/// The counts of each function, which make a profile of either kind.
type Counts<T = u64> = BTreeMap<String, Vec<T>>;

const KINDS: [Kind; 2] = [Kind::Instr, Kind::Sample];

fn counts(functions: &[(&str, &[u64])]) -> Counts {
    functions.iter().map(|&(name, row)| (name.to_owned(), row.to_vec())).collect()
}

/// A text profile. A sample function has a line for each count, and their sum for its total.
fn text(kind: Kind, functions: &Counts) -> String {
    let mut text = String::from(if kind == Kind::Instr { ":ir\n" } else { "" });
    for (name, row) in functions {
        if kind == Kind::Instr {
            writeln!(text, "{name}\n7\n{}", row.len()).unwrap();
            row.iter().for_each(|count| writeln!(text, "{count}").unwrap());
        } else {
            writeln!(text, "{name}:{}:0", row.iter().sum::<u64>()).unwrap();
            (1..).zip(row).for_each(|(line, count)| writeln!(text, " {line}: {count}").unwrap());
        }
    }
    text
}

fn counts_of(profile: &Profile) -> Counts {
    match profile {
        Profile::Instr(profile) => profile
            .records()
            .map(Result::unwrap)
            .map(|record| (String::from_utf8(record.name).unwrap(), record.counters))
            .collect(),
        Profile::Sample(profile) => {
            let name = |name| match name {
                Name::Text(text) => String::from_utf8(text).unwrap(),
                Name::Md5(md5) => md5.to_string(),
            };
            let functions = profile.functions().map(Result::unwrap);
            functions
                .map(|function| (name(function.name), function.lines.iter().map(|line| line.count).collect()))
                .collect()
        }
        _ => unreachable!("there are two kinds"),
    }
}

impl Scratch {
    fn write_profile(&self, kind: Kind, name: &str, functions: &[(&str, &[u64])]) {
        self.write(name, text(kind, &counts(functions)));
    }

    /// The messages of a merge into `out` that must succeed.
    fn edit(&self, arguments: &str) -> String {
        let result = self.profweld(&format!("merge {arguments} -o out")).assert().success();
        String::from_utf8_lossy(&result.get_output().stderr).into_owned()
    }

    fn out(&self) -> Counts {
        let mut inputs = profweld::fleet::Inputs::default();
        inputs.add(self.path("out"), 1).unwrap();
        counts_of(&profweld::fleet::merge(&inputs, &Default::default()).0.unwrap())
    }

    /// The functions in `out`, with spaces between them.
    fn names(&self) -> String {
        self.out().into_keys().collect::<Vec<_>>().join(" ")
    }

    fn out_as_text(&self) -> String {
        let result = self.profweld("merge --text out").assert().success();
        String::from_utf8_lossy(&result.get_output().stdout).into_owned()
    }
}
