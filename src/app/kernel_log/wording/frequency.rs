//! A frequency that the kernel's own log contradicts, in words.

use super::phrases::{is_before, megahertz};
use crate::app::base::show;
use crate::app::base::words::Words;
use crate::app::kernel_log::evidence::{Frequency, FrequencyFault, FrequencySource, OtherFrequency, Timer};
use crate::app::kernel_log::findings::Boot;
use crate::counter::units::HOUR;

const COMPARE: &str = "Compare the clock with a time server: `clockscope calibrate --ntp HOST`.";

pub fn wrong_rate(boot: &Boot, used: Frequency, other: OtherFrequency) -> Words {
    let ppm = other.rate_error_ppm(used);
    let per_hour = show::time(ppm.abs() / 1e6 * HOUR as f64);
    let consequence = format!(
        "If that is right, the clocks {} {per_hour} an hour.",
        if ppm > 0.0 { "gain" } else { "lose" }
    );
    let words = Words::new(format!("The kernel {}.", wrong_rate_clause(used, other)));
    let words = match other.source {
        FrequencySource::Timer(_) => {
            // tsc_early_khz came with Linux 5.8.
            let by_hand = format!(", or boot with tsc_early_khz={:.0}", other.hz / 1e3);
            let by_hand = if is_before(boot, 5, 8) { "" } else { &by_hand };
            words
                .evidence("The kernel measured the counter against a timer, and kept its first figure.")
                .cause("The first figure is wrong, as when firmware changes the base clock that the processor reports. Less often the timer is.")
                .advice(format!("{COMPARE} If the rate is off, update the firmware and undo any overclocking{by_hand}."))
        }
        FrequencySource::OtherBoots { .. } => words
            .evidence(format!("It uses {}, and the other boots agree on {:.3} MHz.", megahertz(used), other.hz / 1e6))
            .cause("The calibration at boot was disturbed, as by a firmware interrupt, unless the hardware or its settings changed.")
            .advice(format!("{COMPARE} If the rate is off, reboot to calibrate again, and update the kernel if it recurs.")),
    };
    words
        .evidence(consequence)
        .figure("kernel_hz", used.hz)
        .figure("other_hz", other.hz)
        .figure("rate_ppm", ppm)
}

/// What follows "The kernel".
pub fn wrong_rate_clause(used: Frequency, other: OtherFrequency) -> String {
    let ppm = other.rate_error_ppm(used);
    let runs = format!("so time runs {} {}", percent(ppm), if ppm > 0.0 { "fast" } else { "slow" });
    match other.source {
        FrequencySource::Timer(timer) => {
            let timer = if timer == Timer::Hpet { "the HPET" } else { "the ACPI PM timer" };
            format!("uses {} and {timer} measured {:.3} MHz, {runs}", megahertz(used), other.hz / 1e6)
        }
        FrequencySource::OtherBoots { count } => format!(
            "calibrated the counter {} {} {}, {runs}",
            percent((used.hz / other.hz - 1.0) * 1e6),
            if ppm > 0.0 { "under" } else { "over" },
            show::counted(count as u64, "other boot")
        ),
    }
}

pub fn doubtful_rate(fault: FrequencyFault) -> Words {
    let words = Words::new(format!("The kernel {}.", doubtful_rate_clause(fault)));
    match fault {
        FrequencyFault::Missing => words
            .evidence("Its log says that the firmware gave none.")
            .cause("The firmware or the device tree does not state the frequency, so the clocks may run at any rate.")
            .advice(format!("Update the firmware or the device tree. {COMPARE}")),
        FrequencyFault::Contradicted => words
            .evidence("The lines with the two figures are missing.")
            .cause("Either the processor's figure or the timer is wrong, by about 500 ppm or more.")
            .advice(format!("{COMPARE} If the rate is off, update the firmware.")),
    }
}

/// What follows "The kernel".
pub fn doubtful_rate_clause(fault: FrequencyFault) -> &'static str {
    match fault {
        FrequencyFault::Missing => "does not know the counter's frequency",
        FrequencyFault::Contradicted => {
            "warned that a timer contradicts its figure for the counter's frequency"
        }
    }
}

fn percent(ppm: f64) -> String {
    format!("{:.2}%", ppm.abs() / 1e4)
}
