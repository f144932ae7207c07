//! The `profweld` command.

fn main() -> std::process::ExitCode {
    profweld::cli::main()
}
