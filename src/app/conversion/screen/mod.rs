//! The parameters of one scheme, its error against the modulus and against the interval, and its command and code.

pub mod schemes;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::chart::{against_interval, against_modulus, wrapped_result};
use super::emit::{self, Language};
use super::overflow::Overflowing;
use super::report::answer::{self, Answer};
use super::request::{Goal, Impossible, Request};
use super::workbench::{Frequency, NO_FREQUENCY};
use crate::app::base::widgets::table::{Column, Table};
use crate::app::base::widgets::{columns, empty_panel, facts, lines, note, panel, plot, rows, wrapped};
use crate::app::base::{show, theme};
use crate::app::tui::state::{Action, State};
use crate::app::tui::surface::Surface;

/// The rows of constants and of errors.
const FACT_ROWS: u16 = 5;
/// Below this height, a plot has no room for a second line.
const LEAST_HEIGHT_FOR_CALIBRATION: u16 = 5;
/// From this height on, the code stands under the plots.
const LEAST_HEIGHT_FOR_CODE: u16 = 30;
const NO_MODULUS: &str = "This scheme has no modulus.";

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
    let words = wrapped(&format!("Refused: {why}."), area.width.saturating_sub(4), theme::BAD);
    let (Goal::Parameters { modulus: span, .. } | Goal::Accuracy { range: span, .. }) = request.goal;
    let title = format!(
        "{}, for {}",
        title(state, request.scheme.unwrap_or_default().name(), request.hz),
        show::time(span as f64)
    );
    let Some(overflowing) = Overflowing::of(request) else {
        let inner = panel(surface, area, &title);
        lines(surface, inner, words);
        return;
    };
    let modulus = overflowing.sound.modulus;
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
    plot::framed(surface, bottom, wrapped_result(&overflowing));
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
    let [top, plots, bottom] =
        rows(area, [Length(FACT_ROWS + words.len() as u16 + 2), Fill(1), Length(code_rows)]);

    let inner = panel(surface, top, &title(state, answer.converter.scheme.name(), answer.converter.hz));
    let below = parameters(surface, inner, state, &answer);
    lines(surface, below, words);

    let [left, right] = columns(plots, [Fill(1); 2]);
    let calibration = answer.calibration_ppb();
    let by_modulus = against_modulus(&answer.converter, calibration);
    plot::framed_or_empty(surface, left, by_modulus, "Error against modulus", NO_MODULUS);
    plot::framed(surface, right, against_interval(&answer.converter, calibration));

    let inner = panel(surface, bottom, "In Rust; c shows it with its limits, and in C");
    lines(surface, inner, code.into_iter().map(Line::raw));
    surface.on_click(bottom, Action::Code);
}

fn parameters(surface: &mut Surface, area: Rect, state: &State, answer: &Answer) -> Rect {
    let found = state.workbench.section(answer);
    let is_by_hand = matches!(answer.request.goal, Goal::Parameters { shift: Some(_), .. });
    let constants = [
        ("modulus", found.modulus_ns.map(|nanos| show::time(nanos as f64))),
        ("mult", found.mult_exact.clone()),
        (
            "bit shift",
            found.shift.map(|shift| format!("{shift}{}", if is_by_hand { ", by hand" } else { "" })),
        ),
        (
            "remainder_bits",
            found.remainder_bits.zip(found.mask.as_ref()).map(|(bits, mask)| format!("{bits}, mask {mask}")),
        ),
        ("ns_per_modulus", found.ns_per_modulus_in_words()),
    ];
    let error = |nanos: Option<f64>| nanos.map_or("overflows".into(), show::time);
    let results = vec![
        ("error a second", show::time(found.error_ns_per_second)),
        ("after an hour", error(found.error_ns_per_hour)),
        ("after a year", error(found.error_ns_per_year)),
        ("overflows after", show::time(found.overflow_after_s * 1e9)),
        (
            "counter wraps",
            found.wrap_after_s.map_or("-".into(), |seconds| format!("in {}", show::time(seconds * 1e9))),
        ),
    ];
    facts::side_by_side(
        surface,
        area,
        constants.map(|(name, value)| (name, value.unwrap_or("-".into()))).into(),
        results,
    )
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
    let words =
        format!("{} off by {} ns/s", factors.unwrap_or_default(), show::number(converter.error_ppb().abs()));
    let below = lines(surface, inner, wrapped(&words, inner.width, theme::PLAIN));
    let calibration =
        if below.height >= LEAST_HEIGHT_FOR_CALIBRATION { answer.calibration_ppb() } else { None };
    if let Some(chart) = against_modulus(converter, calibration) {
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
