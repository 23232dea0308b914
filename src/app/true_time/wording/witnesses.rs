//! Witnesses and their intervals, in words.

use crate::app::base::show;
use crate::app::kernel_log::evidence::FrequencySource as LogSource;
use crate::app::true_time::findings::TrueTime;
use crate::app::true_time::findings::consensus::Claim;
use crate::app::true_time::findings::estimate::{KernelSource, Remark, Trust, WitnessEstimate};
use crate::app::true_time::observation::{Failure, WitnessKind};
use crate::counter::interval::RealInterval;
use crate::counter::units::DAY;

/// As the subject of a sentence, though not at its start: `the RTC`, `the NTP server (192.0.2.1)`.
pub fn name(estimate: &WitnessEstimate) -> String {
    let address = &estimate.id.address;
    match (estimate.id.kind, estimate.kernel_source) {
        (WitnessKind::Rtc, _) => "the RTC".into(),
        (WitnessKind::Ntp, _) => format!("the NTP server ({address})"),
        (WitnessKind::Chrony, _) => "chronyd".into(),
        (WitnessKind::Ptp, _) => format!("the PTP clock ({address})"),
        (_, Some(KernelSource::Correction { .. })) => "the time daemon's correction".into(),
        (_, Some(KernelSource::CrystalRatio)) => "the processor's crystal ratio".into(),
        (WitnessKind::Kernel, _) => "the kernel's log".into(),
    }
}

pub fn by(true_time: &TrueTime, claim: Claim) -> String {
    format!("by {}", name(true_time.witness_of(claim)))
}

/// `4.06% fast`, and `gain 58.5 min a day`.
pub fn pace(rate: RealInterval) -> [String; 2] {
    let is_rough = !rate.is_finite() || rate.width() > rate.least_size();
    let (at_least, ppm) = if is_rough { ("at least ", rate.least_size()) } else { ("", rate.middle().abs()) };
    let (way, verb) = if rate.low > 0.0 { ("fast", "gain") } else { ("slow", "lose") };
    [
        format!("{at_least}{} {way}", show::rate(ppm)),
        format!("{verb} {at_least}{} a day", show::time(per_day(ppm))),
    ]
}

/// Both ends of a rate, rounded outwards: `+40,204 to +41,280 ppm`.
pub fn rate_range(rate: RealInterval) -> String {
    let ppm = |value: f64| show::with_sign(value, |value| show::grouped(value as i64));
    // A clock that has stopped is a million ppm slow, so such an end is no bound.
    match (rate.low > -1e6, rate.high.is_finite()) {
        (true, true) => format!("{} to {} ppm", ppm(rate.low.floor()), ppm(rate.high.ceil())),
        (true, false) => format!("{} ppm or more", ppm(rate.low.floor())),
        (false, true) => format!("{} ppm or less", ppm(rate.high.ceil())),
        (false, false) => "any rate".into(),
    }
}

/// `within ±1.2 ms`, or `3 s ahead (measured to ±600 µs)`.
pub fn offset_range(offset: RealInterval) -> String {
    if offset.least_size() == 0.0 {
        return format!("within ±{}", show::bound(offset.largest_size()));
    }
    format!("{} (measured to ±{})", ahead_or_behind(offset), show::bound(offset.width() / 2.0))
}

pub fn ahead_or_behind(offset: RealInterval) -> String {
    format!(
        "{} {}",
        show::time(offset.middle().abs()),
        if offset.middle() > 0.0 { "ahead" } else { "behind" }
    )
}

/// What a clock that is `ppm` off gains or loses in a day, in nanoseconds.
pub fn per_day(ppm: f64) -> f64 {
    ppm / 1e6 * DAY as f64
}

/// All that the user should know about a witness, as whole sentences.
pub fn note(estimate: &WitnessEstimate) -> Option<String> {
    let source = estimate.kernel_source.map(|source| kernel_source(source, estimate.trust).to_owned());
    let remarks = estimate.remarks.iter().map(|&one| remark(estimate.id.kind, one));
    let note = source.into_iter().chain(remarks).collect::<Vec<_>>().join(" ");
    (!note.is_empty()).then_some(note)
}

fn kernel_source(source: KernelSource, trust: Trust) -> &'static str {
    match source {
        KernelSource::Correction { is_at_limit: true } => {
            "The time daemon's correction is at its limit of 500 ppm, so this is only a lower bound."
        }
        KernelSource::Correction { .. } => {
            "This is the time daemon's correction, which may not have settled."
        }
        KernelSource::Log(LogSource::Timer(_)) => {
            "The kernel measured the counter against another timer at boot."
        }
        KernelSource::Log(LogSource::OtherBoots { .. }) => "This is the frequency that other boots found.",
        KernelSource::CrystalRatio if trust == Trust::None => {
            "The kernel takes its figure from CPUID, so their agreement proves nothing."
        }
        KernelSource::CrystalRatio => "This is the frequency that CPUID gives from the crystal.",
    }
}

fn remark(kind: WitnessKind, remark: Remark) -> String {
    match remark {
        Remark::NoReplyYet => "It has not answered yet.".into(),
        Remark::Failing { failure: cause, replies: 0 } => {
            format!("It could not be used: {}.", failure(kind, cause))
        }
        Remark::Failing { failure: cause, .. } => {
            format!("Its latest request failed: {}.", failure(kind, cause))
        }
        Remark::Unreliable { failure: cause, failures, requests } => {
            format!("{failures} of {} failed: {}.", show::counted(requests, "request"), failure(kind, cause))
        }
        Remark::TooBrief if kind == WitnessKind::Rtc => {
            "It ticks once a second, so a rate takes a few seconds.".into()
        }
        Remark::TooBrief => "No rate yet.".into(),
        Remark::Slow { nanos } => {
            format!(
                "Its best reading is uncertain by {}, with its own error, so a close rate takes long.",
                show::bound(nanos)
            )
        }
        Remark::Stepped { .. } if kind == WitnessKind::Rtc => {
            "It was set during the run; the rate allows for that.".into()
        }
        Remark::Stepped { nanos } => {
            format!("It stepped by about {} during the run; its intervals allow for that.", show::time(nanos))
        }
        Remark::Erratic => "Its latest readings fit no steady clock, so they are not believed.".into(),
        Remark::InStepWithWallTime => {
            "It is in step with wall time, and may be steered from it, so it is not counted.".into()
        }
        Remark::FreeRunning => "It follows only its own clock, so it is not counted.".into(),
        Remark::Unsteady => "It has strayed further than the error that it states, or this machine's rate changed, so it can neither fail the machine nor vouch for it.".into(),
        Remark::HypervisorsSamples => "It gives the hypervisor's time every few seconds, and this machine's counter between, so a rate takes a minute.".into(),
        Remark::OtherTimeOfDay { nanos } => format!(
            "It is {} {} wall time, and is likely the wrong one; `hwclock --systohc` sets it.",
            show::time(nanos.abs()),
            if nanos > 0.0 { "behind" } else { "ahead of" }
        ),
        Remark::Unconfirmed => "It was found unasked and no other witness confirms it, so it is not believed: some network cards' clocks are far off.".into(),
        Remark::HypervisorsTime => "It gives the hypervisor's time, which is as true as the host's.".into(),
        Remark::Outvoted => {
            "Other witnesses contradict it and outweigh it, so it is likely the wrong one.".into()
        }
    }
}

fn failure(kind: WitnessKind, failure: Failure) -> String {
    match failure {
        Failure::Silent => "no reply came in time",
        Failure::Refused => "the request was refused, as nothing listens on that port",
        Failure::UnknownHost => "its name has no address",
        Failure::Malformed => "the reply was cut short, or made no sense",
        Failure::RateLimited => "it sent a kiss-of-death that asks for fewer requests",
        Failure::Denied if kind == WitnessKind::Ntp => {
            "it sent a kiss-of-death that denies access, and is asked no more"
        }
        Failure::Denied => "it denied the request",
        Failure::Unsynchronised => "it is not synchronised",
        Failure::OwnClock => "it follows only this machine's own clock",
        Failure::Stopped => "it has stopped",
        Failure::NotPtpClock => "it is not a PTP clock",
        Failure::System(libc::EACCES) if kind == WitnessKind::Ptp => {
            "permission denied; such devices are often root's alone"
        }
        Failure::System(errno) => return std::io::Error::from_raw_os_error(errno).to_string(),
    }
    .into()
}
