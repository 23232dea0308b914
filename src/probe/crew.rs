//! One pinned worker thread for each CPU. Workers sleep until they are handed a burst.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use super::bend::Bend;
use crate::sys::affinity;
use crate::units::{self, CpuId, CpuSet, Nanos};

/// Probes keep their buffers on the heap, and there may be thousands of workers.
const STACK_BYTES: usize = 128 * 1024;

type Errand = Box<dyn FnOnce() + Send>;

struct Worker {
    errands: SyncSender<Errand>,
    /// Locked for a whole burst, never inside a timed loop.
    bend: Arc<Mutex<Bend>>,
}

/// Dropping it ends the workers. The calling thread's own affinity is never changed.
#[derive(Default)]
pub struct Crew {
    workers: BTreeMap<CpuId, Worker>,
}

impl Crew {
    /// Keeps a worker for each of `cpus` and no others. Returns those for which the system refused a thread.
    pub fn staff(&mut self, cpus: &CpuSet) -> CpuSet {
        self.workers.retain(|&cpu, _| cpus.contains(cpu));
        cpus.filter(|cpu| !self.workers.contains_key(&cpu) && !self.hire(cpu))
    }

    fn hire(&mut self, cpu: CpuId) -> bool {
        // Room for one, so that work does not pile up before a starved worker.
        let (errands, inbox) = mpsc::sync_channel::<Errand>(1);
        let builder = thread::Builder::new().name(format!("probe-{cpu}")).stack_size(STACK_BYTES);
        let hired = builder.spawn(move || inbox.into_iter().for_each(|errand| errand())).is_ok();
        if hired {
            self.workers.insert(cpu, Worker { errands, bend: Arc::default() });
        }
        hired
    }

    /// Alters the counter values that are read on `cpu` from now on.
    pub fn bend(&mut self, cpu: CpuId, bend: Bend) {
        if let Some(worker) = self.workers.get_mut(&cpu) {
            worker.bend = Arc::new(Mutex::new(bend));
        }
    }

    pub(super) fn bend_of(&self, cpu: CpuId) -> Arc<Mutex<Bend>> {
        self.workers.get(&cpu).map(|worker| worker.bend.clone()).unwrap_or_default()
    }

    /// Runs each burst on its CPU, all at once, and waits at most `patience` for them.
    ///
    /// A result is `None` if the worker was late, or was not on its CPU both before and after.
    pub fn run<T, F>(&self, bursts: impl IntoIterator<Item = (CpuId, F)>, patience: Nanos) -> Vec<Option<T>>
    where
        T: Send + 'static,
        F: FnOnce(&mut Bend) -> T + Send + 'static,
    {
        let (report, reports) = mpsc::channel();
        let mut results = Vec::new();
        for (index, (cpu, burst)) in bursts.into_iter().enumerate() {
            results.push(None);
            let Some(worker) = self.workers.get(&cpu) else { continue };
            let (report, bend) = (report.clone(), worker.bend.clone());
            _ = worker.errands.try_send(Box::new(move || {
                // Pinned anew each time: hot-plug and `taskset` undo a pin without a word.
                if let (true, Ok(mut bend)) = (affinity::pin(cpu), bend.try_lock()) {
                    let result = burst(&mut bend);
                    drop(bend);
                    if affinity::current() == Some(cpu) {
                        _ = report.send((index, result));
                    }
                }
            }));
        }
        drop(report);
        let give_up = Instant::now() + units::duration(patience);
        while let Ok((index, result)) =
            reports.recv_timeout(give_up.saturating_duration_since(Instant::now()))
        {
            results[index] = Some(result);
        }
        results
    }

    /// As [`Crew::run`], for one burst.
    pub fn run_one<T: Send + 'static>(
        &self,
        cpu: CpuId,
        patience: Nanos,
        burst: impl FnOnce(&mut Bend) -> T + Send + 'static,
    ) -> Option<T> {
        self.run([(cpu, burst)], patience).pop().flatten()
    }
}
