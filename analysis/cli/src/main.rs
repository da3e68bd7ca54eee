//! The `laggard` command, whose code is a library so that it can be fuzzed.

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    laggard_cli::main()
}
