//! Tiny text profiles, and reading their sums back from the command.

use super::Scratch;

/// A profile of one function with one counter.
pub fn profile(function: &str, count: u64) -> String {
    format!("{function}\n7\n1\n{count}\n\n")
}

/// The functions of such profiles after a merge to text, as `name=count`.
pub fn counts(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text);
    let lines: Vec<_> = text.lines().filter(|line| !line.is_empty() && !line.starts_with(['#', ':'])).collect();
    let functions: Vec<_> = lines.chunks(4).map(|record| format!("{}={}", record[0], record[3])).collect();
    functions.join(" ")
}

impl Scratch {
    /// A folder in which `a`, `b` and `c` count `main` 1, 10 and 100 times, `idle` never ran, and `bad` is cut short.
    pub fn with_counts() -> Self {
        let folder = Self::new();
        for (name, count) in [("a", 1), ("b", 10), ("c", 100)] {
            folder.write(name, profile("main", count));
        }
        folder.write("idle", profile("idle", 0));
        folder.write("bad", "main\n7\n1\n1000\n\ntorn\n7\n");
        folder
    }

    /// The [`counts`] of a merge that must succeed, and its messages.
    pub fn merge_with_messages(&self, arguments: &str) -> (String, String) {
        let result = self.profweld(&format!("merge --text {arguments}")).assert().success();
        let output = result.get_output();
        (counts(&output.stdout), String::from_utf8_lossy(&output.stderr).into_owned())
    }

    /// The [`counts`] of a merge that must succeed in silence.
    pub fn merge(&self, arguments: &str) -> String {
        let (counts, messages) = self.merge_with_messages(arguments);
        assert_eq!(messages, "", "{arguments}");
        counts
    }

    /// A shell script in this folder, in which `$PROFWELD` is the command.
    pub fn shell(&self, script: &str) -> assert_cmd::Command {
        let mut command = assert_cmd::Command::new("sh");
        command.current_dir(self.root()).env_remove("PROFWELD_LLVM_VERSION").env_remove("PROFWELD_EXACT");
        command.env("PROFWELD", super::program()).args(["-c", script]);
        command
    }
}

#[track_caller]
pub fn assert_says(messages: impl AsRef<[u8]>, expected: &str) {
    let messages = String::from_utf8_lossy(messages.as_ref());
    assert!(messages.contains(expected), "{expected:?} is not in:\n{messages}");
}
