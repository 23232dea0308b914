//! The likely cause of each fault of a counter, and what to do about it.

use crate::app::base::show;
use crate::app::base::words::Words;
use crate::app::diagnosis::findings::fault::{CounterFinding, StepShape, Trouble};
use crate::app::host::units::Level;
use crate::app::host::wording::platform::{Architecture, CounterCure, Platform};
use crate::app::run::snapshot::Snapshot;
use crate::app::run::wording::phrases::Subject;

pub fn add_to(words: Words, snapshot: &Snapshot, fault: &CounterFinding) -> Words {
    let platform = Platform::of(snapshot);
    let (is_guest, is_x86) = (platform.is_guest, platform.is_x86());
    let (cause, repair) = match fault.kind {
        Trouble::Stuck { .. } => ("The counter is switched off on that CPU, or a hypervisor or emulator does not provide it.", None),
        Trouble::FollowsLoad { .. } | Trouble::Irregular => (
            "It follows the core's clock, or halts in sleep states. A counter that is invariant does neither.",
            (is_x86 && !is_guest).then_some("The performance governor with processor.max_cstate=1 and intel_idle.max_cstate=0 holds the rate, at a cost in power."),
        ),
        Trouble::WentBack { reads, .. } if reads > fault.movers.len() as u64 => (
            "Single reads are wrong, as when the low bits are caught rolling over: an erratum of some counters.",
            (platform.architecture == Architecture::Arm).then_some("Use clock_gettime, on a kernel that has the workaround for this processor's timer erratum: it reads until the value is sound."),
        ),
        Trouble::WentBack { .. } => ("The counter stepped back, or one read was wrong.", None),
        Trouble::Drift(_) | Trouble::Step { shape: StepShape::Gradual, .. } => (platform.cause_of_drift(), None),
        Trouble::Step { .. } if is_guest => ("The guest was migrated, paused or restored, and its counter was not carried over exactly.", None),
        Trouble::Step { .. } if is_x86 => ("Something wrote to the counter: firmware hiding its own run time, or a deep sleep state that loses it.", None),
        Trouble::Step { .. } => ("Firmware set the counter or its offset anew, as it may after a deep sleep state.", None),
        Trouble::RateChange { .. } => match (is_guest, is_x86) {
            (true, true) => ("The guest moved to a host with another counter frequency, and the counter is not scaled.", Some("Give the guest one frequency on all hosts (tsc-frequency in QEMU).")),
            (true, false) => ("The guest moved to a host with another counter frequency.", Some("Move guests only between hosts whose counters have the same frequency.")),
            (false, true) => ("The base clock was changed, by overclocking software or by throttling.", Some("Turn off whatever changes the base clock.")),
            (false, false) => ("The clock that feeds the counter was changed.", None),
        },
        Trouble::Shift { .. } => {
            let is_socket = matches!(Subject::of(snapshot, &fault.movers), Subject::Unit(unit, _) if unit.level == Level::Socket);
            (platform.cause_of_shift(is_socket), None)
        }
    };
    let advice = match snapshot.settings.limits.accept_shift {
        Some(limit) if fault.is_accepted => {
            format!(
                "It is constant, and within the {} that you accept. Programs must bear that much disorder.",
                show::time(limit as f64)
            )
        }
        _ => {
            let agreeing = snapshot.shifts.cpus(|shift| shift.agrees() && shift.interval.is_some());
            let has_sound_side = matches!(fault.kind, Trouble::Shift { .. } | Trouble::Drift(_));
            let is_one_blip = matches!(fault.kind, Trouble::WentBack { reads, .. } if reads <= fault.movers.len() as u64)
                || (matches!(fault.kind, Trouble::Step { .. })
                    && fault.episodes == 1
                    && (fault.ended.is_some() || fault.movers == snapshot.coverage.tested));
            platform.cure(CounterCure {
                repair,
                sound_cpus: has_sound_side.then_some(&agreeing),
                is_one_blip,
            })
        }
    };
    let is_drift = matches!(fault.kind, Trouble::Drift(_));
    words.cause(cause).advice(if is_drift {
        format!("No offset can make up for this. {advice}")
    } else {
        advice
    })
}
