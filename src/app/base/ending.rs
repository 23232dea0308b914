//! Lets a long probe learn that the user has asked the program to end.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};

/// The handlers of the signals that end a run set it.
pub static IS_ENDING: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
