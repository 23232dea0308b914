//! Runs an engine, and looks at intervals for what is new.

use super::news::{News, NewsItem};
use crate::app::run::engine::{Engine, Notice};
use crate::app::run::plan::CHECK_DURATION;
use crate::app::run::settings::Incompleteness;
use crate::app::run::snapshot::Snapshot;
use crate::counter::sys::clocks;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{MILLISECOND, Nanos, SECOND};

/// Two cycles of a watch. A fault takes a few to be confirmed, and is to be told within half a second.
const LEAST_INTERVAL: Nanos = 115 * MILLISECOND;
/// On a large machine a snapshot is costly: it may take one part in this many of one CPU's time.
const INTERVAL_PER_SNAPSHOT_TIME: Nanos = 200;
/// In a simulation or a replay nobody is waiting, so the looks thin out to this share of the time so far.
const TIME_PER_VIRTUAL_INTERVAL: Nanos = 1_000;
const LONGEST_VIRTUAL_INTERVAL: Nanos = 60 * SECOND;
/// A look waits for a pause of this length between probes, or else for as long again as its interval.
const LEAST_PAUSE: Nanos = 5 * MILLISECOND;
/// A longer one is a stretch that a recording has dropped. No look follows until every CPU has been heard again.
const LONGEST_PAUSE: Nanos = SECOND;

pub struct Look {
    pub snapshot: Snapshot,
    pub news: Vec<NewsItem>,
}

pub struct Watch<'a> {
    engine: &'a mut Engine,
    news: News,
    look_from: Nanos,
    interval: Nanos,
}

impl<'a> Watch<'a> {
    pub fn new(engine: &'a mut Engine) -> Self {
        // By then the opening cycles have measured everything once.
        let look_from = engine.evidence.now + CHECK_DURATION;
        Self { engine, news: News::default(), look_from, interval: LEAST_INTERVAL }
    }

    /// Probes until it is time to look. `None` at the end of the run, or once `go_on` says no.
    pub fn next_look(&mut self, mut go_on: impl FnMut() -> bool) -> anyhow::Result<Option<Look>> {
        while let Some(due) = self.engine.due()? {
            if !go_on() {
                return Ok(None);
            }
            let now = self.engine.evidence.now;
            let is_pause = due - self.engine.real_time().unwrap_or(now) > LEAST_PAUSE;
            if now >= self.look_from + if is_pause { 0 } else { self.interval } {
                return Ok(Some(self.look()));
            }
            if due - now > LONGEST_PAUSE && self.engine.real_time().is_none() {
                self.look_from = self.look_from.max(due + LONGEST_PAUSE);
            }
            self.engine.step();
        }
        // A run that is short of evidence at its end gets its retries.
        self.engine.run(|_| go_on())?;
        Ok(None)
    }

    fn look(&mut self) -> Look {
        let cpu_time = || clocks::now_by_syscall(SystemClock::ThreadCputime);
        let (before, snapshot) = (cpu_time(), self.engine.snapshot());
        let news = self.news.look(&snapshot, false);
        let interval = match self.engine.real_time() {
            Some(_) => INTERVAL_PER_SNAPSHOT_TIME * (cpu_time() - before),
            None => {
                ((snapshot.now - snapshot.since) / TIME_PER_VIRTUAL_INTERVAL).min(LONGEST_VIRTUAL_INTERVAL)
            }
        };
        self.interval = interval.max(LEAST_INTERVAL);
        self.look_from = snapshot.now + self.interval;
        Look { snapshot, news }
    }

    /// With all that was held back. `is_cut_short` says that the run was to go on for longer.
    pub fn last_look(mut self, is_cut_short: bool) -> Look {
        if is_cut_short {
            self.engine.note_incomplete(Incompleteness::Interrupted { after: self.engine.evidence.now });
        }
        let snapshot = self.engine.snapshot();
        Look { news: self.news.look(&snapshot, true), snapshot }
    }

    /// Has a recording keep the evidence of the faults at these times, and write it out now.
    pub fn keep_evidence(&mut self, snapshot: &Snapshot, times: &[Nanos]) {
        if !times.is_empty() {
            self.engine.review_recording(snapshot, times);
        }
    }

    pub fn notice(&self) -> Option<Notice> {
        self.engine.notice()
    }
}
