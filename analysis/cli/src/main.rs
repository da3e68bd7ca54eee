//! The `laggard` command, whose code is a library so that it can be fuzzed.

fn main() -> std::process::ExitCode {
    laggard_cli::main()
}
