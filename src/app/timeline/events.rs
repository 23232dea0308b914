//! Every event of a run, and the window that shows each one best.

use std::cmp::Reverse;

use super::window::Window;
use crate::app::base::id::FindingId;
use crate::app::run::events::{self, Event};
use crate::app::run::snapshot::Snapshot;
use crate::counter::units::{MINUTE, Nanos, SECOND};

/// A window around an event has at least this much on each side.
const LEAST_CONTEXT: Nanos = 2 * SECOND;
/// A step that is undone within this time is shown together with its undoing.
const LONGEST_EPISODE: Nanos = MINUTE;

/// From the first reading to the latest, whatever resets lie between.
pub fn whole_run(snapshot: &Snapshot) -> Window {
    let from = snapshot.timeline.began_at.filter(|&at| at > SECOND).unwrap_or(0);
    Window { from: from.min(snapshot.now), until: snapshot.now }
}

/// Oldest first. The snapshot's own list has only the latest stalls, and this has them all.
pub fn in_order(snapshot: &Snapshot) -> Vec<Event> {
    let others = snapshot.events.iter().filter(|event| event.id != Some(FindingId::Stall)).cloned();
    let mut all: Vec<Event> = others
        .chain(snapshot.timeline.long_stalls().filter(|_| snapshot.is_judged).map(events::of_stall))
        .collect();
    tiny_sort::stable::sort_by_key(&mut all, |event| event.at);
    all
}

/// The places of the events: by severity, then the stalls last and the longest of them first, and otherwise by time.
pub fn gravest_first(events: &[Event]) -> Vec<usize> {
    let mut places: Vec<usize> = (0..events.len()).collect();
    tiny_sort::stable::sort_by_key(&mut places, |&place| {
        (Reverse(events[place].severity), stall_length(&events[place]).map(Reverse))
    });
    places
}

fn stall_length(event: &Event) -> Option<Nanos> {
    if event.id == Some(FindingId::Stall) { event.size_nanos.map(|nanos| nanos as Nanos) } else { None }
}

/// The event from its beginning to its end, with some of what came before and after. It may reach beyond the run.
pub fn frame(event: &Event, events: &[Event]) -> Window {
    let undoes = |other: &&Event| {
        let sizes = event.size_nanos.zip(other.size_nanos);
        other.cpus == event.cpus
            && other.severity == event.severity
            && (other.at - event.at).abs() <= LONGEST_EPISODE
            && sizes.is_some_and(|(size, undoing)| (size + undoing).abs() < size.abs() / 2.0)
    };
    let undone_at = events.iter().filter(undoes).map(|other| other.at).min_by_key(|at| (at - event.at).abs());
    let other_end = stall_length(event).map(|length| event.at + length).or(undone_at).unwrap_or(event.at);
    let (from, until) = (event.at.min(other_end), event.at.max(other_end));
    let context = (until - from).max(LEAST_CONTEXT);
    Window { from: from - context, until: until + context }
}
