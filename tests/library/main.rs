//! The library as programs meet it, and its lock-free code under loom.

#[cfg(all(has_counter, feature = "ffi"))]
mod c_interface;
mod drop_in;
#[path = "../emulator/mod.rs"]
mod emulator;
#[cfg(target_arch = "x86_64")]
mod loom;
#[cfg(feature = "metrics")]
mod metrics;
mod no_allocation;
mod order;
#[cfg(feature = "metrics")]
mod prometheus;
#[cfg(all(has_counter, feature = "metrics"))]
mod released_api;
#[cfg(has_counter)]
#[path = "../skip/mod.rs"]
mod skip;
#[cfg(has_counter)]
mod threads;

/// What the files that the loom models compile find in place of the crate's own module.
#[cfg(target_arch = "x86_64")]
#[allow(dead_code, reason = "the models use a part")]
#[path = "../../src/counter"]
mod counter {
    pub mod system_clock;
    pub mod units;
    pub mod sys {
        pub mod cpu_reading;
        pub use ::loom::sync::atomic;
    }
}

/// For a test that needs the process to itself: true in a new one that runs only this test, and otherwise false once
/// the test has passed there.
fn is_in_own_process() -> bool {
    const MARK: &str = "CLOCKSCOPE_TEST_ALONE";
    if std::env::var_os(MARK).is_some() {
        return true;
    }
    let words = emulator::words_to_start(std::env::current_exe().unwrap().to_str().unwrap());
    let mut command = std::process::Command::new(&words[0]);
    command.args(&words[1..]).args(["--exact", std::thread::current().name().unwrap()]).env(MARK, "1");
    let output = command.stderr(std::process::Stdio::inherit()).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && said.contains(" 1 passed"), "{}\n{said}", output.status);
    false
}
