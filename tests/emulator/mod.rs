//! Starting programs of this target, which may be foreign to the machine.

/// The words that start `program`: the emulator first, if cargo runs this target with one.
pub fn words_to_start(program: &str) -> Vec<String> {
    let architecture = std::env::consts::ARCH.replace("powerpc64", "powerpc64le").to_uppercase();
    let runner = std::env::var(format!("CARGO_TARGET_{architecture}_UNKNOWN_LINUX_GNU_RUNNER"));
    runner.unwrap_or_default().split_whitespace().chain([program]).map(str::to_owned).collect()
}
