//! What a learner is told of a mystery: on the screen, in the place of the Overview, and on paper.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::case::{CPUS, Kind, WATCHED};
use crate::app::Screen;
use crate::app::base::widgets::{WIDEST_PROSE, hanging, panel, scrolled, wrapped};
use crate::app::base::{show, theme};
use crate::app::tui::surface::Surface;

const NAME_WIDTH: u16 = 7;

pub fn task() -> String {
    format!(
        "This simulated machine has {CPUS} CPUs, and one of these faults or none. It was watched for {}. The screens \
        show the evidence, and keep the findings back until you have named the kind, the CPUs and the size.",
        show::time(WATCHED as f64)
    )
}

pub fn directions() -> String {
    let [shift, calibration, stalls, watch] =
        [Screen::Shift, Screen::Calibration, Screen::Stalls, Screen::Watch]
            .map(|screen| format!("{} {}", screen.digit().unwrap_or_default(), screen.title()));
    format!(
        "A digit opens a screen, and e explains it. Look at {shift}, where the down key chooses the CPU whose chart is \
        shown, and at {calibration}, {stalls} and {watch}. Then press d."
    )
}

/// Returns the furthest that it can scroll.
pub fn draw(surface: &mut Surface, area: Rect, scroll: usize) -> usize {
    let inner = panel(surface, area, "What is wrong with this machine?");
    let width = inner.width.min(WIDEST_PROSE);
    let kind =
        |kind: Kind| hanging(Span::styled(kind.name(), theme::STRONG), NAME_WIDTH, kind.meaning(), width);
    let parts = [
        wrapped(&task(), width, theme::PLAIN),
        Kind::ALL.into_iter().flat_map(kind).collect(),
        wrapped(&directions(), width, theme::PLAIN),
    ];
    scrolled(surface, inner, parts.join(&Line::default()), scroll)
}
