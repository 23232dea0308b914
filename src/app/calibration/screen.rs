//! What is known of the true rate, each method's estimate of the frequency, and each witness's bounds on the rate.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};

use super::chart;
use crate::app::base::widgets::table::{Column, Table};
use crate::app::base::widgets::{columns, hanging, lines, note, panel, plot, rows, wrapped};
use crate::app::base::{show, theme};
use crate::app::run::snapshot::Snapshot;
use crate::app::true_time;
use crate::app::true_time::report::TrueTimeSection;
use crate::app::true_time::wording::witnesses;
use crate::app::tui::surface::Surface;
use crate::counter::methods::CalibrationMethod;

const NOT_YET: &str = "No estimate yet.";
/// A chart needs this many rows to be worth drawing, and a frame of its own takes more.
const LEAST_CHART_HEIGHT: u16 = 4;
const LEAST_FRAMED_CHART_HEIGHT: u16 = 8;
/// The widest name of a witness, and a gap.
const NAME_WIDTH: u16 = 8;
/// Without a witness, their panel holds only a note.
const NOTE_WIDTH: u16 = 40;
/// A chart without the names of its axes cannot be read.
const LEAST_WIDTH_FOR_NAMES: u16 = 36;
/// A frame and its padding take this many columns.
const FRAME_WIDTH: u16 = 4;

pub fn draw(surface: &mut Surface, area: Rect, snapshot: &Snapshot) {
    let width = area.width.saturating_sub(FRAME_WIDTH);
    let answer =
        if snapshot.is_judged { answer(snapshot, width) } else { witness_list(snapshot, true, width) };
    let [top, rest] = rows(area, [Length(answer.len() as u16 + 2), Fill(1)]);
    let inner = panel(surface, top, "Do the clocks keep true time?");
    lines(surface, inner, answer);
    let has_witnesses = !TrueTimeSection::of(snapshot).witnesses.is_empty();
    let witnesses_width = if has_witnesses { Fill(1) } else { Length(NOTE_WIDTH.min(rest.width / 2)) };
    let [left, right] = columns(rest, [Fill(1), witnesses_width]);
    methods(surface, left, snapshot);
    draw_witnesses(surface, right, snapshot);
}

fn answer(snapshot: &Snapshot, width: u16) -> Vec<Line<'static>> {
    let (word, style) = match snapshot.true_time.yes() {
        Some(true) => ("Yes:", theme::GOOD),
        Some(false) => ("No:", theme::BAD),
        None => ("Unknown:", theme::STRONG),
    };
    // Where one local clock alone disagrees with the counter, either may be wrong, and no frequency is known to be true.
    let is_disputed = snapshot.true_time.rate.error.as_ref().is_some_and(|error| !error.is_firm);
    let frequency = if is_disputed { None } else { true_time::wording::true_frequency(snapshot) };
    let frequency = frequency.map(|sentence| format!(" {sentence}"));
    let text = true_time::wording::answer(snapshot) + &frequency.unwrap_or_default();
    hanging(Span::styled(word, style), word.len() as u16 + 1, &text, width)
}

fn methods(surface: &mut Surface, area: Rect, snapshot: &Snapshot) {
    let words = wrapped(
        &true_time::wording::reference(snapshot),
        area.width.saturating_sub(FRAME_WIDTH),
        theme::PLAIN,
    );
    let [text, charts_area] =
        rows(area, [Length((CalibrationMethod::ALL.len() + words.len()) as u16 + 2), Fill(1)]);
    let has_room_for_each =
        charts_area.height >= CalibrationMethod::ALL.len() as u16 * LEAST_FRAMED_CHART_HEIGHT;
    let inner =
        panel(surface, if has_room_for_each { text } else { area }, "Frequency by the kernel's clock");

    let optional = || Column::number("").optional();
    let mut table =
        Table::new([Column::text(""), Column::number(""), Column::text(""), optional(), optional()]);
    for method in CalibrationMethod::ALL {
        match snapshot.calibration_by(method) {
            Some(found) => table.row([
                method.name().into(),
                show::hertz(found.estimate.hz),
                format!("±{}", show::rate(found.estimate.error_ppb / 1e3)),
                format!("over {}", show::time(found.span)),
                show::counted(found.samples as u64, "sample"),
            ]),
            None => table.styled_row(theme::FAINT, [method.name(), NOT_YET]),
        }
    }
    let below = table.draw(surface, inner).below;
    let below = lines(surface, below, words);

    if has_room_for_each {
        let areas = Layout::vertical([Fill(1); 3]).split(charts_area);
        for (method, &area) in CalibrationMethod::ALL.into_iter().zip(areas.iter()) {
            match snapshot.calibration_by(method) {
                Some(found) => plot::framed(surface, area, chart::convergence(snapshot, found)),
                None => _ = panel(surface, area, method.name()),
            }
        }
    } else if below.height >= LEAST_CHART_HEIGHT
        && let Some(found) = snapshot.calibration()
    {
        plot::unframed(surface, below, chart::convergence(snapshot, found));
    }
}

fn witness_list(snapshot: &Snapshot, in_full: bool, width: u16) -> Vec<Line<'static>> {
    let entries = TrueTimeSection::of(snapshot).witnesses.into_iter().flat_map(|one| {
        let name = Span::styled(one.name.name(), theme::of_role(chart::role_of(one.name)));
        let brief = if !in_full && one.independent { one.rate_text() } else { None };
        hanging(name, NAME_WIDTH, &brief.unwrap_or_else(|| one.sentences()), width)
    });
    entries.collect()
}

fn draw_witnesses(surface: &mut Surface, area: Rect, snapshot: &Snapshot) {
    let inner = panel(surface, area, "Rate by each witness");
    if TrueTimeSection::of(snapshot).witnesses.is_empty() {
        return note(surface, inner, true_time::wording::NO_WITNESS);
    }
    let list = |in_full| witness_list(snapshot, in_full, inner.width);
    let chart = chart::witnesses(snapshot);
    let room = inner.height.saturating_sub(if chart.is_some() { LEAST_FRAMED_CHART_HEIGHT } else { 0 });
    let full = list(true);
    let entries = if full.len() <= room.into() && snapshot.is_judged { full } else { list(false) };
    let below = lines(surface, inner, entries);
    if below.height >= LEAST_CHART_HEIGHT
        && let Some(chart) = chart
    {
        plot::unframed(surface, below, chart);
    }
}

pub fn draw_small(surface: &mut Surface, area: Rect, snapshot: &Snapshot) {
    let inner = panel(
        surface,
        area,
        &format!("Calibration: {}", true_time::wording::whose_frequency(snapshot.is_circular())),
    );
    let Some(found) = snapshot.calibration() else { return note(surface, inner, NOT_YET) };
    let frequency =
        format!("{} ± {}", show::hertz(found.estimate.hz), show::rate(found.estimate.error_ppb / 1e3));
    let true_rate = snapshot.true_time.rate.claim().map(|claim| {
        let style = if snapshot.true_time.rate.error.is_some() { theme::BAD } else { theme::PLAIN };
        let name = snapshot.true_time.witness_of(claim).id.kind.name();
        Line::styled(format!("by {name}: {}", witnesses::rate_range(claim.bounds)), style)
    });
    let words = wrapped(&frequency, inner.width, theme::PLAIN).into_iter().chain(true_rate);
    let below = lines(surface, inner, words);
    if area.width >= LEAST_WIDTH_FOR_NAMES {
        plot::unframed(surface, below, chart::convergence(snapshot, found));
    }
}
