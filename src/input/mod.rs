//! Text and values from outside, as the settings of metrics and the program both read them.

pub mod parse;
pub mod text;
