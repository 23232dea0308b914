//! Settings, from a builder or from JSON.

mod builder;
mod error;
mod json;
mod keys;
#[cfg(test)]
mod tests;
mod values;

pub use self::builder::SettingsBuilder;
pub use self::error::SettingsError;
pub use self::values::Settings;
