//! The receiving side: the events of all lanes, merged by time.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::{Arc, mpsc};

use rtrb::Consumer;

use super::lanes::{Event, Junction};
use super::ledger::Ledger;
use crate::units::{MICROSECOND, Nanos};

/// How far two threads' stamps can contradict the true order: unordered reads, and shifts within tolerance.
const DISORDER: Nanos = 20 * MICROSECOND;

/// Events leave a queue this many at a time. Singly, a sender that watches a full queue would slow every step.
const BATCH: usize = 256;

#[derive(Debug)]
struct Lane {
    queue: Consumer<Event>,
    batch: VecDeque<Event>,
    /// Events that this round must take.
    due: usize,
    /// Events that it may take.
    visible: usize,
}

/// When a lane's first event has its turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    at: Nanos,
    /// Zero, or the event's place among those that were put off.
    put_off: usize,
    lane: usize,
}

#[derive(Debug)]
pub struct Inbox {
    junction: Arc<Junction>,
    arrivals: mpsc::Receiver<Consumer<Event>>,
    lanes: Vec<Lane>,
    turns: BinaryHeap<Reverse<Turn>>,
}

impl Inbox {
    pub fn new(junction: Arc<Junction>, arrivals: mpsc::Receiver<Consumer<Event>>) -> Self {
        Self { junction, arrivals, lanes: Vec::new(), turns: BinaryHeap::new() }
    }

    /// Hands `ledger` every event that was sent before the call. False if there was none.
    pub fn drain_into(&mut self, ledger: &mut Ledger) -> bool {
        // Two looks: whatever led to an event seen in the first, on any thread, is seen in the second.
        self.look();
        self.lanes.iter_mut().for_each(|lane| lane.due = lane.visible);
        let due: usize = self.lanes.iter().map(|lane| lane.due).sum();
        if due > 0 {
            self.look();
            self.merge(due, ledger);
        }
        self.close_finished_lanes();
        due > 0
    }

    fn close_finished_lanes(&mut self) {
        let before = self.lanes.len();
        // In this order: a thread may send once more between the two questions.
        self.lanes
            .retain(|lane| !(lane.queue.is_abandoned() && lane.queue.is_empty() && lane.batch.is_empty()));
        if self.lanes.len() < before {
            self.junction.lanes_closed(before - self.lanes.len());
        }
    }

    fn look(&mut self) {
        let lane = |queue| Lane { queue, batch: VecDeque::new(), due: 0, visible: 0 };
        self.lanes.extend(self.arrivals.try_iter().map(lane));
        self.lanes.iter_mut().for_each(|lane| lane.visible = lane.batch.len() + lane.queue.slots());
    }

    fn merge(&mut self, mut due: usize, ledger: &mut Ledger) {
        self.turns.clear();
        self.turns.extend(self.lanes.iter_mut().enumerate().filter_map(|(index, lane)| lane.turn(index)));
        let mut put_off = 0;
        while due > 0
            && let Some(Reverse(turn)) = self.turns.pop()
        {
            let lane = &mut self.lanes[turn.lane];
            let others_at = self.turns.peek().map_or(Nanos::MAX, |next| next.0.at);
            let mut has_waited = turn.put_off > 0;
            let next_turn = loop {
                let Some(&event) = lane.first().filter(|_| due > 0) else { break None };
                if !has_waited && event.at > others_at {
                    break lane.turn(turn.lane);
                }
                // A stop may bear an earlier stamp than its start on another thread: let that catch up.
                let patience = event.at.saturating_add(DISORDER);
                if !has_waited && others_at <= patience && !ledger.expects(&event) {
                    put_off += 1;
                    break Some(Reverse(Turn { at: patience, put_off, lane: turn.lane }));
                }
                ledger.apply(&event);
                due -= usize::from(lane.advance());
                has_waited = false;
            };
            self.turns.extend(next_turn);
        }
    }
}

impl Lane {
    #[inline]
    fn first(&mut self) -> Option<&Event> {
        if self.batch.is_empty() {
            self.batch.extend(self.queue.read_chunk(self.visible.min(BATCH)).ok()?);
        }
        self.batch.front()
    }

    fn turn(&mut self, lane: usize) -> Option<Reverse<Turn>> {
        self.first().map(|event| Reverse(Turn { at: event.at, put_off: 0, lane }))
    }

    /// Drops the first event, and tells whether it was due.
    fn advance(&mut self) -> bool {
        self.batch.pop_front();
        self.visible -= 1;
        let was_due = self.due > 0;
        self.due -= usize::from(was_due);
        was_due
    }
}
