//! Ends the waits of the scheduler's thread if the CPU that it sleeps on has lost its timer.
//!
//! Two threads on different CPUs stand by, so that one of them has a timer. A wait that is not yet over goes on after
//! their signal, so it does no harm on a machine that is only slow.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicU64};
use std::thread;

use crate::app::base::sys::sleep;
use crate::counter::cpu_set::CpuSet;
use crate::counter::sys::affinity;
use crate::counter::sys::flag::{Flag, RaiseOnDrop};
use crate::counter::units::{MILLISECOND, Nanos};

/// Longer than any task that did not say how long it takes.
const LONGEST_TASK: Nanos = 300 * MILLISECOND;
/// The time between signals to a task that is overdue. It may wait many times.
const REPEAT_AFTER: Nanos = 50 * MILLISECOND;
const STACK_BYTES: usize = 64 * 1024;

#[derive(Default)]
struct Progress {
    tasks_begun: AtomicU64,
    /// The thread that is at a task, or zero.
    thread: AtomicI32,
    quiet: AtomicI64,
}

/// Dropping it ends the threads.
pub struct Backstop {
    progress: Arc<Progress>,
    /// Each makes one thread begin its wait anew.
    changed: Vec<RaiseOnDrop<Arc<Flag>>>,
}

impl Backstop {
    /// It does without any thread that the system refuses.
    pub fn start(cpus: &CpuSet) -> Self {
        let progress = Arc::new(Progress::default());
        let start_on = |cpu| {
            let (progress, changed) = (Arc::downgrade(&progress), Arc::new(Flag::default()));
            let woken = changed.clone();
            let stand_by = move || {
                affinity::pin(cpu);
                let (mut tasks_begun, mut has_timed_out) = (0, false);
                while let Some(wait) = progress.upgrade().map(|now| now.look(&mut tasks_begun, has_timed_out))
                {
                    has_timed_out = !woken.wait(wait);
                }
            };
            thread::Builder::new().name("backstop".into()).stack_size(STACK_BYTES).spawn(stand_by).ok()?;
            Some(RaiseOnDrop(changed))
        };
        let changed = cpus.iter().take(2).filter_map(start_on).collect();
        Self { progress, changed }
    }

    /// The calling thread begins a task. The threads stay asleep for as long as it wants `quiet`.
    pub fn begin_task(&self, quiet: Nanos) {
        thread_local!(static THIS_THREAD: i32 = sleep::become_wakeable());
        self.progress.tasks_begun.fetch_add(1, SeqCst);
        self.progress.quiet.store(quiet, SeqCst);
        self.progress.thread.store(THIS_THREAD.with(|&thread| thread), SeqCst);
        if quiet >= REPEAT_AFTER {
            self.changed.iter().for_each(|changed| changed.0.raise());
        }
    }

    pub fn end_task(&self) {
        self.progress.thread.store(0, SeqCst);
    }
}

impl Progress {
    /// Signals a task that has been under way since the last look, and gives the time until the next.
    fn look(&self, tasks_at_last_look: &mut u64, has_timed_out: bool) -> Nanos {
        let (tasks, thread) = (self.tasks_begun.load(SeqCst), self.thread.load(SeqCst));
        if std::mem::replace(tasks_at_last_look, tasks) == tasks && has_timed_out && thread != 0 {
            sleep::wake(thread);
            return REPEAT_AFTER;
        }
        LONGEST_TASK + self.quiet.load(SeqCst)
    }
}
