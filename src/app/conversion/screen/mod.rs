//! The parameters of one scheme, charts of its error, and its command and code.

pub mod parameters;
pub mod schemes;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};

use super::chart::{against_interval, against_shift, wrapped_result};
use super::emit::{self, Language};
use super::overflow::Overflowing;
use super::report::answer::{self, Answer};
use super::request::{Goal, Impossible, Request};
use super::trade_off::{AtShift, ProductBits};
use super::workbench::{Frequency, NO_FREQUENCY};
use crate::app::base::chart::Chart;
use crate::app::base::widgets::table::{Column, Table};
use crate::app::base::widgets::{empty_panel, lines, note, panel, plot, rows, wrapped};
use crate::app::base::{show, theme};
use crate::app::tui::state::{Action, State};
use crate::app::tui::surface::Surface;
use crate::counter::conversion::Converter;

/// A chart is not given fewer columns. Those that do not fit are left out.
const LEAST_CHART_WIDTH: u16 = 38;
/// Below this height, a plot has no room for a second line.
const LEAST_HEIGHT_FOR_CALIBRATION: u16 = 5;
const LEAST_WIDTH_FOR_NAMES: u16 = 68;
/// From this height on, the code stands under the plots.
const LEAST_HEIGHT_FOR_CODE: u16 = 30;

/// The answer to what the user has chosen. Without one, a panel says why.
pub fn answer_or_refusal(surface: &mut Surface, area: Rect, state: &State) -> Option<Answer> {
    let bench = &state.workbench;
    match bench.request(&state.snapshot).zip(bench.answer(&state.snapshot)) {
        Some((_, Ok(answer))) => return Some(answer),
        Some((request, Err(why))) => refusal(surface, area, state, &request, &why),
        None => empty_panel(surface, area, "Conversion", NO_FREQUENCY),
    }
    None
}

fn title(state: &State, scheme: &str, hz: u64) -> String {
    let origin = match state.workbench.frequency {
        Frequency::Following => "measured",
        Frequency::Held(_) => "measured and held",
        Frequency::Typed(_) => "typed",
    };
    format!("{scheme} at {}, {origin}", show::hertz(hz as f64))
}

fn refusal(surface: &mut Surface, area: Rect, state: &State, request: &Request, why: &Impossible) {
    let width = area.width.saturating_sub(4);
    let mut words = wrapped(&format!("Refused: {why}."), width, theme::BAD);
    let mut title = title(state, request.scheme_or_usual().name(), request.hz);
    if let Goal::Parameters { modulus: span, .. } | Goal::Accuracy { range: span, .. } = request.goal {
        title += &format!(", for {}", show::time(span as f64));
    }
    if let Goal::Parameters { shift: Some(_), .. } = request.goal {
        let advice = "The bit shift was set by hand. Type auto, and it follows the modulus again.";
        words.extend(wrapped(advice, width, theme::PLAIN));
    }
    let Some(overflowing) = Overflowing::of(request) else {
        let inner = panel(surface, area, &title);
        lines(surface, inner, words);
        return;
    };
    let modulus = overflowing.sound.modulus;
    words.push(parameters::gauge(ProductBits::of(&overflowing.sound, overflowing.mult, modulus), width));
    let mut table =
        Table::new(["true interval", "true, ns", "with this bit shift, ns", ""].map(Column::number));
    let mut intervals =
        vec![modulus / 1_000, overflowing.worst_interval(), modulus, modulus.saturating_mul(2)];
    intervals.dedup();
    for (interval, result) in
        intervals.iter().filter_map(|&nanos| Some((nanos, overflowing.result_for(nanos)?)))
    {
        table.row([
            show::time(interval as f64),
            show::grouped(interval),
            show::grouped(result),
            show::time(result as f64),
        ]);
    }
    let [top, bottom] = rows(area, [Length(words.len() as u16 + intervals.len() as u16 + 3), Fill(1)]);
    let inner = panel(surface, top, &format!("{title}: mult {}", overflowing.mult));
    let below = lines(surface, inner, words);
    table.draw(surface, below);
    let trade_off = AtShift::instead(&overflowing.sound, overflowing.shift)
        .map(|at| against_shift(&overflowing.sound, at));
    side_by_side(surface, bottom, [trade_off, Some(wrapped_result(&overflowing))]);
}

fn side_by_side(surface: &mut Surface, area: Rect, charts: impl IntoIterator<Item = Option<Chart>>) {
    let charts: Vec<Chart> =
        charts.into_iter().flatten().take((area.width / LEAST_CHART_WIDTH).max(1).into()).collect();
    let areas = Layout::horizontal(vec![Fill(1); charts.len()]).split(area);
    charts.into_iter().zip(areas.iter()).for_each(|(chart, &area)| plot::framed(surface, area, chart));
}

pub fn draw(surface: &mut Surface, area: Rect, state: &State) {
    let Some(answer) = answer_or_refusal(surface, area, state) else { return };
    let width = area.width.saturating_sub(4);
    let mut words = wrapped(&answer.summary(), width, theme::STRONG);
    // A lesson leaves less room, and has its own words.
    if state.course.is_none() {
        let command = wrapped(&format!("$ {}", answer::command(&answer.request)), width, theme::DATA);
        words.extend(command);
    } else {
        words.truncate(1);
    }
    let code = if area.height >= LEAST_HEIGHT_FOR_CODE {
        emit::body(&answer.converter, Language::Rust)
    } else {
        Vec::new()
    };
    let code_rows = if code.is_empty() { 0 } else { code.len() as u16 + 2 };
    let previous = state.workbench.previous.and_then(|request| Answer::to(request, None).ok());
    let words = [parameters::lines(&answer, previous.as_ref(), width), words].concat();
    let [top, plots, bottom] = rows(area, [Length(words.len() as u16 + 2), Fill(1), Length(code_rows)]);

    let Converter { scheme, hz, .. } = answer.converter;
    let was = match previous.map(|previous| previous.converter) {
        Some(before) if before.hz != hz => format!("; was at {}", show::hertz(before.hz as f64)),
        Some(before) if before.scheme != scheme => format!("; was {}", before.scheme.name()),
        _ => String::new(),
    };
    let inner = panel(surface, top, &(title(state, scheme.name(), hz) + &was));
    lines(surface, inner, words);

    let calibration = answer.calibration_ppb();
    let by_interval = against_interval(&answer.converter, calibration);
    side_by_side(
        surface,
        plots,
        [answer.against_shift(), answer.against_modulus(calibration), Some(by_interval)],
    );

    let inner = panel(surface, bottom, "In Rust; c shows it with its limits, and in C");
    lines(surface, inner, code.into_iter().map(Line::raw));
    surface.on_click(bottom, Action::Code);
}

pub fn draw_small(surface: &mut Surface, area: Rect, state: &State) {
    let inner = panel(surface, area, "Conversion");
    let answer = match state.workbench.answer(&state.snapshot) {
        Some(Ok(answer)) => answer,
        Some(Err(why)) => return note(surface, inner, &format!("Not possible: {why}.")),
        None => return note(surface, inner, "The frequency is not known yet."),
    };
    let converter = &answer.converter;
    let factors =
        converter.formula.mult_and_shift().map(|(mult, shift)| format!("mult {mult}, bit shift {shift},"));
    let words = format!(
        "Ticks to ns: {} off by {} ns/s",
        factors.unwrap_or_default(),
        show::number(converter.error_ppb().abs())
    );
    let below = lines(surface, inner, wrapped(&words, inner.width, theme::PLAIN));
    let calibration =
        if below.height >= LEAST_HEIGHT_FOR_CALIBRATION { answer.calibration_ppb() } else { None };
    // It has no title here, so it needs room for longer names on its axes.
    if let Some(mut chart) =
        answer.against_modulus(calibration).filter(|_| area.width >= LEAST_WIDTH_FOR_NAMES)
    {
        chart.x.name = "modulus: the time that one multiply spans".into();
        plot::unframed(surface, below, chart);
    }
}

/// The command, and the function in each language, for an overlay.
pub fn code(state: &State) -> Vec<Line<'static>> {
    let Some(Ok(answer)) = state.workbench.answer(&state.snapshot) else {
        return vec![Line::raw("These parameters give no conversion.")];
    };
    let note = answer.calibration.as_ref().map(|_| emit::MEASURED_NOTE);
    let command = answer::command(&answer.request);
    let listing = |(language, name)| {
        let code = emit::function(&answer.converter, language, note);
        let line = |text: &str| {
            Line::styled(text.to_owned(), if text.starts_with("//") { theme::FAINT } else { theme::PLAIN })
        };
        let command = Line::from(Span::styled(format!("$ {command} --emit {name}"), theme::DATA));
        [command].into_iter().chain(code.lines().map(line)).collect::<Vec<_>>()
    };
    [(Language::Rust, "rust"), (Language::C, "c")].map(listing).join(&Line::default())
}
