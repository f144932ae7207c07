//! The `profweld` command.

use std::process::ExitCode;

#[cfg(not(windows))]
fn main() -> ExitCode {
    profweld::cli::main()
}

/// Windows gives the main thread a stack of 1 MiB, which the deepest inlining that a profile may have can overflow.
#[cfg(windows)]
fn main() -> ExitCode {
    const STACK_BYTES: usize = 8 << 20;
    let command = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(profweld::cli::main);
    command.expect("a new process can start a thread").join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
