//! The sending side: each thread has a queue of its own to each instance that it reports to.

use std::cell::RefCell;
use std::sync::{OnceLock, mpsc};
use std::thread::Thread;

use rtrb::{Consumer, Producer, RingBuffer};

use super::message::Message;
use crate::counter::sys::atomic::{AtomicU64, AtomicUsize, Ordering};
use crate::counter::sys::process::ProcessId;

/// Opens the queues of one instance, and hands their receiving ends to its processor.
#[derive(Debug)]
pub struct QueueSet {
    /// Never used twice, unlike an address.
    pub id: u64,
    /// The one that has the processor.
    pub process: ProcessId,
    capacity: usize,
    queues_left: AtomicUsize,
    opened: mpsc::Sender<Consumer<Message>>,
    pub processor: OnceLock<Thread>,
}

struct OutgoingQueue {
    set_id: u64,
    producer: Producer<Message>,
    /// Events until the processor is woken, so that a burst does not have to outlast its sleep.
    until_wake: usize,
}

/// The queue used last is kept apart, where finding it takes one comparison.
struct ThreadQueues {
    recent: Option<OutgoingQueue>,
    others: Vec<OutgoingQueue>,
}

thread_local! {
    static QUEUES: RefCell<ThreadQueues> = const { RefCell::new(ThreadQueues { recent: None, others: Vec::new() }) };
}

/// Queues `message` if that takes nothing but a few stores. If not, [`QueueSet::send`] must see to it.
#[inline(always)]
pub fn send_quickly(set_id: u64, message: Message) -> bool {
    let sent = QUEUES.try_with(|queues| match queues.try_borrow_mut().as_deref_mut() {
        Ok(ThreadQueues { recent: Some(queue), .. }) if queue.set_id == set_id && queue.until_wake > 0 => {
            queue.until_wake -= 1;
            queue.producer.push(message).is_ok()
        }
        _ => false,
    });
    sent.unwrap_or(false)
}

impl QueueSet {
    pub fn new(capacity: usize, max_queues: usize) -> (Self, mpsc::Receiver<Consumer<Message>>) {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let (opened, arrivals) = mpsc::channel();
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let process = ProcessId::current();
        (
            Self {
                id,
                process,
                capacity,
                queues_left: max_queues.into(),
                opened,
                processor: OnceLock::new(),
            },
            arrivals,
        )
    }

    /// Queues `message`, opening a queue if need be. False if there is no room.
    pub fn send(&self, message: Message) -> bool {
        // The queues are borrowed already if an allocator or a signal handler measures in the middle of this.
        let sent = QUEUES.try_with(|queues| {
            queues.try_borrow_mut().is_ok_and(|mut queues| self.push(&mut queues, message))
        });
        // A thread-local's destructor can outlive the queues.
        sent.unwrap_or_else(|_| self.open(1).is_some_and(|mut queue| queue.producer.push(message).is_ok()))
    }

    fn push(&self, queues: &mut ThreadQueues, message: Message) -> bool {
        let Some(queue) = self.queue_among(queues) else { return false };
        let is_sent = queue.producer.push(message).is_ok();
        if queue.until_wake == 0 {
            queue.until_wake = self.capacity / 4;
            if queue.producer.slots() < self.capacity - self.capacity / 8 {
                self.wake();
            }
        }
        queue.until_wake = queue.until_wake.saturating_sub(1);
        is_sent
    }

    fn queue_among<'a>(&self, queues: &'a mut ThreadQueues) -> Option<&'a mut OutgoingQueue> {
        if queues.recent.as_ref().is_none_or(|queue| queue.set_id != self.id) {
            let queue = match queues.others.iter().position(|queue| queue.set_id == self.id) {
                Some(place) => queues.others.swap_remove(place),
                None => {
                    queues.others.retain(|queue| !queue.producer.is_abandoned());
                    self.open(self.capacity)?
                }
            };
            queues.others.extend(queues.recent.replace(queue));
        }
        queues.recent.as_mut()
    }

    fn open(&self, capacity: usize) -> Option<OutgoingQueue> {
        self.queues_left.try_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)).ok()?;
        if !self.process.is_current() {
            return None;
        }
        let (producer, consumer) = RingBuffer::new(capacity);
        self.opened.send(consumer).ok()?;
        // Awake, it frees the queues of ended threads, which a rush of short ones may need.
        self.wake();
        Some(OutgoingQueue { set_id: self.id, producer, until_wake: capacity / 4 })
    }

    pub fn queues_closed(&self, count: usize) {
        self.queues_left.fetch_add(count, Ordering::Relaxed);
    }

    pub fn wake(&self) {
        if let Some(processor) = self.processor.get() {
            processor.unpark();
        }
    }
}
