//! The receiving side: the events of all queues, merged by time.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::{Arc, mpsc};

use rtrb::Consumer;

use super::aggregator::Aggregator;
use super::message::Message;
use super::queues::QueueSet;
use crate::counter::units::{MICROSECOND, Nanos};

/// How far two threads' stamps can contradict the true order: ties, and shifts within tolerance.
const MAX_REORDERING: Nanos = 20 * MICROSECOND;

/// Events leave a queue this many at a time. Singly, a sender that watches a full queue would slow every step.
const BATCH: usize = 256;

#[derive(Debug)]
struct IncomingQueue {
    consumer: Consumer<Message>,
    batch: VecDeque<Message>,
    /// Events that this round must take.
    due: usize,
    /// Events that it may take.
    visible: usize,
}

/// The place of a queue's first event in the merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct MergeKey {
    at: Nanos,
    /// Zero, or the event's place among those that were deferred.
    deferred: usize,
    index: usize,
}

#[derive(Debug)]
pub struct Merger {
    queue_set: Arc<QueueSet>,
    arrivals: mpsc::Receiver<Consumer<Message>>,
    queues: Vec<IncomingQueue>,
    heap: BinaryHeap<Reverse<MergeKey>>,
}

impl Merger {
    pub fn new(queue_set: Arc<QueueSet>, arrivals: mpsc::Receiver<Consumer<Message>>) -> Self {
        Self { queue_set, arrivals, queues: Vec::new(), heap: BinaryHeap::new() }
    }

    /// Hands `aggregator` every event that was sent before the call. False if there was none.
    pub fn drain_into(&mut self, aggregator: &mut Aggregator) -> bool {
        // Two polls: whatever led to an event seen in the first, on any thread, is seen in the second.
        self.poll();
        self.queues.iter_mut().for_each(|queue| queue.due = queue.visible);
        let due: usize = self.queues.iter().map(|queue| queue.due).sum();
        if due > 0 {
            self.poll();
            self.merge(due, aggregator);
        }
        self.close_finished_queues();
        due > 0
    }

    fn close_finished_queues(&mut self) {
        let before = self.queues.len();
        // In this order: a thread may send once more between the two questions.
        self.queues.retain(|queue| {
            !(queue.consumer.is_abandoned() && queue.consumer.is_empty() && queue.batch.is_empty())
        });
        if self.queues.len() < before {
            self.queue_set.queues_closed(before - self.queues.len());
        }
    }

    fn poll(&mut self) {
        let queue = |consumer| IncomingQueue { consumer, batch: VecDeque::new(), due: 0, visible: 0 };
        self.queues.extend(self.arrivals.try_iter().map(queue));
        self.queues.iter_mut().for_each(|queue| queue.visible = queue.batch.len() + queue.consumer.slots());
    }

    fn merge(&mut self, mut due: usize, aggregator: &mut Aggregator) {
        self.heap.clear();
        self.heap.extend(self.queues.iter_mut().enumerate().filter_map(|(index, queue)| queue.key(index)));
        let mut deferred = 0;
        while due > 0
            && let Some(Reverse(key)) = self.heap.pop()
        {
            let queue = &mut self.queues[key.index];
            let others_at = self.heap.peek().map_or(Nanos::MAX, |next| next.0.at);
            let mut has_waited = key.deferred > 0;
            let next_key = loop {
                let Some(&message) = queue.first().filter(|_| due > 0) else { break None };
                if !has_waited && message.at > others_at {
                    break queue.key(key.index);
                }
                // A stop may bear an earlier stamp than its start on another thread: let that catch up.
                let deadline = message.at.saturating_add(MAX_REORDERING);
                if !has_waited && others_at <= deadline && !aggregator.expects(&message) {
                    deferred += 1;
                    break Some(Reverse(MergeKey { at: deadline, deferred, index: key.index }));
                }
                aggregator.apply(&message);
                due -= usize::from(queue.advance());
                has_waited = false;
            };
            self.heap.extend(next_key);
        }
    }
}

impl IncomingQueue {
    #[inline]
    fn first(&mut self) -> Option<&Message> {
        if self.batch.is_empty() {
            self.batch.extend(self.consumer.read_chunk(self.visible.min(BATCH)).ok()?);
        }
        self.batch.front()
    }

    fn key(&mut self, index: usize) -> Option<Reverse<MergeKey>> {
        self.first().map(|message| Reverse(MergeKey { at: message.at, deferred: 0, index }))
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
