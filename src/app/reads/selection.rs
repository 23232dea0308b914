//! Which threads to watch in a round, and how many hits to allow each.

use std::cmp::Reverse;

use crate::counter::units::Nanos;

/// Each watched thread takes six descriptors and some locked memory. Of more threads than these add up to, the busiest
/// are watched, and some drawn by lot from those that have run lately and from those that have not.
const BUSIEST: usize = 12;
const DRAWN_FROM_ACTIVE: usize = 16;
const DRAWN_FROM_IDLE: usize = 4;
pub const MOST_THREADS: usize = BUSIEST + DRAWN_FROM_ACTIVE + DRAWN_FROM_IDLE;
/// Enough gaps between hits to tell how close they are.
pub const FEWEST_HITS: u32 = 16;
/// Allowed to a thread that has been quiet. It may wake once and read many times, as a JIT compiler's thread does.
const HITS_FOR_A_RARE_BURST: u32 = 256;

#[derive(Clone, Copy, Debug)]
pub struct Thread {
    pub pid: u32,
    pub tid: u32,
    /// Since the round before began.
    pub cpu_time: Nanos,
    /// Those of its last round. `None` if it used up its allowance, or was not watched.
    pub hits: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub pid: u32,
    pub tid: u32,
    /// The threads that it stands for.
    pub weight: f64,
    pub allowed_hits: u32,
}

/// Busiest first. `hits` is the allowance for all of them.
pub fn choose(mut threads: Vec<Thread>, hits: u32, random: &mut fastrand::Rng) -> Vec<Choice> {
    tiny_sort::stable::sort_by_key(&mut threads, |thread| Reverse(thread.cpu_time));
    let rest = threads.split_off(if threads.len() > MOST_THREADS { BUSIEST } else { threads.len() });
    let mut chosen: Vec<_> = threads.into_iter().map(|thread| (thread, 1.0)).collect();
    let (active, idle) = rest.into_iter().partition::<Vec<_>, _>(|thread| thread.cpu_time > 0);
    for (mut group, count) in [(active, DRAWN_FROM_ACTIVE), (idle, DRAWN_FROM_IDLE)] {
        random.shuffle(&mut group);
        let weight = (group.len() as f64 / count as f64).max(1.0);
        chosen.extend(group.into_iter().take(count).map(|thread| (thread, weight)));
    }
    let wanting = chosen.iter().filter(|(thread, _)| thread.hits.is_none()).count().max(1) as u32;
    let least = (hits / chosen.len().max(1) as u32).max(FEWEST_HITS);
    let choice = |&(Thread { pid, tid, hits: last, .. }, weight): &(Thread, f64)| {
        // The next round may be four times as long.
        let wanted = last.map_or(hits / wanting, |last| (5 * last).max(HITS_FOR_A_RARE_BURST).min(hits));
        Choice { pid, tid, weight, allowed_hits: wanted.max(least) }
    };
    chosen.iter().map(choice).collect()
}
