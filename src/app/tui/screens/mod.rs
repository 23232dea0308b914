//! How each screen is drawn and explained. Screens draw the snapshot and change nothing.

pub mod metrics;
pub mod overview;
pub mod timeline;

use ratatui::layout::Rect;

use super::state::{Screen, State};
use super::surface::Surface;
use crate::app::base::theme;
use crate::app::base::widgets::hanging;
use crate::app::conversion::screen::schemes;
use crate::app::diagnosis::screen::{fence_lab, heat_map, monotonicity, shift};
use crate::app::lessons::mystery::briefing;
use crate::app::run::wording::headline;
use crate::app::{calibration, conversion, cost, cpi, host, stalls, timers, watch};
use ratatui::text::{Line, Span};

pub fn draw(surface: &mut Surface, area: Rect, state: &State) {
    match (state.screen, state.in_detail) {
        _ if state.shows_briefing() => surface.extent.scroll = briefing::draw(surface, area, state.scroll),
        (Screen::Overview, false) => overview::draw(surface, area, state),
        (Screen::Overview, true) => overview::findings(surface, area, state),
        (Screen::Shift, false) => shift::draw(surface, area, state),
        (Screen::Shift, true) => heat_map::draw_large(surface, area, state),
        (Screen::Monotonicity, false) => monotonicity::draw(surface, area, state),
        (Screen::Monotonicity, true) => fence_lab::draw(surface, area, &state.snapshot),
        (Screen::Calibration, _) => calibration::screen::draw(surface, area, &state.snapshot),
        (Screen::Conversion, false) => conversion::screen::draw(surface, area, state),
        (Screen::Conversion, true) => schemes::draw(surface, area, state),
        (Screen::Cost, false) => cost::screen::draw(surface, area, state),
        (Screen::Cost, true) => cost::screen::histogram(surface, area, state),
        (Screen::Host, _) => surface.extent.scroll = host::screen::draw(surface, area, state),
        #[cfg(feature = "cpi")]
        (Screen::Cpi, _) => surface.extent.scroll = cpi::screen::draw(surface, area, state),
        #[cfg(not(feature = "cpi"))]
        (Screen::Cpi, _) => {
            let inner = crate::app::base::widgets::panel(surface, area, "Cycles per instruction");
            crate::app::base::widgets::note(surface, inner, "This build lacks the `cpi` feature.");
        }
        (Screen::Stalls, false) => stalls::screen::draw(surface, area, state),
        (Screen::Stalls, true) => metrics::draw(surface, area, state),
        (Screen::Watch, _) => watch::screen::draw(surface, area, state),
        (Screen::Timers, _) => timers::screen::draw(surface, area, state),
    }
}

pub fn verdict(state: &State, width: u16) -> Vec<Line<'static>> {
    if let Some(banner) = state.mystery_banner(width) {
        return banner;
    }
    let snapshot = &state.snapshot;
    let (word, style, sentence) = match state.is_warming_up() {
        true => ("MEASURING".into(), theme::FAINT, "The first probes are running.".into()),
        false => {
            (snapshot.verdict.name().to_uppercase(), theme::of_verdict(snapshot.verdict), headline(snapshot))
        }
    };
    hanging(Span::styled(format!(" {word} "), theme::badge(style)), word.len() as u16 + 3, &sentence, width)
}

/// A title, and plain words on what is shown.
pub fn explanation(state: &State) -> (&'static str, &'static str) {
    macro_rules! text {
        ($name:literal) => {
            include_str!(concat!("../../../../assets/explain/", $name, ".txt"))
        };
    }
    let screen = state.screen;
    let text = match screen {
        Screen::Monotonicity if state.in_detail => return ("Fence lab", text!("fence-lab")),
        Screen::Shift if state.in_detail => return ("Heat map", text!("heat-map")),
        Screen::Stalls if state.in_detail => return ("Metrics", text!("metrics")),
        Screen::Overview => text!("overview"),
        Screen::Shift => text!("shift"),
        Screen::Monotonicity => text!("monotonicity"),
        Screen::Calibration => text!("calibration"),
        Screen::Conversion => text!("conversion"),
        Screen::Cost => text!("cost"),
        Screen::Host => text!("host"),
        Screen::Cpi => text!("cpi"),
        Screen::Stalls => text!("stalls"),
        Screen::Watch => text!("watch"),
        Screen::Timers => text!("timers"),
    };
    (screen.title(), text)
}
