//! The `threadtrim` executable.

fn main() -> std::process::ExitCode {
    threadtrim::run()
}
