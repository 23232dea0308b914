//! What the kernel's log says about clocks, and what comes with a saved one.

pub mod evidence;
pub mod findings;
pub mod report;
#[cfg(test)]
pub mod tests;
pub mod wording;
