//! What the test programs share.
#![allow(dead_code, reason = "each test program uses its own part")]

pub mod counts;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// The path of the command under test. `PROFWELD_UNDER_TEST` names another build than Cargo's, such as one that ships.
pub fn program() -> &'static str {
    static OTHER_BUILD: LazyLock<Option<String>> = LazyLock::new(|| std::env::var("PROFWELD_UNDER_TEST").ok());
    OTHER_BUILD.as_deref().unwrap_or(env!("CARGO_BIN_EXE_profweld"))
}

/// The command under test, free of settings from the environment.
pub fn profweld() -> assert_cmd::Command {
    let mut command = assert_cmd::Command::new(program());
    command.env_remove("PROFWELD_LLVM_VERSION").env_remove("PROFWELD_EXACT").env_remove("DEBUGINFOD_URLS");
    command
}

/// A file or folder under `tests/fixtures`.
pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(path)
}

/// A folder that is removed when the test ends.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// Adds a copy of everything in a folder under `tests/fixtures`.
    pub fn with_copy_of(self, area: &str) -> Self {
        let root = fixture(area);
        let entries = walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap);
        for file in entries.filter(|entry| entry.path().is_file()) {
            self.write(file.path().strip_prefix(&root).unwrap().to_str().unwrap(), std::fs::read(file.path()).unwrap());
        }
        self
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// `profweld` in this folder, with the words of `line` as its arguments.
    pub fn profweld(&self, line: &str) -> assert_cmd::Command {
        let mut command = profweld();
        command.current_dir(self.root()).args(line.split_whitespace());
        command
    }

    /// The messages of `profweld`, which must exit with status 1.
    pub fn failure(&self, line: &str) -> String {
        String::from_utf8_lossy(&self.profweld(line).assert().code(1).get_output().stderr).into_owned()
    }

    /// Runs another program in this folder and returns what it prints. It must succeed.
    pub fn run(&self, program: impl AsRef<OsStr>, line: &str) -> String {
        stdout_of(Command::new(program).current_dir(self.root()).args(line.split_whitespace()))
    }
}

/// What a command prints. It must be installed and succeed.
pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
