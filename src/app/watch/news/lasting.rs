//! Recognises findings, which last: each is news when it comes, spreads, grows graver or begins again.

use std::collections::BTreeMap;

use super::item::NewsItem;
use crate::app::base::id::{FindingId, Severity};
use crate::app::diagnosis::findings::system_clocks::SystemClockFinding;
use crate::app::run::events::{Event, Happening};
use crate::app::run::finding::Finding;
use crate::app::run::snapshot::Snapshot;
use crate::app::true_time::findings::TrueTimeFinding;
use crate::counter::cpu_set::CpuSet;
use crate::counter::units::{MINUTE, Nanos, SECOND};

/// A fault whose time moves by no more than this, from one look to the next, is being refined and is not new.
const REFINED_WITHIN: Nanos = 2 * SECOND;
/// Evidence that is missing for less than this is not worth a line: the next probes usually bring it.
const LEAST_TIME_INCONCLUSIVE: Nanos = 5 * SECOND;
/// A finding that has been gone for this long is news when it comes back.
const FORGOTTEN_AFTER: Nanos = MINUTE;

/// What is known of the findings with one id.
#[derive(Debug)]
struct Ongoing {
    /// Since when they have been in every snapshot.
    since: Nanos,
    last_seen: Nanos,
    told: Option<Told>,
}

/// The most that has been told of them.
#[derive(Clone, Debug)]
struct Told {
    severity: Severity,
    cpus: CpuSet,
    /// When the latest of them began, if they say.
    began: Option<Nanos>,
    /// The error of wall time that is proved, in nanoseconds, if that is what they are about.
    time_error: f64,
}

impl Told {
    fn join(self, other: Self) -> Self {
        Self {
            severity: self.severity.max(other.severity),
            cpus: self.cpus.union(&other.cpus),
            began: self.began.max(other.began),
            time_error: self.time_error.max(other.time_error),
        }
    }
}

#[derive(Debug, Default)]
pub struct LastingFindings {
    ongoing: BTreeMap<FindingId, Ongoing>,
    last_look: Nanos,
}

impl LastingFindings {
    /// A finding is told once two looks in a row have had it, since a fault's first traces can suggest another.
    pub fn new_in(&mut self, snapshot: &Snapshot, is_last: bool) -> Vec<NewsItem> {
        let (now, last_look) = (snapshot.now, std::mem::replace(&mut self.last_look, snapshot.now));
        self.ongoing
            .retain(|_, known| known.last_seen == last_look || now - known.last_seen < FORGOTTEN_AFTER);
        let mut items = Vec::new();
        let findings: Vec<_> = snapshot.findings.iter().filter(|finding| needs_telling(finding)).collect();
        for alike in findings.chunk_by(|a, b| a.id() == b.id()) {
            let known = self.ongoing.entry(alike[0].id()).or_insert(Ongoing {
                since: now,
                last_seen: now,
                told: None,
            });
            if std::mem::replace(&mut known.last_seen, now) != last_look {
                known.since = now;
            }
            let wait = alike.iter().copied().map(time_to_confirm).min().unwrap_or(0);
            if now - known.since < wait && !is_last {
                continue;
            }
            let before = known.told.clone();
            for finding in alike {
                let is_its_event =
                    |event: &&Event| matches!(&event.kind, Happening::FaultSeen(seen) if seen == *finding);
                let listed = snapshot.events.iter().find(is_its_event);
                let event = listed.cloned().unwrap_or_else(|| event_of(finding, known.since));
                let present = Told {
                    severity: event.severity,
                    cpus: event.cpus.clone(),
                    // The time of a slew is that of its worst moment, which moves while it lasts.
                    began: listed.map(|event| event.at).filter(|_| {
                        !matches!(finding, Finding::SystemClock(SystemClockFinding::RatesDiffer(_)))
                    }),
                    time_error: time_error(finding),
                };
                let told_so_far = items.len();
                items.extend(match &before {
                    None => Some(NewsItem { event, count: 1 }),
                    Some(before) if has_begun_again(before, &present, now - last_look) => {
                        Some(NewsItem { event, count: 1 })
                    }
                    Some(before) => has_grown(before, &present)
                        .then_some(NewsItem { event: Event { at: now, ..event }, count: 1 }),
                });
                // An error that creeps up is compared with the last that was told, and not with the last look.
                let present = Told {
                    time_error: if items.len() > told_so_far { present.time_error } else { 0.0 },
                    ..present
                };
                known.told = known.told.take().into_iter().chain([present]).reduce(Told::join);
            }
        }
        items
    }
}

/// For how long a finding must have stood before it is told. The least is from one look to the next.
fn time_to_confirm(finding: &Finding) -> Nanos {
    if finding.severity() == Severity::Inconclusive { LEAST_TIME_INCONCLUSIVE } else { 1 }
}

fn has_begun_again(before: &Told, present: &Told, since_last_look: Nanos) -> bool {
    present
        .began
        .zip(before.began)
        .is_some_and(|(at, earlier)| at - earlier > REFINED_WITHIN + since_last_look)
}

fn has_grown(before: &Told, present: &Told) -> bool {
    present.severity > before.severity
        || !present.cpus.without(&before.cpus).is_empty()
        || present.time_error > 2.0 * before.time_error
}

fn time_error(finding: &Finding) -> f64 {
    let Finding::TrueTime(TrueTimeFinding::WrongTime(error)) = finding else { return 0.0 };
    error.claim.bounds.least_size()
}

/// Whether it bears on the verdict, and is not told of in another way.
fn needs_telling(finding: &Finding) -> bool {
    use FindingId::{ClockBackwards, ClocksourceChanged, WallClockJump};
    finding.severity() > Severity::Info
        && !finding.is_about_counters()
        && ![ClockBackwards, ClocksourceChanged, WallClockJump].contains(&finding.id())
}

fn event_of(finding: &Finding, at: Nanos) -> Event {
    let size_nanos =
        if let Finding::Limit(limit) = finding { limit.found.map(|found| found.at_least) } else { None };
    Event {
        at,
        id: Some(finding.id()),
        severity: finding.severity(),
        cpus: finding.cpus(),
        size_nanos,
        kind: Happening::FaultSeen(finding.clone()),
    }
}
