//! One run: its plan, the live, simulated or replayed machine, the evidence, the snapshot and the verdict.

pub mod answers;
pub mod assignment;
pub mod attendance;
pub mod backstop;
pub mod coverage;
pub mod engine;
pub mod event_log;
pub mod events;
pub mod evidence;
pub mod fault;
pub mod finding;
pub mod gaps;
pub mod limits;
pub mod live;
pub mod measured;
pub mod measurements;
pub mod observation;
pub mod observed;
pub mod plan;
pub mod planned;
pub mod planting;
pub mod recording;
pub mod report;
pub mod scheduler;
pub mod settings;
pub mod simulator;
pub mod snapshot;
pub mod source;
pub mod subject;
pub mod subjects;
#[cfg(test)]
pub mod tests;
pub mod this_machine;
pub mod wording;
