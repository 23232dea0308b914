//! Reads a whole recording in the background, to learn how long it is and when its events come.

use std::sync::mpsc::SyncSender;

use super::event::UiEvent;
use super::state::timeline::Timeline;
use crate::app::run::engine::{Engine, Origin};
use crate::app::run::plan::Plan;
use crate::app::run::settings::Settings;

/// The thread is never joined: quitting must not wait for a long recording.
pub fn start(origin: Origin, settings: Settings, events: SyncSender<UiEvent>) -> std::io::Result<()> {
    let read = move || {
        // The replay itself reports a file that cannot be opened or is damaged. The timeline then ends where it does.
        if let Ok(mut engine) = Engine::start(&origin, Plan::Explore, settings) {
            let end = engine.run(|_| true).unwrap_or_else(|_| engine.snapshot());
            _ = events.send(UiEvent::Previewed(Timeline::of(&end)));
        }
    };
    std::thread::Builder::new().name("preview".into()).spawn(read).map(drop)
}
