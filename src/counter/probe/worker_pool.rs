//! One pinned worker thread for each CPU. Workers sleep until they are handed a burst.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread;

use super::cache_lines::{CacheLines, LineAllocator};
use super::injector::FaultInjector;
use crate::counter::cpu_set::{CpuId, CpuSet};
use crate::counter::sys::flag::{Flag, RaiseOnDrop};
use crate::counter::sys::{self, affinity};
use crate::counter::units::Nanos;

/// Probes keep their buffers on the heap, and there may be thousands of workers.
const STACK_BYTES: usize = 128 * 1024;

type Job = Box<dyn FnOnce() + Send>;

struct Worker {
    jobs: SyncSender<Job>,
    /// Locked for a whole burst, never inside a timed loop.
    injector: Arc<Mutex<FaultInjector>>,
    lines: Arc<CacheLines>,
}

/// Dropping it ends the workers. The calling thread's own affinity is never changed.
#[derive(Default)]
pub struct WorkerPool {
    workers: BTreeMap<CpuId, Worker>,
    lines: LineAllocator,
    is_in_other_program: bool,
}

impl WorkerPool {
    /// For the library: its workers take no signal of the program around them, and no real-time priority from it.
    pub fn in_other_program() -> Self {
        Self { is_in_other_program: true, ..Self::default() }
    }

    /// Keeps a worker for each of `cpus` and no others. Returns those for which the system refused a thread.
    pub fn set_cpus(&mut self, cpus: &CpuSet) -> CpuSet {
        self.workers.retain(|&cpu, _| cpus.contains(cpu));
        cpus.filter(|cpu| !self.workers.contains_key(&cpu) && !self.spawn_worker(cpu))
    }

    fn spawn_worker(&mut self, cpu: CpuId) -> bool {
        // Room for one, so that work does not pile up before a starved worker.
        let (jobs, inbox) = mpsc::sync_channel::<Job>(1);
        let builder = thread::Builder::new().name(format!("probe-{cpu}")).stack_size(STACK_BYTES);
        let work = move || inbox.into_iter().for_each(|job| job());
        let spawn = if self.is_in_other_program { sys::thread::spawn } else { thread::Builder::spawn };
        let is_spawned = cpu < affinity::PINNABLE_CPUS && spawn(builder, work).is_ok();
        if is_spawned {
            let lines = Arc::new(self.lines.allocate());
            self.workers.insert(cpu, Worker { jobs, injector: Arc::default(), lines });
        }
        is_spawned
    }

    /// Alters the counter values that are read on `cpu` from now on.
    pub fn set_injector(&mut self, cpu: CpuId, injector: FaultInjector) {
        if let Some(worker) = self.workers.get_mut(&cpu) {
            worker.injector = Arc::new(Mutex::new(injector));
        }
    }

    pub fn injector_of(&self, cpu: CpuId) -> Arc<Mutex<FaultInjector>> {
        self.workers.get(&cpu).map(|worker| worker.injector.clone()).unwrap_or_default()
    }

    pub fn lines_of(&self, cpu: CpuId) -> Option<Arc<CacheLines>> {
        Some(self.workers.get(&cpu)?.lines.clone())
    }

    /// Runs each burst on its CPU, all at once, and waits at most `patience` for them.
    ///
    /// A result is `None` if the worker was late, or was not on its CPU both before and after.
    pub fn run<T, F>(&self, bursts: impl IntoIterator<Item = (CpuId, F)>, patience: Nanos) -> Vec<Option<T>>
    where
        T: Send + 'static,
        F: FnOnce(&mut FaultInjector) -> T + Send + 'static,
    {
        let (all_done, mut results) = (Arc::new(Flag::default()), Vec::new());
        let under_way = Arc::new(RaiseOnDrop(all_done.clone()));
        for (cpu, burst) in bursts {
            let slot = Arc::new(Mutex::new(None));
            results.push(slot.clone());
            let Some(worker) = self.workers.get(&cpu) else { continue };
            let (under_way, injector) = (under_way.clone(), worker.injector.clone());
            _ = worker.jobs.try_send(Box::new(move || {
                // Pinned anew each time: hot-plug and `taskset` undo a pin silently.
                if let (true, Ok(mut injector)) = (affinity::pin(cpu), injector.try_lock()) {
                    let result = burst(&mut injector);
                    drop(injector);
                    if let (true, Ok(mut slot)) = (affinity::current() == Some(cpu), slot.try_lock()) {
                        *slot = Some(result);
                    }
                }
                drop(under_way);
            }));
        }
        drop(under_way);
        all_done.wait(patience);
        results.iter().map(|slot| slot.try_lock().ok()?.take()).collect()
    }

    /// As [`WorkerPool::run`], with the same burst on each of `cpus`. It gives the results that came in time.
    pub fn run_on_each<T: Send + 'static>(
        &self,
        cpus: &CpuSet,
        patience: Nanos,
        burst: impl FnOnce(CpuId, &mut FaultInjector) -> T + Copy + Send + 'static,
    ) -> impl Iterator<Item = T> {
        let bursts = cpus.iter().map(|cpu| (cpu, move |injector: &mut FaultInjector| burst(cpu, injector)));
        self.run(bursts, patience).into_iter().flatten()
    }
}
