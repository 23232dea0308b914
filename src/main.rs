//! The `clockscope` program.

fn main() -> std::process::ExitCode {
    clockscope::run_program()
}
