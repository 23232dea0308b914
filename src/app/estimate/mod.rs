//! An estimate of each CPU's shift, far finer than the proof. It assumes equal paths, so it never decides a verdict.

pub mod evidence;
pub mod figures;
pub mod report;
#[cfg(test)]
mod tests;
