//! Measures in the background the clock that the CPI screen shows.

use std::sync::mpsc::{self, Receiver, SyncSender, TryRecvError};

use super::driver::{Control, Driver};
use super::event::UiEvent;
use super::state::{Screen, State};
use crate::app::base::time_reader::TimeReader;
use crate::app::cpi;
use crate::app::report::Report;

/// Every function and block of a clock read.
const ROWS_IN_FULL: usize = 1000;

#[derive(Default)]
pub struct Profiler {
    running: Option<(TimeReader, Receiver<Result<Report, String>>)>,
}

impl Profiler {
    /// Stores a finished profile, and starts the one that the screen lacks. Its end asks for a frame.
    ///
    /// Live probes and the measurement would disturb each other, so the probes wait.
    pub fn tend(&mut self, state: &mut State, driver: &Driver, events: &SyncSender<UiEvent>) {
        if let Some((clock, results)) = &self.running {
            match results.try_recv() {
                Ok(result) => state.cpi.store(*clock, result),
                Err(TryRecvError::Disconnected) => state.cpi.store(*clock, Err("its thread failed".into())),
                Err(TryRecvError::Empty) => return,
            }
            self.running = None;
            driver.send(Control::Pause(state.is_paused));
        }
        let clock = state.clock;
        if state.screen != Screen::Cpi || state.cpi.result_for(clock).is_some() {
            return;
        }
        let (sender, results) = mpsc::channel();
        let events = events.clone();
        let measure = move || {
            let report =
                cpi::profile_clock(clock, None).map(|profile| Report::of_profile(profile, ROWS_IN_FULL));
            _ = sender.send(report.map_err(|error| format!("{:#}", anyhow::Error::from(error))));
            _ = events.send(UiEvent::Redraw);
        };
        // Never joined: quitting must not wait for it, and the process that it forks dies with it.
        match std::thread::Builder::new().name("cpi".into()).spawn(measure) {
            Ok(_) => {
                let provenance = &state.snapshot.provenance;
                let is_live = !provenance.replayed && provenance.scenario.is_none();
                driver.send(Control::Pause(is_live || state.is_paused));
                self.running = Some((clock, results));
            }
            Err(error) => state.cpi.store(clock, Err(error.to_string())),
        }
    }
}
