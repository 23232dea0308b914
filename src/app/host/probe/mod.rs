//! Reads what the kernel and the processor claim. Anything may be missing: /sys and /proc need not be mounted.

#![allow(unsafe_code)]

pub mod attribute;
pub mod daemons;
pub mod firmware;
pub mod isolation;
pub mod processor;
pub mod ptp;
pub mod time_namespace;
pub mod topology;

use std::fs::OpenOptions;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;

use self::attribute::read;
use self::firmware::Firmware;
use super::observation::{HostFacts, Ntp};
pub use crate::app::base::sys::cpu_lists::read as cpu_list;
use crate::counter::sys::{clocks, clocksource};
use crate::counter::system_clock::SystemClock;

const CPU_FOLDER: &str = "/sys/devices/system/cpu";
const CLOCK_PARAMETERS: [&str; 20] = [
    "clocksource",
    "clock",
    "tsc",
    "tsc_early_khz",
    "notsc",
    "hpet",
    "nohpet",
    "no-kvmclock",
    "no-kvmclock-vsyscall",
    "no_timer_check",
    "highres",
    "nohz",
    "nohz_full",
    "isolcpus",
    "idle",
    "processor.max_cstate",
    "intel_idle.max_cstate",
    "vdso",
    "maxcpus",
    "nr_cpus",
];

/// Everything but the kernel log, which the caller filters.
pub fn facts() -> HostFacts {
    let Firmware { product, firmware, microcode } = Firmware::read("/sys".as_ref());
    HostFacts {
        product,
        firmware,
        // A guest has no file for it in sysfs.
        microcode: microcode.or_else(|| processor::cpuinfo("microcode")),
        architecture: std::env::consts::ARCH.into(),
        kernel: read("/proc/sys/kernel/osrelease"),
        topology: topology::read_from(CPU_FOLDER, &cpu_list("online").unwrap_or_default()),
        time_namespace: time_namespace::current(),
        clocksource: clocksource::current(),
        available_clocksources: clocksource::available(),
        boot_parameters: clock_parameters(&read("/proc/cmdline").unwrap_or_default()),
        ntp: ntp(),
        time_daemons: daemons::running("/proc".as_ref()),
        reference_step: clocks::resolution(SystemClock::MonotonicRaw),
        ..processor::facts()
    }
}

fn clock_parameters(command_line: &str) -> Vec<String> {
    let concerns_clocks = |word: &&str| {
        let name = word.split('=').next().unwrap_or(word);
        CLOCK_PARAMETERS.contains(&name) || name.starts_with("clocksource.")
    };
    // What follows `--` belongs to init.
    command_line
        .split_whitespace()
        .take_while(|&word| word != "--")
        .filter(concerns_clocks)
        .map(str::to_owned)
        .collect()
}

/// The state of the kernel's clock discipline, and the status that comes with it.
fn discipline() -> Option<(libc::timex, libc::c_int)> {
    // SAFETY: `timex` is plain integers, so all zeros is a valid value.
    let mut state: libc::timex = unsafe { std::mem::zeroed() };
    // SAFETY: the pointer is to a live `timex`. With no modes set, the call only reads.
    let status = unsafe { libc::adjtimex(&raw mut state) };
    (status >= 0).then_some((state, status))
}

/// How much faster the kernel's phase-locked loop runs MONOTONIC to slew an offset out. `None` if it is off.
pub fn pll_slew_ppm() -> Option<f64> {
    slew_ppm_of(&discipline()?.0)
}

/// Each second the loop takes one part in 2^(2 + constant) from the offset. What it reports is the rest.
fn slew_ppm_of(state: &libc::timex) -> Option<f64> {
    let micros = state.offset as f64 / if state.status & libc::STA_NANO == 0 { 1.0 } else { 1e3 };
    (state.status & libc::STA_PLL != 0).then(|| micros / ((2.0 + state.constant as f64).exp2() - 1.0))
}

fn ntp() -> Option<Ntp> {
    discipline().map(|(state, status)| Ntp {
        synchronized: status != libc::TIME_ERROR,
        correction_ppm: (state.tick - 10_000) as f64 * 100.0 + state.freq as f64 / 65_536.0,
        max_error_us: state.maxerror,
        tai_offset_s: state.tai,
        pending_leap_s: match state.status {
            // The flag stays set after the leap, until the daemon clears it.
            _ if status == libc::TIME_WAIT => 0,
            flags if flags & libc::STA_INS != 0 => 1,
            flags if flags & libc::STA_DEL != 0 => -1,
            _ => 0,
        },
    })
}

/// The kernel's log in the format of /dev/kmsg, if this user may read it.
pub fn kernel_log() -> Option<String> {
    // Ends the loop even if messages arrive as fast as they are read.
    const MOST_RECORDS: usize = 1 << 20;
    let mut device = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open("/dev/kmsg").ok()?;
    let (mut log, mut record) = (String::new(), [0; 8192]);
    for _ in 0..MOST_RECORDS {
        match device.read(&mut record) {
            Ok(0) => break,
            Ok(length) => {
                let record = String::from_utf8_lossy(&record[..length]);
                // Programs can write to the log too; the kernel's own records have facility 0.
                if record
                    .split(',')
                    .next()
                    .and_then(|priority| priority.parse::<u32>().ok())
                    .is_some_and(|priority| priority < 8)
                {
                    log += &record;
                }
            }
            // A broken pipe means that the ring has overwritten the next record.
            Err(error) if matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::Interrupted) => {}
            Err(_) => break,
        }
    }
    Some(log)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_loop_slews_a_share_of_its_offset_each_second() {
        let Some((mut state, _)) = discipline() else { return };
        // What is left of 5 ms after a second.
        (state.offset, state.constant, state.status) = (4_375_000, 1, libc::STA_PLL | libc::STA_NANO);
        assert_eq!(slew_ppm_of(&state), Some(625.0));
        (state.offset, state.constant, state.status) = (-63_000, 4, libc::STA_PLL);
        assert_eq!(slew_ppm_of(&state), Some(-1_000.0));
        state.status = 0;
        assert_eq!(slew_ppm_of(&state), None);
    }

    #[test]
    fn only_clock_parameters_leave_the_command_line() {
        let kept = clock_parameters(
            "root=/dev/sda token=tsc tsc=reliable clocksource.max_cswd_read_retries=3 notsc -- tsc=x",
        );
        assert_eq!(kept, ["tsc=reliable", "clocksource.max_cswd_read_retries=3", "notsc"]);
    }
}
