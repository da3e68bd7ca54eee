//! The `laggard` command, whose code is a library so that it can be fuzzed.

/// The analysis frees on one thread what it allocated on another, which the system's does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    laggard_cli::main()
}
