//! The sending side: each thread has a queue of its own, a lane, to each instance that it reports to.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{OnceLock, mpsc};
use std::thread::Thread;

use rtrb::{Consumer, Producer, RingBuffer};

use crate::units::Nanos;

/// A metric's place in the order of creation.
pub type MetricId = u16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Add,
    Set,
    Record,
    Start,
    Heartbeat,
    Stop,
    Discard,
}

#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub at: Nanos,
    /// A delta, the bits of a gauge's value, nanoseconds, or the id of a timer's instance.
    pub value: u64,
    /// For a start or a stop: how many of the timer's starts had been lost by then.
    pub lost_starts: u32,
    pub metric: MetricId,
    pub action: Action,
}

/// Where the lanes of one instance meet.
#[derive(Debug)]
pub struct Junction {
    /// Never used twice, unlike an address.
    pub id: u64,
    capacity: usize,
    lanes_left: AtomicUsize,
    opened: mpsc::Sender<Consumer<Event>>,
    pub processor: OnceLock<Thread>,
}

struct Lane {
    junction: u64,
    queue: Producer<Event>,
    /// Events until the processor is woken, so that a burst does not have to outlast its sleep.
    until_wake: usize,
}

/// The lane used last is kept apart, where finding it takes one comparison.
struct Lanes {
    recent: Option<Lane>,
    others: Vec<Lane>,
}

thread_local! {
    static LANES: RefCell<Lanes> = const { RefCell::new(Lanes { recent: None, others: Vec::new() }) };
}

/// Queues `event` if that takes nothing but a few stores. If not, [`Junction::send`] must see to it.
#[inline(always)]
pub fn send_quickly(junction: u64, event: Event) -> bool {
    let sent = LANES.try_with(|lanes| match lanes.try_borrow_mut().as_deref_mut() {
        Ok(Lanes { recent: Some(lane), .. }) if lane.junction == junction && lane.until_wake > 0 => {
            lane.until_wake -= 1;
            lane.queue.push(event).is_ok()
        }
        _ => false,
    });
    sent.unwrap_or(false)
}

impl Junction {
    pub fn new(capacity: usize, most_lanes: usize) -> (Self, mpsc::Receiver<Consumer<Event>>) {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let (opened, arrivals) = mpsc::channel();
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        (Self { id, capacity, lanes_left: most_lanes.into(), opened, processor: OnceLock::new() }, arrivals)
    }

    /// Queues `event`, opening a lane if need be. False if there is no room.
    pub fn send(&self, event: Event) -> bool {
        // The lanes are borrowed already if an allocator or a signal handler measures in the middle of this.
        let sent = LANES
            .try_with(|lanes| lanes.try_borrow_mut().is_ok_and(|mut lanes| self.push(&mut lanes, event)));
        // A thread-local's destructor can outlive the lanes.
        sent.unwrap_or_else(|_| self.open(1).is_some_and(|mut lane| lane.queue.push(event).is_ok()))
    }

    fn push(&self, lanes: &mut Lanes, event: Event) -> bool {
        let Some(lane) = self.lane_among(lanes) else { return false };
        let is_sent = lane.queue.push(event).is_ok();
        if lane.until_wake == 0 {
            lane.until_wake = self.capacity / 4;
            if lane.queue.slots() < self.capacity - self.capacity / 8 {
                self.wake();
            }
        }
        lane.until_wake = lane.until_wake.saturating_sub(1);
        is_sent
    }

    fn lane_among<'a>(&self, lanes: &'a mut Lanes) -> Option<&'a mut Lane> {
        if lanes.recent.as_ref().is_none_or(|lane| lane.junction != self.id) {
            let lane = match lanes.others.iter().position(|lane| lane.junction == self.id) {
                Some(place) => lanes.others.swap_remove(place),
                None => {
                    lanes.others.retain(|lane| !lane.queue.is_abandoned());
                    self.open(self.capacity)?
                }
            };
            lanes.others.extend(lanes.recent.replace(lane));
        }
        lanes.recent.as_mut()
    }

    fn open(&self, capacity: usize) -> Option<Lane> {
        self.lanes_left.try_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)).ok()?;
        let (queue, consumer) = RingBuffer::new(capacity);
        self.opened.send(consumer).ok()?;
        // Awake, it frees the lanes of ended threads, which a rush of short ones may need.
        self.wake();
        Some(Lane { junction: self.id, queue, until_wake: capacity / 4 })
    }

    pub fn lanes_closed(&self, count: usize) {
        self.lanes_left.fetch_add(count, Ordering::Relaxed);
    }

    pub fn wake(&self) {
        if let Some(processor) = self.processor.get() {
            processor.unpark();
        }
    }
}
