//! All conversion schemes side by side on one frequency.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;

use super::answer_or_refusal;
use crate::app::base::show;
use crate::app::base::widgets::table::{Column, Table};
use crate::app::base::widgets::{panel, plot, rows};
use crate::app::conversion::chart::schemes_against_interval;
use crate::app::conversion::report::source_name;
use crate::app::conversion::request::Goal;
use crate::app::tui::state::{Action, State};
use crate::app::tui::surface::Surface;
use crate::counter::conversion::Scheme;
use crate::counter::units::DAY;

pub fn draw(surface: &mut Surface, area: Rect, state: &State) {
    let Some(answer) = answer_or_refusal(surface, area, state) else { return };
    let setting = match answer.request.goal {
        Goal::Parameters { modulus, .. } => format!("modulus {}", show::time(modulus as f64)),
        Goal::Audit(_) => format!("{} with the given pair", answer.converter.scheme.name()),
        Goal::Accuracy { range, .. } => format!("each at its best for {}", show::time(range as f64)),
    };
    let [top, bottom] = rows(area, [Length(Scheme::ALL.len() as u16 + 3), Fill(1)]);
    let inner =
        panel(surface, top, &format!("Every scheme at {}, {setting}", show::hertz(answer.request.hz as f64)));

    let mut table = Table::new([
        Column::text("scheme"),
        Column::number("modulus"),
        Column::number("ns/s"),
        Column::number("a day"),
        Column::number("overflows"),
        Column::number("cost").optional(),
        Column::text("larger error").optional(),
    ]);
    for (converter, summary) in answer.every_scheme.iter().zip(state.workbench.section(&answer).schemes) {
        table.row([
            summary.scheme.name().into(),
            if summary.scheme.has_modulus() { show::time(converter.modulus as f64) } else { "-".into() },
            show::number(summary.error_ns_per_second),
            converter.error_after(DAY).map_or("overflows".into(), show::time),
            show::time(summary.overflow_after_s * 1e9),
            summary.cost_ns.map_or("-".into(), show::time),
            answer.budget_of(converter).map_or("-", |budget| source_name(budget.dominant())).into(),
        ]);
    }
    let chosen = answer.every_scheme.iter().position(|other| *other == answer.converter);
    for row in table.choosing(chosen).draw(surface, inner).rows {
        surface.on_click(row.area, Action::ChooseScheme(answer.every_scheme[row.index].scheme));
    }
    plot::framed(surface, bottom, schemes_against_interval(&answer.converter, &answer.every_scheme));
}
