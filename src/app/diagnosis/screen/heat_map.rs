//! Every pair of CPUs: the shift between them, or the time that a value takes from one to the other.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::app::base::heat_map::{HeatMap, Reading};
use crate::app::base::theme;
use crate::app::base::widgets::{columns, empty_panel, heat_map, lines, panel, rows, wrapped};
use crate::app::diagnosis::chart::heat_map::Pairs;
use crate::app::diagnosis::report::why;
use crate::app::tui::state::{Action, State};
use crate::app::tui::surface::Surface;

const NO_PAIRS: &str = "There is no pair to show: that takes two CPUs, and probes between them.";
/// From this width on, the words stand beside the map, which is limited by its height. Otherwise they stand below it.
const WIDTH_FOR_WORDS_BESIDE: u16 = 100;
const WORDS_WIDTH: u16 = 30;

fn whole(surface: &Surface, area: Rect, state: &State, pairs: &Pairs) -> HeatMap {
    let all = 0..pairs.entries.len();
    pairs.map(all.clone(), all, heat_map::room(area, surface.palette), state.unit())
}

pub fn draw_small(surface: &mut Surface, area: Rect, state: &State, reading: Reading) {
    let Some(pairs) = state.pairs(reading) else {
        return empty_panel(surface, area, reading.title(), NO_PAIRS);
    };
    let inner = panel(surface, area, reading.title());
    let map = whole(surface, inner, state, &pairs);
    heat_map::draw(surface, inner, &map, None);
    surface.on_click(area, Action::OpenMap(reading));
}

pub fn draw_large(surface: &mut Surface, area: Rect, state: &State) {
    let title = match state.map.reading {
        Reading::Estimate => format!("{}: no proof", state.map.reading.title()),
        reading => format!("{}, by {}", reading.title(), state.method.name()),
    };
    let Some(pairs) = state.pairs(state.map.reading) else {
        return empty_panel(surface, area, &title, NO_PAIRS);
    };
    let inner = panel(surface, area, &title);
    let is_wide = area.width >= WIDTH_FOR_WORDS_BESIDE;
    let [field, words] = if is_wide {
        columns(inner, [Fill(1), Length(WORDS_WIDTH)])
    } else {
        rows(inner, [Fill(1), Length(2)])
    };

    let cursor = state.map.cursor_among(pairs.entries.len());
    let [down, across] =
        [cursor.row, cursor.column].map(|entry| state.map.in_view(entry, pairs.entries.len()));
    let map = pairs.map(down, across, heat_map::room(field, surface.palette), state.unit());
    for (area, place) in heat_map::draw(surface, field, &map, Some(cursor)) {
        surface.on_click(area, Action::PointAt(place));
    }
    surface.extent.map_stride = map.rows.iter().map(|band| band.entries.len()).max().unwrap_or(1);

    let (from, to) = (pairs.entries[cursor.row].cpu, pairs.entries[cursor.column].cpu);
    let reading = why::pair_in_a_sentence(pairs.at(cursor), from, to, state.unit());
    let [row, column] = [from, to].map(|cpu| why::cpu_with_place(&state.snapshot, cpu));
    let mut text = wrapped(&reading, words.width, theme::STRONG);
    if is_wide {
        let per_cell = surface.extent.map_stride * pairs.cpus_per_entry();
        let notes = [
            Some(format!("Row: {row}.")),
            Some(format!("Column: {column}.")),
            Some(state.map.reading.meaning().into()),
            map.rows[0].label.starts_with('c').then(|| "c3 is chiplet 3 of its socket.".into()),
            (per_cell > 1).then(|| {
                format!("A cell is the worst of up to {per_cell} by {per_cell} pairs. Press + to zoom in.")
            }),
        ];
        for (index, note) in notes.into_iter().flatten().enumerate() {
            let style = if index < 2 { theme::PLAIN } else { theme::FAINT };
            text.extend([Line::default()].into_iter().chain(wrapped(&note, words.width, style)));
        }
    } else {
        let [row, column] = [row, column].map(|place| place.replace("CPU ", "").replace(", on ", ": "));
        text.push(Line::styled(format!("Row {row}. Column {column}."), theme::FAINT));
    }
    lines(surface, words, text);
}
