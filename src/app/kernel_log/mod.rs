//! What the kernel's log says about clocks.

pub mod evidence;
pub mod findings;
#[cfg(test)]
pub mod tests;
pub mod wording;
