//! `SIGINT`, `SIGTERM` and `SIGHUP`, caught so that a command can still report what it has measured.

use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::low_level::emulate_default_handler;

use crate::app::base::ending;
use crate::app::base::sys::{files, terminal};
use crate::counter::sys::flag::{Flag, RaiseOnDrop};
use crate::counter::sys::{clocks, counter};
use crate::counter::system_clock::SystemClock;
use crate::counter::units::saturating_nanos;
use crate::counter::units::{MILLISECOND, Nanos};

/// Only a recording whose pipe has stalled keeps an interrupted run idle for this long.
pub const TIME_TO_STOP_MEASURING: Duration = Duration::from_secs(5);
/// Only a pipe that nobody reads keeps a report waiting for this long.
pub const TIME_TO_WRITE: Duration = Duration::from_secs(1);
/// A wait is counted in steps, so that time in which the whole process was stopped counts as only one.
const STEPS: u32 = 10;
/// More CPU time than this in a step shows work, such as laying out a large report, and not a wait.
const MOST_IDLE_CPU_TIME: Nanos = 2 * MILLISECOND;

/// Shows that the signals are being caught.
pub struct Interrupt(());

impl Interrupt {
    pub fn catch() -> std::io::Result<Self> {
        let hangup = (!terminal::ignores_hangup()).then_some(SIGHUP);
        for number in [SIGINT, SIGTERM].into_iter().chain(hangup) {
            signal_hook::flag::register_usize(number, ending::SIGNAL.clone(), number as usize)?;
        }
        Ok(Self(()))
    }

    pub fn signal(&self) -> Option<i32> {
        ending::signal()
    }

    /// Runs `work`, which may block for ever. If it is blocked for `grace` after a signal, that ends the process.
    pub fn ends_within<T>(&self, grace: Duration, work: impl FnOnce() -> T) -> T {
        let done = &Flag::default();
        thread::scope(|scope| {
            let _working = RaiseOnDrop(done);
            // The watcher reads a clock, which faults where the counter may not be read. There, and where
            // threads are refused, the work goes on unwatched.
            if counter::is_readable() {
                let watcher = thread::Builder::new().name("interrupt".into());
                _ = watcher.spawn_scoped(scope, move || self.watch(grace, done));
            }
            work()
        })
    }

    /// Returns when `done` is raised.
    fn watch(&self, grace: Duration, done: &Flag) {
        let (mut idle_steps, mut cpu_time) = (0, 0);
        while !done.wait(saturating_nanos(grace / STEPS)) {
            let Some(signal) = self.signal() else { continue };
            let before = std::mem::replace(&mut cpu_time, clocks::now(SystemClock::ProcessCputime));
            idle_steps += u32::from(cpu_time - before < MOST_IDLE_CPU_TIME);
            if idle_steps == STEPS {
                _ = files::between_replacements(|| emulate_default_handler(signal));
            }
        }
    }
}
