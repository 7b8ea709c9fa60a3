//! The `threadtrim` executable.

/// Cloning allocates many small texts on several threads, at which the system's allocator is slower.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    threadtrim::run()
}
