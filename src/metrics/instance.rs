//! One set of metrics, and the thread that processes it.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use super::aggregator::Aggregator;
use super::handles::{Counter, Gauge, Histogram, Timer};
use super::merger::Merger;
use super::processor::{Processor, Published};
use super::queues::QueueSet;
use super::registry::{MetricKind, Registry};
use super::settings::Settings;
use super::snapshot::Snapshot;
use crate::clock::Clock;
use crate::counter::sys::process::ProcessId;
use crate::counter::sys::{self, counter};
use crate::counter::units::{self, Nanos};

/// A set of metrics with a processing thread of its own, which ends when this is dropped.
///
/// A name is created at its first use, which takes a lock and allocates, as does a thread's first event.
/// A name is refused if it is over the limit, malformed, or in use for another kind of metric. Its measuring
/// point then only counts events, in [`Snapshot::refused`].
///
/// The processing thread does not survive a `fork`. In the child, handles do nothing, and every snapshot is empty
/// and marked [`inherited`](Snapshot::inherited).
pub struct Metrics {
    pub(super) registry: Arc<Registry>,
    clock: Clock,
    process: ProcessId,
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    /// Held while waiting for the processor, so that its busy thread cannot keep others out for ever.
    fairness: Mutex<()>,
    processor: Mutex<Processor>,
    published: Published,
    is_stopping: AtomicBool,
}

impl Metrics {
    /// With the default settings, and a clock of its own from [`Clock::new`].
    pub fn new() -> Self {
        Self::with(Settings::default(), Clock::new())
    }

    /// With these settings, and the time from `clock`.
    ///
    /// The thread takes no signal, and inherits neither real-time priority nor a pin to one CPU.
    /// If the system refuses it, events are processed whenever a snapshot is asked for.
    pub fn with(settings: Settings, clock: Clock) -> Self {
        let (mut metrics, queue_set) = Self::without_thread(&settings, clock);
        let shared = metrics.shared.clone();
        let thread = thread::Builder::new().name("metrics".into());
        metrics.thread = sys::thread::spawn(thread, move || shared.run(&settings.sleeps)).ok();
        if let Some(thread) = &metrics.thread {
            queue_set.processor.get_or_init(|| thread.thread().clone());
        }
        metrics
    }

    pub(super) fn without_thread(settings: &Settings, clock: Clock) -> (Self, Arc<QueueSet>) {
        let (queue_set, arrivals) = QueueSet::new(settings.queue_capacity, settings.max_threads);
        let queue_set = Arc::new(queue_set);
        let registry = Arc::new(Registry::new(settings, clock.clone(), queue_set.clone()));
        let merger = Merger::new(queue_set.clone(), arrivals);
        let aggregator = Aggregator::new(registry.clone(), settings.clone());
        let shared = Arc::new(Shared {
            fairness: Mutex::new(()),
            processor: Mutex::new(Processor::new(clock.clone(), merger, aggregator, settings)),
            published: Published::default(),
            is_stopping: false.into(),
        });
        shared.step();
        (Self { registry, clock, process: queue_set.process, shared, thread: None }, queue_set)
    }

    /// The counter of this name. Clone it for a handle that borrows nothing.
    #[inline(always)]
    pub fn counter(&self, name: &str) -> &Counter {
        self.counter_with(name, &[])
    }

    /// The counter of this name and these labels, each a name and a value, in any order.
    #[inline(always)]
    pub fn counter_with(&self, name: &str, labels: &[(&str, &str)]) -> &Counter {
        &self.registry.handles(MetricKind::Counter, name, labels.iter().copied()).counter
    }

    /// The gauge of this name. Clone it for a handle that borrows nothing.
    #[inline(always)]
    pub fn gauge(&self, name: &str) -> &Gauge {
        self.gauge_with(name, &[])
    }

    /// The gauge of this name and these labels, each a name and a value, in any order.
    #[inline(always)]
    pub fn gauge_with(&self, name: &str, labels: &[(&str, &str)]) -> &Gauge {
        &self.registry.handles(MetricKind::Gauge, name, labels.iter().copied()).gauge
    }

    /// The timer of this name. Clone it for a handle that borrows nothing.
    #[inline(always)]
    pub fn timer(&self, name: &str) -> &Timer {
        self.timer_with(name, &[])
    }

    /// The timer of this name and these labels, each a name and a value, in any order.
    #[inline(always)]
    pub fn timer_with(&self, name: &str, labels: &[(&str, &str)]) -> &Timer {
        &self.registry.handles(MetricKind::Timer, name, labels.iter().copied()).timer
    }

    /// The histogram of this name. Clone it for a handle that borrows nothing.
    #[inline(always)]
    pub fn histogram(&self, name: &str) -> &Histogram {
        self.histogram_with(name, &[])
    }

    /// The histogram of this name and these labels, each a name and a value, in any order.
    #[inline(always)]
    pub fn histogram_with(&self, name: &str, labels: &[(&str, &str)]) -> &Histogram {
        &self.registry.handles(MetricKind::Histogram, name, labels.iter().copied()).histogram
    }

    /// Gives the metrics of this name a line of help in the text for Prometheus.
    pub fn describe(&self, name: &str, description: &str) {
        self.registry.describe(name, description);
    }

    /// A new snapshot with every event sent before the call, by any thread. It waits for them to be processed.
    pub fn snapshot(&self) -> Snapshot {
        self.if_inherited().unwrap_or_else(|| self.shared.processor().snapshot())
    }

    /// A new snapshot as [text for Prometheus](Snapshot::to_prometheus).
    pub fn render(&self) -> String {
        self.snapshot().to_prometheus()
    }

    /// The snapshot published last, without waiting. `None` if `metrics-dump` is turned off.
    pub fn latest(&self) -> Option<Arc<Snapshot>> {
        self.if_inherited().map(Arc::new).or_else(|| self.published().snapshot.load_full())
    }

    /// The JSON published last, without waiting. `None` if `json-dump` is turned off.
    pub fn latest_json(&self) -> Option<Arc<String>> {
        let refusal = self.if_inherited().map(|refusal| Arc::new(refusal.to_json()));
        refusal.or_else(|| self.published().json.load_full())
    }

    /// Ends the processing thread, and gives a last snapshot with every event sent before the call.
    ///
    /// Handles that live on stay safe to use, and their events go nowhere.
    pub fn shutdown(mut self) -> Snapshot {
        self.stop();
        self.snapshot()
    }

    fn if_inherited(&self) -> Option<Snapshot> {
        (!self.process.is_current()).then(|| Snapshot::inherited(self.clock.system_time(self.clock.now())))
    }

    fn published(&self) -> &Published {
        if self.thread.is_none() {
            self.shared.step();
        }
        &self.shared.published
    }

    fn stop(&mut self) {
        if !self.process.is_current() {
            // There is no thread to wait for, and it may have left its data half changed.
            return std::mem::forget((self.thread.take(), self.shared.clone(), self.registry.clone()));
        }
        self.shared.is_stopping.store(true, Ordering::Release);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            _ = thread.join();
        }
    }
}

impl Shared {
    fn processor(&self) -> MutexGuard<'_, Processor> {
        let _next_in_line = self.fairness.lock();
        self.processor.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn step(&self) -> bool {
        self.processor().step(&self.published)
    }

    fn run(&self, sleeps: &[Nanos]) {
        // Parking reads the system clock, which faults where the counter may not be read.
        let sleep = if counter::is_forbidden() { thread::sleep } else { thread::park_timeout };
        let mut idle_rounds = 0;
        while !self.is_stopping.load(Ordering::Acquire) {
            if self.step() {
                idle_rounds = 0;
            } else {
                sleep(units::duration(sleeps[idle_rounds]));
                idle_rounds = (idle_rounds + 1).min(sleeps.len() - 1);
            }
        }
    }
}

impl Default for Metrics {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Metrics {
    fn drop(&mut self) {
        self.stop();
    }
}

impl fmt::Debug for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Metrics").finish_non_exhaustive()
    }
}
