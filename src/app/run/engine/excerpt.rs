//! Judging a part of a recording.

use std::ops::Range;

use super::moment::{Excerpt, Moment};
use super::{BadInput, Engine};
use crate::app::base::show;
use crate::app::run::observation::{Observation, ObservationKind};
use crate::app::run::recording::dropped::DroppedStretch;
use crate::app::stalls::observation::{ContextSwitch, StallWindow, Standstill};
use crate::counter::units::{MILLISECOND, Nanos};

/// A standstill of the whole process is recorded within this time of its end.
const STANDSTILL_RECORDED_WITHIN: Nanos = 250 * MILLISECOND;

impl Engine {
    /// The moment as a time of the run. Dates count the time that was spent suspended so far.
    fn time_of(&self, moment: Moment) -> Nanos {
        match moment {
            Moment::After(time) => time,
            Moment::Date(date) => {
                let slept = self.evidence.sleeps.back().map_or(0, |sleep| sleep.total);
                date.saturating_sub(self.evidence.provenance.started_at.unwrap_or(0)).saturating_sub(slept)
            }
        }
    }

    /// Leaves out what was measured before `from` and after `to`. What describes the machine is kept.
    pub fn keep_only(&mut self, from: Option<Moment>, to: Option<Moment>) -> anyhow::Result<()> {
        let names_a_date = [from, to].iter().any(|moment| matches!(moment, Some(Moment::Date(_))));
        if names_a_date && self.evidence.provenance.started_at.is_none() {
            return Err(BadInput::from(
                "this recording has no date; give --from and --to as times since its start, such as 90s",
            ));
        }
        let (start, straddling) = match from {
            Some(from) => self.skip_to(from)?,
            None => (0, Vec::new()),
        };
        if to.is_some_and(|to| self.time_of(to) <= start) {
            return Err(BadInput::from(
                "the recording has nothing there: --to must lie after its start, and after --from",
            ));
        }
        if start > 0 {
            self.evidence.observe(&Observation { at: start, seen: ObservationKind::Reset });
            self.evidence.events = Default::default();
        }
        self.excerpt = Some(Excerpt { from: start, to, has_ended: false });
        self.take_in(&self.within_excerpt(straddling));
        Ok(())
    }

    /// Gives the moment as a time of the run, and the stall windows that began before it and were still open.
    fn skip_to(&mut self, from: Moment) -> anyhow::Result<(Nanos, Vec<Observation>)> {
        let (mut reached, mut straddling) = (0, Vec::new());
        while let Some(due) = self.source.due()? {
            let start = self.time_of(from).max(reached);
            if due >= self.time_of(from) {
                return Ok((start, straddling));
            }
            reached = due;
            for observation in self.source.step() {
                match &observation.seen {
                    ObservationKind::Stalls(window) if window.time(observation.at).end > start => {
                        straddling.push(observation)
                    }
                    ObservationKind::Dropped(stretch) if stretch.until > start => {
                        straddling.push(observation)
                    }
                    seen if seen.is_context() => self.evidence.observe(&observation),
                    _ => {}
                }
            }
        }
        let length = show::time(reached as f64);
        Err(BadInput::from(format!("--from lies beyond the end of the recording, which is {length} long")))
    }

    /// When the source's next step is due, unless the excerpt ends before that.
    pub(super) fn due_within_excerpt(&mut self) -> anyhow::Result<Option<Nanos>> {
        let Some(excerpt @ Excerpt { to: Some(to), .. }) = self.excerpt else {
            return Ok(self.source.due()?);
        };
        let due = if excerpt.has_ended { None } else { self.source.due()? };
        let end = self.time_of(to);
        let Some(first_beyond) = due.filter(|&due| due > end) else { return Ok(due) };
        // A standstill is recorded once it is over, so one that began in the excerpt may lie beyond it.
        while self.source.due()?.is_some_and(|due| due - first_beyond <= STANDSTILL_RECORDED_WITHIN) {
            let mut later = self.source.step();
            later.retain(|observation| matches!(observation.seen, ObservationKind::Standstill(_)));
            self.take_in(&self.within_excerpt(later));
        }
        self.evidence.wait_until(end);
        self.excerpt = Some(Excerpt { has_ended: true, ..excerpt });
        Ok(None)
    }

    pub(super) fn within_excerpt(&self, observations: Vec<Observation>) -> Vec<Observation> {
        let Some(Excerpt { from, to, .. }) = self.excerpt else { return observations };
        let part = from..to.map_or(Nanos::MAX, |to| self.time_of(to));
        observations.into_iter().filter_map(|observation| clipped(observation, &part)).collect()
    }
}

/// Stalls take time, so they can reach over the edge of the part. Only what lies inside it counts.
fn clipped(observation: Observation, part: &Range<Nanos>) -> Option<Observation> {
    let inside = |time: Range<Nanos>| {
        Some(time.start.max(part.start)..time.end.min(part.end)).filter(|time| !time.is_empty())
    };
    match &observation.seen {
        ObservationKind::Standstill(seen) => {
            let Range { start: from, end: until } = inside(seen.from..seen.until)?;
            let seen = ObservationKind::Standstill(Standstill { from, until });
            Some(Observation { at: observation.at.min(part.end), seen })
        }
        ObservationKind::Stalls(window) => {
            let whole = window.time(observation.at);
            let kept = inside(whole.clone())?;
            if kept == whole {
                return Some(observation);
            }
            // Only the long stalls have times, so nothing else is known about a part of a window.
            let mut rest =
                StallWindow { cpu: window.cpu, threshold: window.threshold, ..StallWindow::default() };
            for stall in &window.long_stalls {
                let began = whole.start.saturating_add(stall.after);
                if let Some(time) = inside(began..began.saturating_add(stall.length)) {
                    rest.add(time.start - kept.start, time.end - time.start, ContextSwitch::None);
                    rest.watched = time.end - kept.start;
                }
            }
            (rest.watched > 0)
                .then(|| Observation { at: kept.start, seen: ObservationKind::Stalls(rest.into()) })
        }
        ObservationKind::Dropped(stretch) => {
            let Range { start: from, end: until } = inside(stretch.from..stretch.until)?;
            let seen = ObservationKind::Dropped(DroppedStretch { from, until, ..*stretch });
            Some(Observation { at: from, seen })
        }
        // It may rest on what came before the part.
        ObservationKind::RunVerdict(_) if part.start > 0 => None,
        _ => Some(observation),
    }
}
