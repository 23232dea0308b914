//! The whole of a run on one time axis: a lane for each figure, and every event.

pub mod chart;
pub mod events;
pub mod evidence;
pub mod screen;
#[cfg(test)]
mod tests;
pub mod trace;
pub mod window;
