//! The first and the last line of a recording.

use serde::{Deserialize, Serialize};

use crate::app::run::settings::{Provenance, Settings};

pub const FORMAT: &str = "clockscope-recording";
pub const VERSION: u64 = 1;
/// The last line of a recording that was closed in good order.
pub const END: &str = r#"{"end":true}"#;

/// The first line.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    format: String,
    version: u64,
    pub settings: Settings,
    pub provenance: Provenance,
}

impl Header {
    pub fn new(settings: Settings, provenance: Provenance) -> Self {
        Self { format: FORMAT.into(), version: VERSION, settings, provenance }
    }
}
