//! Seeded text profiles that are large enough to fill cells and to be read by slices.

use std::fmt::Write;

use crate::common::Scratch;

/// One run of a program. Some functions have value sites, and a few change their hash or their shape between runs.
pub fn run(seed: u64, functions: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut text = String::from(":ir\n");
    let name =
        |function: u64| format!("src/{}.c;function_{function}_{}", function % 7, "x".repeat(function as usize % 90));
    for function in 0..functions {
        if random.u8(..10) == 0 {
            continue;
        }
        let hash = function + if function % 50 == 0 { random.u64(..3) } else { 0 };
        let counters = 1 + function % 9 + if function % 97 == 0 { random.u64(..2) } else { 0 };
        writeln!(text, "{}\n{hash}\n{counters}", name(function)).unwrap();
        let bits = [64, 58, 44, 20][random.usize(..4)];
        (0..counters).for_each(|_| writeln!(text, "{}", random.u64(..).checked_shr(bits).unwrap_or(0)).unwrap());
        if function % 11 == 0 {
            let target = name(random.u64(..functions));
            let size = random.u64(..4);
            writeln!(text, "2\n0\n1\n1\n{target}:{}\n1\n1\n1\n{size}:{}", random.u64(1..99), random.u64(1..99))
                .unwrap();
        }
    }
    text
}

impl Scratch {
    /// A folder with `text/N`, and the same runs as `indexed/N`.
    pub fn with_runs(runs: u64, functions: u64) -> Self {
        let folder = Self::new();
        std::fs::create_dir(folder.path("indexed")).unwrap();
        for seed in 0..runs {
            folder.write(&format!("text/{seed}"), run(seed, functions));
            folder.profweld(&format!("merge text/{seed} -o indexed/{seed}")).assert().success();
        }
        folder
    }

    /// The output, the messages and the report of a merge that must succeed. It spills after so many bytes.
    pub fn all_results(&self, arguments: &str, spill_after: Option<u64>) -> (Vec<u8>, String, Vec<u8>) {
        let mut merge = self.profweld(&format!("merge {arguments} -o out --report report"));
        merge
            .env_remove("PROFWELD_SPILL_AFTER")
            .envs(spill_after.map(|bytes| ("PROFWELD_SPILL_AFTER", bytes.to_string())));
        let messages = String::from_utf8_lossy(&merge.assert().success().get_output().stderr).into_owned();
        (self.read("out"), messages, self.read("report"))
    }
}
