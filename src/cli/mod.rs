//! The `profweld` command. Nothing here is part of the library's API.

/// Runs the command with the arguments of this process.
pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
