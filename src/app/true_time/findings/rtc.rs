//! What the RTC's time of day shows. It may keep local time, so it can show wall time to be wrong, but never right.

use super::estimate::{Remark, WitnessEstimate};
use crate::app::host::observation::HostFacts;
use crate::app::true_time::evidence::Witnesses;
use crate::app::true_time::observation::WitnessKind;
use crate::counter::interval::RealInterval;
use crate::counter::units::{MINUTE, Nanos, YEAR};

/// An RTC that nothing sets gets this far from true time in a few weeks.
const LEAST_ERROR: Nanos = MINUTE;
/// Time zones, east of UTC: whole hours, and the minutes of the others with their summer times.
const WHOLE_HOURS: std::ops::RangeInclusive<i64> = -12..=14;
const OTHER_MINUTES: [i64; 13] = [-570, -210, -150, 210, 270, 330, 345, 390, 525, 570, 630, 765, 825];

/// How far wall time is at least from the RTC, in whichever time zone brings them closest.
pub fn unexplained(lead: RealInterval) -> f64 {
    let zones = WHOLE_HOURS.map(|hours| 60 * hours).chain(OTHER_MINUTES);
    zones.map(|minutes| lead.shifted((minutes * MINUTE) as f64).least_size()).fold(f64::INFINITY, f64::min)
}

/// Where no time zone explains the RTC's time, gives it an offset, or a remark if it is the likelier to be wrong.
pub fn weigh_time_of_day(witnesses: &mut [WitnessEstimate], evidence: &Witnesses, facts: &HostFacts) {
    let better: Vec<RealInterval> =
        witnesses.iter().filter(|one| one.is_measured()).filter_map(|one| one.offset).collect();
    for rtc in witnesses.iter_mut().filter(|one| one.id.kind == WitnessKind::Rtc) {
        let Some(lead) =
            evidence.by_id[&rtc.id].offset().filter(|&lead| unexplained(lead) >= LEAST_ERROR as f64)
        else {
            continue;
        };
        // A guest that was paused falls behind, and its kernel still says that it is synchronised.
        let may_have_paused = facts.virtual_machine && lead.high < 0.0;
        let is_kept_right = facts.ntp.is_some_and(|ntp| ntp.synchronized) && !may_have_paused;
        let was_never_set = lead.low > YEAR as f64;
        if better.is_empty() && !is_kept_right && !was_never_set {
            (rtc.offset, rtc.worst_offset) = (Some(lead), Some(lead));
        } else if !better.iter().any(|offset| offset.overlaps(lead)) {
            rtc.remarks.push(Remark::OtherTimeOfDay { nanos: lead.middle() });
        }
    }
}
