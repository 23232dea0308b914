//! Moving through time: to an event, and in a replay to another moment.

use super::{Effect, Screen, State, Subject};
use crate::app::base::show;
use crate::app::run::engine::Moment;
use crate::app::run::events::Event;
use crate::app::timeline::events;
use crate::app::tui::driver::Control;
use crate::counter::units::{MILLISECOND, Nanos};

/// The explorer's cycle of probes.
pub const ONE_CYCLE: Nanos = 250 * MILLISECOND;
/// A replay stops this long after an event, by when the probes have seen enough of it to judge it.
const AFTER_AN_EVENT: Nanos = 2 * ONE_CYCLE;

/// The place of a subject among events that are in the order of time.
pub fn place_of(subject: Option<Subject>, events: &[Event]) -> Option<usize> {
    let Subject::Event { at, nth } = subject? else { return None };
    let place = events.partition_point(|event| event.at < at) + nth;
    (events.get(place)?.at == at).then_some(place)
}

pub fn subject_at(place: usize, events: &[Event]) -> Subject {
    let at = events[place].at;
    Subject::Event { at, nth: place - events.partition_point(|event| event.at < at) }
}

impl State {
    /// Opens the timeline on an event, if `choose` finds one. It is given all of them, and the selected one's place.
    pub(super) fn go_to_event(
        &mut self,
        lack: &str,
        choose: impl FnOnce(&[Event], Option<usize>) -> Option<usize>,
    ) {
        let all = events::in_order(self.whole_or_latest());
        let Some(place) = choose(&all, place_of(self.selected, &all)) else {
            return self.message = Some(lack.into());
        };
        (self.screen, self.in_detail, self.scroll, self.overlay) = (Screen::Watch, false, 0, None);
        (self.selected, self.time.cursor) = (Some(subject_at(place, &all)), Some(all[place].at));
        self.time.show(events::frame(&all[place], &all));
    }

    /// Does nothing unless the subject is an event.
    pub(super) fn frame_event(&mut self, subject: Option<Subject>) {
        if matches!(subject, Some(Subject::Event { .. })) {
            self.go_to_event("That event is no longer in the list.", |all, _| place_of(subject, all));
        }
    }

    pub(super) fn go_to_neighbouring_event(&mut self, is_onward: bool) {
        let cursor = self.time.cursor;
        let lack = if is_onward { "There is no later event." } else { "There is no earlier event." };
        self.go_to_event(lack, |all, selected| {
            let before = |at| all.partition_point(|event| event.at < at);
            let place = match is_onward {
                true => selected.map_or(cursor.map_or(0, before), |place| place + 1),
                false => selected.unwrap_or(cursor.map_or(all.len(), before)).checked_sub(1)?,
            };
            (place < all.len()).then_some(place)
        });
    }

    /// Only once the whole recording is read, since its verdict comes first.
    pub(super) fn seek(&mut self, seek: Control, pauses: bool) -> Vec<Effect> {
        if self.is_reading_ahead() {
            self.message = Some("The recording is still being read.".into());
            return Vec::new();
        }
        if let Control::SeekTo(time) = seek {
            let run = self.run();
            self.time.put_cursor(time, run);
        }
        self.is_paused |= pauses;
        pauses.then_some(Control::Pause(true)).into_iter().chain([seek]).map(Effect::Control).collect()
    }

    pub(super) fn seek_to_cursor(&mut self) -> Vec<Effect> {
        let Some(cursor) = self.time.cursor else {
            self.message = Some("First select an event, or put the cursor on the Watch screen.".into());
            return Vec::new();
        };
        let is_event = matches!(self.selected, Some(Subject::Event { at, .. }) if at == cursor);
        let effects = self.seek(Control::SeekTo(cursor + if is_event { AFTER_AN_EVENT } else { 0 }), true);
        self.time.cursor = Some(cursor);
        effects
    }

    pub(super) fn time_in_replay(&self, typed: &str) -> Result<Nanos, String> {
        let time = match typed.parse::<Moment>().map_err(|error| error.to_string())? {
            Moment::After(time) => time,
            Moment::Date(date) => {
                let now = self.snapshot.date_at(self.snapshot.now).ok_or("This recording has no date.")?;
                date.saturating_sub(now).saturating_add(self.snapshot.now)
            }
        };
        match &self.whole {
            Some(whole) if time > whole.now + ONE_CYCLE => {
                Err(format!("The recording ends at {}.", show::time_in_run(whole.now)))
            }
            _ => Ok(time),
        }
    }
}
